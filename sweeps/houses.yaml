# Prices from a table of numbers and text, with the network's depth as a parameter. The 300 houses are made up.
#   sweep run sweeps/houses.yaml
#   sweep predict sweeps/houses.csv
name: houses
metric: {name: val_rmse, goal: minimize}
parameters:
  lr: {min: 1e-3, max: 5e-2, log: true}
  depth: {min: 1, max: 3}
  width: {values: [16, 32, 64]}
run_cap: 20
seed: 0
resources: {gpus: 0}

engine:
  data: {csv: houses.csv, target: price, ignore: [id], validation: 0.2}
  model:
    - repeat: {times: $depth, layers: [{dense: $width}, gelu]}
    - dense: 1
  loss: mse
  optimizer: {name: adamw, lr: $lr}
  schedule: cosine
  batch_size: 32
  epochs: 40
