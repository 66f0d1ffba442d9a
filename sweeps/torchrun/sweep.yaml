# Two PyTorch ranks in each trial. The script also runs by itself, as one process.
#
#   sweep run sweeps/torchrun/sweep.yaml
name: torchrun
command: ${interpreter} -m torch.distributed.run --nproc-per-node 2 ${program}
program: train.py
method: random
metric: {name: val_loss, goal: minimize}
parameters:
  lr: {min: 1e-3, max: 3e-2, log: true}
  dropout: {min: 0.0, max: 0.3}
  sharded: {value: true}  # FSDP; false is DistributedDataParallel
run_cap: 6
