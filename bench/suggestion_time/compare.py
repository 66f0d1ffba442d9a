"""Times one suggestion of each search method beside Rustuna's and Optuna's, and prints a Markdown table.

Each side gets a history of random trials and one untimed round, then plays rounds of ask and tell on one thread.
Processor time is counted, so that other work on the machine matters less.
"""

from __future__ import annotations

import argparse
import importlib.metadata
import os
import random
import statistics
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

PARAMETERS = 10
NAMES = [f"x{index}" for index in range(PARAMETERS)]


@dataclass(frozen=True)
class Case:
    method: str
    history: int
    rounds: int
    peer: str = ""  # a package, and the name of its sampler
    sampler: str = ""


CASES = [
    *(Case("tpe", history, 20, "rustuna", "TPESampler") for history in (100, 1000, 10_000)),
    *(Case("bayes", history, 8, "optuna", "GPSampler") for history in (50, 200, 500)),
    *(Case(method, 100_000, 20) for method in ("bayes", "tpe")),
    *(Case(method, 100_000, 1000) for method in ("cmaes", "sobol", "random", "grid")),
]


def loss_of(params: dict[str, float]) -> float:
    return sum((x - 0.3) ** 2 for x in params.values())


def time_peer(case: Case) -> float:
    peer: Any = importlib.import_module(case.peer)
    if case.peer == "optuna":
        peer.logging.set_verbosity(peer.logging.ERROR)
    study = peer.create_study(sampler=getattr(peer.samplers, case.sampler)(seed=0))
    distributions = {name: peer.distributions.FloatDistribution(0.0, 1.0) for name in NAMES}
    draws = random.Random(0)
    for _ in range(case.history):
        params = {name: draws.random() for name in NAMES}
        study.add_trial(peer.create_trial(params=params, distributions=distributions, value=loss_of(params)))

    def objective(trial: Any) -> float:
        return loss_of({name: trial.suggest_float(name, 0.0, 1.0) for name in NAMES})

    study.optimize(objective, n_trials=1)
    start = time.process_time()
    study.optimize(objective, n_trials=case.rounds)
    return (time.process_time() - start) / case.rounds


def time_ours(timer: Path, case: Case) -> float:
    return float(subprocess.check_output([timer, case.method, str(PARAMETERS), str(case.history), str(case.rounds)]))


def row_of(timer: Path, case: Case, runs: int) -> str:
    pairs = [(time_ours(timer, case), time_peer(case) if case.peer else 0.0) for _ in range(runs)]
    ours, theirs = (statistics.median(side) for side in zip(*pairs, strict=True))
    cells = [f"`{case.method}`", f"{case.history:,}", f"{ours * 1e3:.3g}"]
    if not case.peer:
        return "| " + " | ".join([*cells, "", "", ""]) + " |"
    peer = f"{case.peer} {importlib.metadata.version(case.peer)} `{case.sampler}`"
    return "| " + " | ".join([*cells, peer, f"{theirs * 1e3:.3g}", f"{theirs / ours:.1f}"]) + " |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("methods", nargs="*", help="default: all")
    parser.add_argument("--timer", type=Path, default=Path("build/bin/suggestion_timer"))
    parser.add_argument("--runs", type=int, default=3, help="the median of this many is shown")
    args = parser.parse_args()
    os.environ["OMP_NUM_THREADS"] = "1"
    print("| Method | Trials so far | ms | Peer | Peer's ms | Times as fast |\n|---|--:|--:|---|--:|--:|")
    for case in CASES:
        if not args.methods or case.method in args.methods:
            print(row_of(args.timer, case, args.runs), flush=True)


if __name__ == "__main__":
    main()
