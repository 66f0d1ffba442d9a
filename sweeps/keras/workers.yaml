# Keras under TensorFlow's MultiWorkerMirroredStrategy, with two workers in each trial.
#
#   sweep run sweeps/keras/workers.yaml
name: keras-workers
command: ${interpreter} -m sweep_trial.tf_workers 2 ${program}
program: distributed.py
method: random
metric: {name: val_loss, goal: minimize}
parameters:
  lr: {min: 1e-3, max: 3e-2, log: true}
run_cap: 6
