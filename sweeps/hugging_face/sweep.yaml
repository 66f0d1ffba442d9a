# Hugging Face's Trainer, on a tiny BERT that is built here, so nothing is downloaded.
#
#   sweep run sweeps/hugging_face/sweep.yaml
name: hugging-face
command: ${interpreter} ${program}
program: train.py
method: random
metric: {name: eval_loss, goal: minimize}
parameters:
  lr: {min: 1e-3, max: 1e-2, log: true}
run_cap: 6
