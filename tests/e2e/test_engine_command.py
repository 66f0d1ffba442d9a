"""What `sweep-engine` says, and the status with which it ends."""

import json
import os
import subprocess
from pathlib import Path

import numpy as np
import pytest

ENGINE = Path(os.environ.get("SWEEP_BUILD", Path(__file__).parents[2] / "build")).absolute() / "bin/sweep-engine"
TOO_LARGE = [{"dense": 1_000_000}, {"dense": 1_000_000}, {"dense": 1}]


@pytest.fixture
def engine(tmp_path):
    """Runs a command on a regression whose targets are in the thousands."""
    x = np.random.default_rng(0).normal(50, 10, (500, 4))
    np.save(tmp_path / "x.npy", x)
    np.save(tmp_path / "y.npy", x @ [100, -200, 300, 0])

    def run(command, status=0, **changes):
        config = {"data": {"x": "x.npy", "y": "y.npy"}, "model": [{"dense": 1}], "loss": "mse", **changes}
        result = subprocess.run(
            [ENGINE, command, "--config", json.dumps(config)],
            cwd=tmp_path,
            env={**os.environ, "CUDA_VISIBLE_DEVICES": "", "OMP_NUM_THREADS": "1"},
            text=True,
            capture_output=True,
        )
        assert result.returncode == status, result.stderr
        return result.stderr if status else result.stdout

    return run


def rmse_by_epoch(output):
    return [float(word.split("=")[1]) for word in output.split() if word.startswith("val_rmse=")]


def test_errors_are_reported_in_the_targets_units(engine):
    errors = rmse_by_epoch(engine("train", optimizer={"name": "sgd", "lr": 0.05}, epochs=20))
    assert len(errors) == 20
    assert 1000 < errors[0] < 10_000
    assert errors[-1] < 20


def test_a_mistake_is_words_from_train_and_json_from_check(engine):
    model = [{"dense": 4}, "rleu", {"dense": 1}]
    message = "there is no layer 'rleu'; did you mean 'relu'?"
    assert engine("train", status=2, model=model) == f"sweep-engine: engine/model/1: {message}\n"
    assert json.loads(engine("check", status=2, model=model)) == {"pointer": "/model/1", "message": message}


def test_a_model_too_large_to_train_can_be_checked(engine):
    assert "Parameters: 1,000,007,000,001\nMemory: 16" in engine("check", model=TOO_LARGE)
    assert "out of memory" in engine("train", status=1, model=TOO_LARGE)


def test_a_run_that_diverges_reports_it_and_ends(engine):
    output = engine("train", optimizer={"name": "sgd", "lr": 1e6}, epochs=100)
    errors = rmse_by_epoch(output)
    assert np.isnan(errors[-1])
    assert len(errors) < 10
    assert "a lower `lr` may help" in output


def test_bf16_without_a_gpu_says_so_and_trains(engine):
    output = engine("train", precision="bf16", epochs=1)
    assert "uses fp32" in output
    assert rmse_by_epoch(output) == rmse_by_epoch(engine("train", epochs=1))
