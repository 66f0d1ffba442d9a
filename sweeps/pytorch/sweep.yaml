# A CNN on Fashion-MNIST. Interrupt it with Ctrl-C at any time, and go on with `sweep resume`.
#
#   sweep run sweeps/pytorch/sweep.yaml
#   python sweeps/pytorch/evaluate.py "$(sweep best --checkpoint)"
name: fashion-cnn
command: ${interpreter} ${program}
program: train.py
method: sobol
metric: {name: val_loss, goal: minimize}
parameters:
  lr: {min: 3e-4, max: 3e-2, log: true}
  optimizer: {values: [adam, sgd]}
  momentum: {min: 0.5, max: 0.95, when: {optimizer: sgd}}
  filters: {values: [8, 16, 32]}
  dropout: {min: 0.0, max: 0.5}
run_cap: 8
