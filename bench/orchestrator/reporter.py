"""A trial that only reports: reporter.py COUNT {none,noisy,improving}."""

import random
import sys
from pathlib import Path

import sweep_trial


def save(folder: Path) -> None:
    (folder / "state").write_bytes(b"state")


def main() -> None:
    count, saves = int(sys.argv[1]), sys.argv[2]
    trial = sweep_trial.connect()
    rng = random.Random(trial.seed)
    for step in range(count):
        trial.report({"loss": -step if saves == "improving" else rng.random()}, save=None if saves == "none" else save)


if __name__ == "__main__":
    main()
