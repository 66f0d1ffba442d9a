"""Packing, out-of-memory and suspension on the first GPU that CUDA_VISIBLE_DEVICES names, which must be unused."""

import os
import subprocess

import cards
import pytest
from training import Gate

GPU = os.environ.get("CUDA_VISIBLE_DEVICES", "").partition(",")[0]

pytestmark = pytest.mark.skipif(not GPU, reason="CUDA_VISIBLE_DEVICES names no GPU")

# Fills the share x of the card with ones, and reports their sum once its gate is open.
FILLS = """
import os, pathlib, sys, time
import torch
trial, share = os.environ["SWEEP_TRIAL_ID"], float(sys.argv[-1].partition("=")[2])
ones = torch.ones(int(share * torch.cuda.mem_get_info()[1]) // 4, device="cuda")
print("loss=1")
time.sleep(2)
while os.path.exists(f"gate-{trial}-1"):
    pathlib.Path(f"reached-{trial}-1").touch()
    time.sleep(0.01)
print(f"loss={1 - ones.min().item()}")
"""


def set_up(project, shares, **keys):
    project.env["CUDA_VISIBLE_DEVICES"] = GPU
    project.write("train.py", FILLS)
    project.configure(parameters={"x": {"values": shares}}, **keys)


def megabytes_used():
    return int(
        subprocess.check_output(
            ["nvidia-smi", f"--id={GPU}", "--query-gpu=memory.used", "--format=csv,noheader,nounits"]
        )
    )


def test_small_trials_share_a_real_card_and_give_its_memory_back(project):
    before = megabytes_used()
    set_up(project, [0.010, 0.011, 0.012, 0.013, 0.014, 0.015], resources={"gpus": "auto"}, parallel=4)
    assert "has not come back" not in project.run()
    assert project.states() == ["completed"] * 6 and cards.most_at_once(project) > 1
    assert megabytes_used() - before < 100


def test_a_real_out_of_memory_runs_again_alone_or_is_too_big(project):
    set_up(project, [0.6, 0.61, 1.5], resources={"gpus": 0.5}, parallel=2)
    project.run()
    assert project.states() == ["completed", "completed", "failed"]
    assert {"out_of_memory", "too_big"} <= set(project.column("SELECT outcome FROM attempts"))


def test_a_real_trial_is_suspended_and_restored(project):
    before = megabytes_used()
    set_up(project, [0.02], pause="suspend")
    gate = Gate(project, 1, 1)
    run = project.start()
    gate.wait()
    assert "suspended in" in project.sweep("pause", "--trial", 1).stdout, run.output
    assert megabytes_used() - before < 100
    project.sweep("resume", "--trial", 1)
    gate.open()
    run.wait()
    assert project.rows("SELECT score, outcome FROM trials JOIN attempts ON id = trial_id") == [(0, "completed")]
