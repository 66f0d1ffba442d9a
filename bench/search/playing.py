"""Turns tasks into regret curves, through the program that holds the real search and stopping code."""

from __future__ import annotations

import json
import subprocess
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, Protocol

import numpy as np
from functions import Params, Vector


class Task(Protocol):
    @property
    def parameters(self) -> Params: ...
    @property
    def epochs(self) -> int: ...
    def train(self, params: Params, seed: int, trial: int, /) -> tuple[list[float], float]: ...


def regret_of_best(results: Iterable[Sequence[float]]) -> Vector:
    """After each (reported loss, regret), the regret of the trial that has reported the least loss."""
    best = (np.inf, np.inf)
    return np.array([(best := min(best, (loss, regret)))[1] for loss, regret in results])


def play(player: Path, task: Task, trainings: int, seeds: Iterable[int], **settings: Any) -> Vector:
    """For each seed, the regret after 1, 2, ... full trainings. `settings` go into the sweep file."""
    with subprocess.Popen([player], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, bufsize=1) as process:

        def exchange(message: object) -> Any:
            assert process.stdin and process.stdout
            process.stdin.write(json.dumps(message) + "\n")
            return json.loads(process.stdout.readline())

        def play_seed(seed: int) -> Vector:
            # A table's regret is that of the last epoch.
            metric = {"name": "loss", "summary": "last"}
            file = {"program": "none", "metric": metric, "parameters": task.parameters, "seed": seed, **settings}
            results = {}
            # Without early stopping, a sweep's cost is the number of trials that it starts.
            is_stopping = "early_terminate" in settings
            if not is_stopping:
                file["run_cap"] = trainings
            reply = exchange({"file": file, "budget": trainings * task.epochs})
            while "trial" in reply:
                losses, regret = task.train(reply["params"], seed, reply["trial"])
                results[reply["trial"]] = (losses[-1], regret)
                reply = exchange(losses)
            completed = sorted(
                (steps / task.epochs if is_stopping else trial, trial) for trial, steps in reply["completed"]
            )
            # Until a trial is complete, the user has no more than a median guess.
            regrets = np.append(1.0, regret_of_best(results[trial] for _, trial in completed))
            return regrets[np.searchsorted([cost for cost, _ in completed], np.arange(1, trainings + 1), side="right")]

        return np.array([play_seed(seed) for seed in seeds])
