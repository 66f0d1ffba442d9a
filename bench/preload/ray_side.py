"""Ray Tune's side of run.py: ray_side.py {fresh,reuse,pause-class,pause-function} COUNT."""

import sys
import tempfile
from pathlib import Path
from typing import Any

from ray_setting import start_ray
from run import MEMBERS


def main() -> None:
    kind, count = sys.argv[1], int(sys.argv[2])
    storage = start_ray()
    from ray import tune

    def short_trial(config: dict[str, float]) -> None:
        from tiny import Training

        tune.report({"loss": Training(config["lr"]).train(10)})

    def paused_trial(config: dict[str, float]) -> None:
        from tiny import Training

        training, done = Training(config["lr"]), 0
        if checkpoint := tune.get_checkpoint():
            with checkpoint.as_directory() as folder:
                training.restore(Path(folder))
                done = int(Path(folder, "step").read_text())
        for step in range(done + 1, count + 1):
            metrics = {"loss": training.train(1), "done": step == count}
            with tempfile.TemporaryDirectory() as folder:
                training.save(Path(folder))
                Path(folder, "step").write_text(str(step))
                tune.report(metrics, checkpoint=tune.Checkpoint.from_directory(folder))

    class PausedTrial(tune.Trainable):  # type: ignore[misc]
        def setup(self, config: dict[str, float]) -> None:
            from tiny import Training

            self.training = Training(config["lr"])

        def reset_config(self, config: dict[str, float]) -> bool:
            self.setup(config)
            return True

        def step(self) -> dict[str, Any]:
            return {"loss": self.training.train(1), "done": self.iteration + 1 >= count}

        def save_checkpoint(self, folder: str) -> None:
            self.training.save(Path(folder))

        def load_checkpoint(self, folder: str) -> None:
            self.training.restore(Path(folder))

    class PauseAtEachStep(tune.schedulers.FIFOScheduler):  # type: ignore[misc]
        def on_trial_result(self, *_arguments: object, **_keywords: object) -> object:
            return self.PAUSE

    paused = {"pause-class": PausedTrial, "pause-function": paused_trial}.get(kind)
    trials = MEMBERS if paused else count
    config = tune.TuneConfig(
        num_samples=trials, reuse_actors=kind != "fresh", scheduler=PauseAtEachStep() if paused else None
    )
    results = tune.Tuner(
        # With both cores each, the members take turns. Ray reuses an actor only when another trial waits for it.
        tune.with_resources(paused, {"cpu": 2}) if paused else short_trial,
        param_space={"lr": tune.loguniform(1e-4, 1e-1)},
        tune_config=config,
        run_config=tune.RunConfig(storage_path=storage, verbose=0),
    ).fit()
    assert (len(results), results.num_errors) == (trials, 0)


if __name__ == "__main__":
    main()
