# Keras under TensorFlow's MirroredStrategy: on the trial's GPUs, or else on two logical CPU devices.
#
#   sweep run sweeps/keras/mirrored.yaml
name: keras-mirrored
command: ${interpreter} ${program}
program: distributed.py
method: random
metric: {name: val_loss, goal: minimize}
parameters:
  lr: {min: 1e-3, max: 3e-2, log: true}
run_cap: 6
