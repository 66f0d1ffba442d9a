"""Measures search quality against Optuna, and prints the tables of docs/search.md."""

from __future__ import annotations

import argparse
import csv
import json
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from figure import Panel, draw
from functions import FUNCTIONS, Vector
from playing import Task, play, regret_of_best
from tables import Table

LEAST_REGRET = 1e-6  # keeps a logarithm finite, and a run that polishes the last digits from deciding a mean
load_table = cache(Table)


def with_error(values: Vector, digits: int = 4) -> str:
    """The mean over seeds and its standard error."""
    return f"{values.mean():.{digits}f} ± {values.std(ddof=1) / np.sqrt(len(values)):.{digits}f}"


def bootstrap(statistic: Callable[..., float], *samples: Vector, digits: int = 0) -> str:
    """A statistic of some seeds' curves, and its standard error."""
    random = np.random.default_rng(0)
    draws = [
        statistic(*(sample[random.integers(len(sample), size=len(sample))] for sample in samples)) for _ in range(500)
    ]
    low, high = np.quantile(draws, [0.16, 0.84], method="nearest")
    if not np.isfinite(value := statistic(*samples)):
        return "not reached"
    return f"{value:.{digits}f} ± {(high - low) / 2:.{digits}f}" if np.isfinite(high) else f"{value:.{digits}f} or more"


def cost_to_reach(curves: Vector, regret: float) -> float:
    reached = np.flatnonzero(curves.mean(axis=0) <= regret)
    return float(reached[0] + 1) if len(reached) else np.inf


