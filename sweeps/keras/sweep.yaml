# Keras 3, on the back end that KERAS_BACKEND names.
#
#   sweep run sweeps/keras/sweep.yaml
name: keras
command: ${interpreter} ${program}
program: train.py
method: random
metric: {name: val_loss, goal: minimize}
parameters:
  lr: {min: 1e-3, max: 3e-2, log: true}
  dropout: {min: 0.0, max: 0.3}
checkpoints: {every: 2}  # epochs
run_cap: 6
