"""The examples in sweeps/, and the orchestrator's benchmark."""

import json
import runpy
import subprocess
import sys
from pathlib import Path

import pytest
from harness import BUILD, ROOT, SWEEP

EXAMPLES = ROOT / "sweeps"


@pytest.fixture(autouse=True)
def one_thread(project):
    """PyTorch's threads spin while they wait for each other, which is very slow beside other tests."""
    project.env["OMP_NUM_THREADS"] = "1"


def example(project, name):
    """The words that run an example in the test's own folder."""
    return "run", EXAMPLES / name / "sweep.yaml", "--dir", project.dir


def few_samples(epochs):
    return "--", "python", EXAMPLES / "pytorch/train.py", "--samples", 2000, "--epochs", epochs


def evaluate(project, checkpoint):
    command = [sys.executable, EXAMPLES / "pytorch/evaluate.py", checkpoint]
    return json.loads(subprocess.run(command, env=project.env, check=True, stdout=subprocess.PIPE).stdout)


def test_pytorch_is_interrupted_resumed_and_loaded_without_sweep(project):
    running = project.start(*example(project, "pytorch"), "--run-cap", 2, "--parallel", 1, *few_samples(12))
    project.wait_for("SELECT 1 FROM metrics")
    running.interrupt()
    running.wait(status=3)
    assert project.states()[0] == "paused"
    assert project.column("SELECT step FROM checkpoints WHERE trial_id = 1")

    project.sweep("resume", "--parallel", 2)
    assert project.states() == ["completed"] * 2
    steps = project.column("SELECT step FROM metrics WHERE trial_id = 1 AND name = 'val_loss' ORDER BY step")
    assert steps == list(range(1, 13))
    assert (project.dir / "trials/1/sweep.log").read_text().count("epoch 1:") == 1

    loaded = evaluate(project, project.sweep("best", "--checkpoint").stdout.strip())
    assert loaded["val_loss"] == pytest.approx(project.json("best")["score"], rel=1e-4)
    assert loaded["val_accuracy"] > 0.7


def test_asha_trains_only_the_promising_in_full(project):
    project.sweep(*example(project, "asha"), "--run-cap", 3, "--parallel", 2, *few_samples(9))
    assert project.rows("SELECT DISTINCT state, steps = 9 FROM trials ORDER BY state") == [
        ("completed", 1),
        ("pruned", 0),
    ]


def test_an_unchanged_scripts_own_model_has_the_recorded_score(project):
    stale = project.write("model.json", "from a manual run")
    project.sweep(*example(project, "unchanged"), "--run-cap", 5)
    assert project.rows("SELECT DISTINCT state, steps FROM trials") == [("completed", 10)]
    assert stale.read_text() == "from a manual run"
    assert len(list(project.dir.rglob("model.json"))) == 3

    best = project.json("best")
    model = json.loads((Path(best["checkpoint"]) / "model.json").read_text())
    validation_loss = runpy.run_path(str(EXAMPLES / "unchanged/train.py"))["validation_loss"]
    assert validation_loss(model) == pytest.approx(best["score"], rel=1e-5)


def test_the_cpp_trial_saves_and_restores(project):
    (project.path / "build").symlink_to(BUILD)
    project.sweep(*example(project, "cpp"))
    assert project.states() == ["completed"] * 9
    best = project.json("best")
    walker = json.loads((Path(best["checkpoint"]) / "walker.json").read_text())
    assert (1 - walker["x"]) ** 2 + 100 * (walker["y"] - walker["x"] ** 2) ** 2 == pytest.approx(best["score"])

    project.configure(
        command=["build/bin/rosenbrock-trial"],
        parameters={name: {"value": value} for name, value in best["params"].items()},
        checkpoints={"every": 1, "keep_best": "all"},
    )
    project.dir = project.path / "sweep-runs/every-step"
    project.run("--dir", project.dir)
    project.sweep("resume", project.dir, "--trial", 1, "--step", 4)
    assert project.column("SELECT score FROM trials") == [best["score"]] * 2


def test_pbt_finds_a_model_through_copies(project):
    project.sweep(*example(project, "pbt"), "--parallel", 1)
    assert project.column("SELECT count(*) FROM trials WHERE origin = 'pbt'")[0] > 0
    best = project.json("best")
    weights = json.loads((Path(best["checkpoint"]) / "weights.json").read_text())
    assert weights == pytest.approx([3, -2, 1, 0.5], abs=0.1)


def test_the_orchestrator_benchmark_runs():
    command = [sys.executable, ROOT / "bench/orchestrator/run.py", "--sweep", SWEEP, "--no-optuna"]
    options = ["--runs", "1", "--scale", "0.005", "--only", "trials", "metric", "reports", "start"]
    output = subprocess.run([*command, *options], check=True, stdout=subprocess.PIPE, text=True).stdout
    assert output.count("| sweep |") == 4
