"""Runs Optuna's TPE and GP samplers on the test functions, and adds each run to a file of JSON lines.

Runs that the file already holds are skipped. Needs optuna, scipy, torch and greenlet.
"""

from __future__ import annotations

import argparse
import json
import warnings
from pathlib import Path

import optuna
import torch
from functions import FUNCTIONS, Function

SAMPLERS = {"tpe": optuna.samplers.TPESampler, "gp": optuna.samplers.GPSampler}


def run(function: Function, method: str, seed: int) -> list[tuple[float, float]]:
    """Each trial's reported loss and regret."""
    results: list[tuple[float, float]] = []

    def objective(trial: optuna.Trial) -> float:
        params = function.draw(trial.suggest_categorical, lambda name: trial.suggest_float(name, 0, 1))
        (loss,), regret = function.train(params, seed, len(results) + 1)
        results.append((loss, regret))
        return loss

    optuna.create_study(sampler=SAMPLERS[method](seed=seed)).optimize(objective, n_trials=function.trials)
    return results


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", type=Path)
    parser.add_argument("--seeds", type=int, default=30)
    args = parser.parse_args()
    torch.set_num_threads(1)
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    warnings.simplefilter("ignore", optuna.exceptions.ExperimentalWarning)

    with args.output.open("a+", buffering=1) as file:
        file.seek(0)
        done = {(row["task"], row["method"], row["seed"]) for row in map(json.loads, file)}
        for seed in range(args.seeds):
            for function in FUNCTIONS:
                for method in SAMPLERS:
                    if (function.name, method, seed) not in done:
                        row = {"task": function.name, "method": method, "seed": seed, "optuna": optuna.__version__}
                        print(json.dumps({**row, "trials": run(function, method, seed)}), file=file)


if __name__ == "__main__":
    main()
