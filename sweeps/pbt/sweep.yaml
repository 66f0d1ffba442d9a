# Population-based training. Every two epochs the worst trials give way to copies of the best, with a changed learning
# rate. Large steps are best at first and small ones later, so the winner follows a schedule.
#
#   sweep run sweeps/pbt/sweep.yaml
name: pbt
command: ${interpreter} ${program}
program: train.py
method: random
metric: {name: loss, goal: minimize}
parameters:
  lr: {min: 1e-4, max: 0.1, log: true}
early_terminate: {type: pbt, population: 6, interval: 2, max_iter: 20}
run_cap: 30
