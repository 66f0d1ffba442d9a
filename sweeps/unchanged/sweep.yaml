# A script that knows nothing of sweeps: it takes options, prints its loss and writes model.json where it runs.
#
#   sweep run sweeps/unchanged/sweep.yaml
name: unchanged
program: train.py
method: random
metric: {name: val_loss, goal: minimize}
parameters:
  lr: {min: 1e-3, max: 0.3, log: true}
  hidden: {values: [2, 4, 8, 16]}
run_cap: 12
workdir: private
checkpoints: {files: [model.json], keep_best: 3}
