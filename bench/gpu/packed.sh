#!/usr/bin/env bash
# Runs every GPU test and benchmark, and prints one table. It needs NVIDIA's driver, and a `python3` (or $PYTHON) that
# has PyTorch and NumPy. cuBLAS, cuDNN and NCCL may be the system's or PyTorch's. See --help.
set -euo pipefail

unpacked=$(mktemp -d)
trap 'rm -rf "$unpacked"' EXIT
tar -xf "$(dirname "$0")/gpu-check.tar.gz" -C "$unpacked"
SWEEP_BUILD=$unpacked/build PYTHONPATH=$unpacked/python${PYTHONPATH:+:$PYTHONPATH} \
  "${PYTHON:-python3}" "$unpacked/bench/gpu/check.py" --logs gpu-check-logs "$@"
