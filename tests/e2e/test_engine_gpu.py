"""Sweeps on the GPUs that CUDA_VISIBLE_DEVICES names, which nothing else may be using."""

import json
import os
import re
import shutil
import subprocess

import numpy as np
import pytest
from harness import BUILD, ROOT

GPUS = [name for name in os.environ.get("CUDA_VISIBLE_DEVICES", "").split(",") if name]

pytestmark = pytest.mark.skipif(not GPUS, reason="CUDA_VISIBLE_DEVICES names no GPU")


def test_25_trials_of_75_million_values_leave_gpu_memory_where_it_began(project):
    random = np.random.default_rng(0)
    np.savez(
        project.path / "faces.npz", x=random.integers(256, size=(160, 96, 96), dtype="u1"), y=random.random((160, 30))
    )
    model = []
    for filters, kernel in [(32, 7), (128, 3)]:
        convolution = {"conv2d": {"filters": filters, "kernel": kernel, "padding": "same"}}
        model += [convolution, "relu", "batch_norm", {"max_pool": 2}, {"dropout": "${dropout}"}]
    model += ["flatten", {"dense": 1024}, "relu", "batch_norm", {"dense": 30}]
    data = {"x": "faces.npz", "y": "faces.npz", "validation": 0.2}
    engine = {"data": data, "model": model, "loss": "mse", "optimizer": {"lr": "${lr}"}, "batch_size": 32, "epochs": 1}
    config = re.sub(r'"(\$\{\w+\})"', r"\1", json.dumps(engine))

    # The engine's own command, behind a script that notes the card's memory just before each trial.
    query = f"nvidia-smi --id={GPUS[0]} --query-gpu=memory.used --format=csv,noheader,nounits"
    project.write("measured", f'#!/bin/sh\n{query} >> used\nexec "$@"\n')
    project.configure(
        command=["./measured", str(BUILD / "bin/sweep-engine"), "train", "--config", config],
        parameters={"lr": {"values": [1e-5, 3e-5, 1e-4, 3e-4, 1e-3]}, "dropout": {"values": [0, 0.1, 0.2, 0.3, 0.4]}},
        metric={"name": "val_loss"},
        checkpoints={"keep_best": 1},
        resources={"gpus": 1},
    )
    project.env["CUDA_VISIBLE_DEVICES"] = GPUS[0]
    project.run()
    subprocess.run(["./measured", "true"], cwd=project.path, check=True)

    assert project.states() == ["completed"] * 25
    assert "Training 75,570,206 parameters on CUDA" in project.sweep("logs", 25).stdout
    megabytes = [int(line) for line in (project.path / "used").read_text().split()]
    assert len(megabytes) == 26
    # The driver's own use moves a little; one trial takes over 1,200.
    assert max(megabytes) - megabytes[0] <= 16, megabytes


def expect_sweep_on_gpus(project, count):
    project.env["CUDA_VISIBLE_DEVICES"] = ",".join(GPUS[:count])
    project.write("sweep.yaml", (ROOT / "sweeps/houses.yaml").read_text().replace("gpus: 0", f"gpus: {count}"))
    table = shutil.copy(ROOT / "sweeps/houses.csv", project.path)
    project.run("--run-cap", 1, "--dir", project.dir)
    assert ("on CUDA" if count == 1 else "on 2 x CUDA") in project.sweep("logs", 1).stdout
    on_cpu, on_gpu = (
        [row["prediction"] for row in project.json("predict", table, *more)] for more in ([], ["--gpus", GPUS[0]])
    )
    assert on_gpu == pytest.approx(on_cpu, rel=1e-4)


def test_a_sweep_trains_and_predicts_on_a_gpu(project):
    expect_sweep_on_gpus(project, 1)


@pytest.mark.skipif(len(GPUS) < 2, reason="needs two GPUs")
def test_a_sweep_trains_on_two_gpus(project):
    expect_sweep_on_gpus(project, 2)
