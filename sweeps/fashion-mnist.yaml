# A small convolutional network on Fashion-MNIST, trained by the built-in engine. `scripts/quickstart` runs it.
name: fashion-mnist
metric: {name: val_accuracy, goal: maximize}
parameters:
  lr: {min: 1e-3, max: 2e-2, log: true}
  filters: {values: [8, 16]}
  hidden: {values: [64, 128]}
  dropout: {min: 0.0, max: 0.3}
run_cap: 8
seed: 0

engine:
  data:
    x: /usr/share/datasets/fashion-mnist/train-images-idx3-ubyte.gz
    y: /usr/share/datasets/fashion-mnist/train-labels-idx1-ubyte.gz
    validation: 0.1
  model:
    - conv2d: {filters: $filters, kernel: 3, padding: same}
    - batch_norm
    - relu
    - max_pool: 2
    - conv2d: {filters: 32, kernel: 3, padding: same}
    - batch_norm
    - relu
    - max_pool: 2
    - flatten
    - dense: $hidden
    - relu
    - dropout: $dropout
    - dense: 10
  loss: cross_entropy
  optimizer: {name: adam, lr: $lr}
  schedule: {name: cosine, warmup: 0.2}
  batch_size: 128
  epochs: 2
