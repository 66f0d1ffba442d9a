# A C++ trial with checkpoints. From the project's root, once it is built:
#
#   sweep run sweeps/cpp/sweep.yaml
name: rosenbrock
command: build/bin/rosenbrock-trial
method: grid
metric: {name: loss, goal: minimize}
parameters:
  lr: {values: [1e-5, 1e-4, 5e-4]}
  momentum: {values: [0.0, 0.5, 0.9]}
