"""One trial: fits a line to noisy samples, going on from a checkpoint that may be another trial's."""

import json
import random
from pathlib import Path

import sweep_trial

TRUTH = [3.0, -2.0, 1.0, 0.5]


def main() -> None:
    trial = sweep_trial.connect({"lr": 0.01})
    # The checkpoint holds no learning rate, so a copy trains with its own.
    lr = trial.params["lr"]
    weights = [0.0] * len(TRUTH)
    if trial.restore_dir:
        weights = json.loads((trial.restore_dir / "weights.json").read_text())

    def save(folder: Path) -> None:
        (folder / "weights.json").write_text(json.dumps(weights))

    for epoch in range(trial.step, 20):
        rng = random.Random(trial.seed + epoch)
        for _ in range(100):
            sample = [rng.gauss(0, 1) for _ in TRUTH]
            error = sum((w - t) * x for w, t, x in zip(weights, TRUTH, sample)) + rng.gauss(0, 1)
            weights = [w - lr * error * x for w, x in zip(weights, sample)]
        trial.report({"loss": sum((w - t) ** 2 for w, t in zip(weights, TRUTH))}, save=save)


if __name__ == "__main__":
    main()
