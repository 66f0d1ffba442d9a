# Lightning.
#
#   sweep run sweeps/lightning/sweep.yaml
name: lightning
command: ${interpreter} ${program}
program: train.py
method: random
metric: {name: val_loss, goal: minimize}
parameters:
  lr: {min: 1e-3, max: 3e-2, log: true}
run_cap: 6
