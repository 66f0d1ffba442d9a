"""Ray Tune's side of run.py: ray_side.py {fresh,reuse,pause} COUNT. Only its workers import PyTorch."""

import sys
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

    # A class pauses sooner than a function, which Ray has to stop on another thread.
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

    trials = MEMBERS if kind == "pause" else count
    config = tune.TuneConfig(
        num_samples=trials, reuse_actors=kind != "fresh", scheduler=PauseAtEachStep() if kind == "pause" else None
    )
    results = tune.Tuner(
        # With both cores each, the members take turns. Ray reuses an actor only when another trial waits for it.
        tune.with_resources(PausedTrial, {"cpu": 2}) if kind == "pause" else short_trial,
        param_space={"lr": tune.loguniform(1e-4, 1e-1)},
        tune_config=config,
        run_config=tune.RunConfig(storage_path=storage, verbose=0),
    ).fit()
    assert (len(results), results.num_errors) == (trials, 0)


if __name__ == "__main__":
    main()
