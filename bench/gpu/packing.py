"""Small CNN trials on one GPU: `gpus: auto` beside one fresh process at a time. The last line is the result."""

from __future__ import annotations

import argparse
import json
import os
import sqlite3
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

HERE = Path(__file__).absolute().parent
SWEEP = Path(os.environ.get("SWEEP_BUILD", HERE.parents[1] / "build")).absolute() / "bin/sweep"
TARGET = 4


def trials_an_hour(trials: int, **keys: object) -> tuple[float, int]:
    """The rate of completed trials, and how many did not complete."""
    spec = {
        "command": [sys.executable, str(HERE / "small_cnn.py"), "${args}"],
        "method": "sobol",
        "metric": {"name": "loss"},
        "parameters": {"lr": {"min": 1e-4, "max": 1e-2, "log": True}, "filters": {"values": [16, 32, 64]}},
        "run_cap": trials,
    }
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "sweep.yaml").write_text(json.dumps(spec | keys))
        started = time.monotonic()
        subprocess.run([SWEEP, "run", "sweep.yaml", "--dir", "run"], cwd=folder, check=True)
        seconds = time.monotonic() - started
        with closing(sqlite3.connect(Path(folder, "run/sweep.db"))) as database:
            [completed] = database.execute("SELECT count(*) FROM trials WHERE state = 'completed'").fetchone()
    return 3600 * completed / seconds, trials - completed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=64)
    parser.add_argument("--fresh-trials", type=int, default=6, help="one at a time, the rate does not depend on it")
    options = parser.parse_args()
    fresh, _ = trials_an_hour(options.fresh_trials, preload="off", parallel=1)
    packed, lost = trials_an_hour(options.trials, resources={"gpus": "auto"})
    result = "met" if packed >= TARGET * fresh and lost == 0 else "MISSED"
    print(f"{result}: {packed:.0f} trials an hour, {packed / fresh:.1f} x one fresh process at a time; {lost} lost")


if __name__ == "__main__":
    main()
