"""Optuna's side: optuna_peer.py {journal,sqlite} TRIALS REPORTS [COMMAND...].

Each trial runs the command, if any, and then reports. The last line printed is the seconds that the trials took.
"""

import random
import subprocess
import sys
import time

import optuna
from optuna.storages.journal import JournalFileBackend, JournalStorage


def main() -> None:
    kind, trials, reports, command = sys.argv[1], int(sys.argv[2]), int(sys.argv[3]), sys.argv[4:]

    def objective(trial: optuna.Trial) -> float:
        trial.suggest_float("x", 0, 1)
        output = b""
        if command:
            output = subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout
        if output.startswith(b"started"):
            print(output.decode(), end="")
        for step in range(reports):
            trial.report(random.random(), step)
        return float(output.partition(b"loss=")[2] or 0)

    optuna.logging.set_verbosity(optuna.logging.WARNING)
    storage = JournalStorage(JournalFileBackend("journal.log")) if kind == "journal" else "sqlite:///optuna.db"
    study = optuna.create_study(storage=storage, sampler=optuna.samplers.RandomSampler(0))
    start = time.perf_counter()
    study.optimize(objective, n_trials=trials, n_jobs=2)
    seconds = time.perf_counter() - start
    assert len(study.get_trials(deepcopy=False, states=[optuna.trial.TrialState.COMPLETE])) == trials
    print(seconds)


if __name__ == "__main__":
    main()
