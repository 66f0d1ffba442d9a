# The CNN of ../pytorch with early stopping. Every trial trains for one epoch and is saved; the best third go on from
# their checkpoints to three epochs, and the best third of those to nine.
#
#   sweep run sweeps/asha/sweep.yaml
name: fashion-asha
command: ${interpreter} ${program} --epochs 9
program: ../pytorch/train.py
method: bayes
metric: {name: val_loss, goal: minimize}
parameters:
  lr: {min: 1e-4, max: 1e-1, log: true}
  filters: {values: [8, 16, 32]}
  dropout: {min: 0.0, max: 0.6}
early_terminate: {type: asha, min_iter: 1, max_iter: 9, eta: 3}
run_cap: 27