def print_table(title: str, header: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    print(f"\n## {title}")
    for row in [header, ["---"] * len(header), *rows]:
        print("|", " | ".join(map(str, row)), "|", flush=True)


class Benchmark:
    def __init__(self, args: argparse.Namespace) -> None:
        self.args = args
        self.panels: list[Panel] = []
        self.about = {path.stem: json.loads(path.read_text()) for path in sorted(args.tables.glob("*.json"))}
        self.optuna: dict[tuple[str, str], list[tuple[float, float]]] = defaultdict(list)
        with next(args.tables.glob("optuna-*.csv")).open() as file:
            for row in csv.DictReader(file):
                self.optuna[row["task"], row["method"]].append((float(row["mean_regret"]), float(row["stderr"])))

    def tasks(self, **wanted: str) -> list[str]:
        return [name for name, about in self.about.items() if wanted.items() <= about.items()]

    def played(self, name: str, task: Task, trainings: int, **settings: Any) -> Vector:
        words = [name, trainings, self.args.seeds, *settings.values()]
        file_name = "".join(filter(lambda letter: letter.isalnum() or letter in "_ ", str(words))).replace(" ", "-")
        path = self.args.keep / f"{file_name}.npy" if self.args.keep else None
        if path and path.exists():
            return np.asarray(np.load(path))
        curves = play(self.args.player, task, trainings, range(self.args.seeds), **settings)
        if path:
            np.save(path, curves)
        return curves

    def ours(self, names: Sequence[str], trainings: int, method: str, rule: str = "", parallel: int = 1) -> Vector:
        """Regret by task, seed and cost."""
        curves = []
        for name in names:
            settings: dict[str, Any] = {"method": method, "parallel": parallel}
            if rule:
                limit = {} if rule == "median" else {"max_iter": self.about[name]["epochs"]}
                settings["early_terminate"] = {"type": rule, "min_iter": 1, **limit}
            curves.append(self.played(name, load_table(self.args.tables, name), trainings, **settings))
        return np.array(curves)

    def theirs(self, names: Sequence[str], method: str) -> Vector:
        """Mean regret by cost."""
        return np.asarray(np.mean([self.optuna[name, method] for name in names], axis=0)[:, 0])

    def their_cell(self, names: Sequence[str], method: str, cost: int) -> str:
        means, errors = np.array([self.optuna[name, method][cost - 1] for name in names]).T
        return f"{means.mean():.4f} ± {np.linalg.norm(errors) / len(names):.4f}"

    def grids(self) -> None:
        names = self.tasks(set="A")
        curves = self.ours(names, 100, "bayes")
        rows = []
        for family in [*dict.fromkeys(self.about[name]["family"] for name in names), "all"]:
            members = names if family == "all" else self.tasks(family=family)
            ours = curves[[name in members for name in names]].mean(axis=0)
            target = self.theirs(members, "tpe")[99]
            cost = bootstrap(lambda sample, target=target: cost_to_reach(sample, target), ours)
            peers = [self.their_cell(members, "tpe", trials) for trials in (50, 100)]
            rows.append([family, with_error(ours[:, 49]), with_error(ours[:, 99]), *peers, cost])
        header = ["Family", "bayes at 50", "at 100", "Optuna TPE at 50", "at 100", "Trials to match TPE at 100"]
        print_table("Grids", header, rows)

        alone, together = curves.mean(axis=0), self.ours(names, 100, "bayes", parallel=8).mean(axis=0)
        rows = []
        for trials in (20, 35, 50, 70):
            ratio = bootstrap(
                lambda one, eight, n=trials: cost_to_reach(eight, one[:, n - 1].mean()) / n, alone, together, digits=2
            )
            rows.append([trials, with_error(alone[:, trials - 1]), ratio])
        print_table("Eight at a time", ["Trials, one at a time", "Regret", "Times as many with 8"], rows)

        lines = {"bayes": alone, "bayes, 8 at a time": together}
        lines |= {method: self.ours(names, 100, method).mean(axis=0) for method in ("tpe", "cmaes")}
        print_table(
            "Methods",
            ["Method", "At 50", "At 100"],
            [[name, with_error(line[:, 49]), with_error(line[:, 99])] for name, line in lines.items()],
        )
        peers_drawn = {f"Optuna {method}": self.theirs(names, method) for method in ("tpe", "gp", "random")}
        self.panels.append(Panel("8 grids, no early stopping", "trials", lines, peers_drawn))

    def functions(self) -> None:
        runs: dict[tuple[str, str], list[float]] = defaultdict(list)
        for run in map(json.loads, self.args.optuna_runs.read_text().splitlines()):
            runs[run["task"], run["method"]].append(regret_of_best(run["trials"])[-1])
        rows = []
        for function in FUNCTIONS:
            ours = self.played(function.name, function, function.trials)[:, -1]
            regrets = [ours, *(np.array(runs[function.name, method]) for method in ("tpe", "gp"))]
            cells = [with_error(np.log10(regret + LEAST_REGRET), 2) for regret in regrets]
            rows.append([function.name, function.trials, *cells])
        print_table("Functions, log10 of regret", ["Function", "Trials", "bayes", "Optuna TPE", "Optuna GP"], rows)

    def stopping(self, family: str, ours: Sequence[str], theirs: Sequence[str]) -> None:
        """`theirs` begins with the method whose regret after 30 trainings is the target."""
        names = self.tasks(family=family)
        target = self.theirs(names, theirs[0])[29]
        lines = {}
        rows = []
        for label in ours:
            method, _, rule = label.partition("+")
            lines[label] = line = self.ours(names, 30, method, rule).mean(axis=0)
            cost = bootstrap(lambda sample: cost_to_reach(sample, target), line)
            rows.append([label, with_error(line[:, 11]), with_error(line[:, 29]), cost])
        rows += [
            [f"Optuna {method}", *(self.their_cell(names, method, cost) for cost in (12, 30)), ""] for method in theirs
        ]
        print_table(family, ["Method", "At 12", "At 30", f"Trainings to match Optuna {theirs[0]} at 30"], rows)
        peers = {f"Optuna {method}": self.theirs(names, method) for method in theirs}
        self.panels.append(Panel(family, "full trainings", lines, peers))


def main() -> None:
    parts: dict[str, Callable[[Benchmark], None]] = {
        "grids": Benchmark.grids,
        "lcbench": lambda bench: bench.stopping(
            "lcbench", ["bayes+asha", "bayes", "random+asha"], ["tpe+hyperband", "random"]
        ),
        "nmtlc": lambda bench: bench.stopping(
            "nmtlc", ["bayes+asha", "bayes", "random+asha"], ["random", "tpe+hyperband"]
        ),
        "taskset": lambda bench: bench.stopping(
            "taskset", ["random+asha", "random+hyperband", "random+median"], ["random+sha", "random"]
        ),
        "functions": Benchmark.functions,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", type=Path, help="the folder of tables, with Optuna's results on them")
    parser.add_argument("--optuna-runs", type=Path, help="the output of optuna_runs.py, which `functions` needs")
    parser.add_argument("--player", type=Path, default=Path("build/bin/search_player"))
    parser.add_argument("--seeds", type=int, default=100)
    parser.add_argument("--only", nargs="+", choices=parts, default=list(parts))
    parser.add_argument("--keep", type=Path, help="a folder that keeps the curves, for a later run of the same build")
    parser.add_argument("--figure", type=Path, help="where to draw the curves; needs matplotlib")
    args = parser.parse_args()
    if "functions" in args.only and not args.optuna_runs:
        parser.error("`functions` needs --optuna-runs")
    if args.keep:
        args.keep.mkdir(parents=True, exist_ok=True)

    benchmark = Benchmark(args)
    for part in args.only:
        parts[part](benchmark)
    if args.figure:
        draw(benchmark.panels, args.figure)


if __name__ == "__main__":
    main()
