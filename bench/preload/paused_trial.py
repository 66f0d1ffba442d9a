"""One batch a step, with a checkpoint on offer at each."""

import sweep_trial
from tiny import Training

trial = sweep_trial.connect()
training = Training(trial.params["lr"])
if trial.restore_dir:
    training.restore(trial.restore_dir)
while True:
    trial.report({"loss": training.train(1)}, save=training.save)
