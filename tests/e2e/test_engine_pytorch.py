"""The engine beside PyTorch, on the CPU and on the first GPU that CUDA_VISIBLE_DEVICES names."""

import json
import math
import os
import re
import runpy
import subprocess
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.torch import load_file, save_file
from torch import nn

ROOT = Path(__file__).parents[2]
ENGINE = Path(os.environ.get("SWEEP_BUILD", ROOT / "build")).absolute() / "bin/sweep-engine"
CASES = json.loads((ROOT / "tests/unit/engine/cases.json").read_text())
GPU = os.environ.get("CUDA_VISIBLE_DEVICES", "").split(",")[0]
to_pytorch = runpy.run_path(str(ROOT / "engine/to_pytorch.py"))
torch.set_num_threads(1)

on_each_device = pytest.mark.parametrize(
    "device",
    [
        pytest.param("", id="cpu"),
        pytest.param(GPU, id="cuda", marks=pytest.mark.skipif(not GPU, reason="CUDA_VISIBLE_DEVICES names no GPU")),
    ],
)


def train(config, device, *options):
    """Runs the engine, and gives each epoch's metrics."""
    output = subprocess.run(
        [ENGINE, "train", "--config", json.dumps(config), *options],
        env={**os.environ, "CUDA_VISIBLE_DEVICES": device, "OMP_NUM_THREADS": "2", "OMP_WAIT_POLICY": "passive"},
        check=True,
        text=True,
        stdout=subprocess.PIPE,
    ).stdout
    epochs = [line for line in output.splitlines() if line.startswith("Epoch")]
    return [{name: float(value) for name, value in re.findall(r"(\w+)=(\S+)", line)} for line in epochs]


def make_data(folder, shape, outputs, loss, counts):
    """Gives a `data:` block, and the same training and validation rows as tensors."""
    random = np.random.default_rng(0)
    files, tensors = [], []
    for name, count in zip(["training", "validation"], counts):
        x = random.standard_normal((count, *shape), np.float32)
        y = random.standard_normal((count, outputs), np.float32) if loss == "mse" else np.arange(count) % outputs
        files.append({"x": str(folder / f"{name}-x.npy"), "y": str(folder / f"{name}-y.npy")})
        np.save(files[-1]["x"], x)
        np.save(files[-1]["y"], y)
        tensors.append((torch.from_numpy(x).movedim(-1, 1), torch.from_numpy(y)))
    layout = {"channels_first": False} if len(shape) == 3 else {}
    return {**files[0], "validation": files[1], "scale": False, **layout}, tensors


def make_optimizer(model, name, beta1=0.9, beta2=0.999, **settings):
    if name == "sgd":
        return torch.optim.SGD(model.parameters(), **settings)
    kind = {"adam": torch.optim.Adam, "adamw": torch.optim.AdamW}[name]
    return kind(model.parameters(), betas=(beta1, beta2), **settings)


def make_schedule(optimizer, config, steps_per_epoch):
    settings = config.get("schedule", {})
    settings = {"name": settings} if isinstance(settings, str) else settings
    schedules = torch.optim.lr_scheduler
    warmup = round(settings.get("warmup", 0) * steps_per_epoch)
    if settings.get("name") == "step":
        main = schedules.StepLR(optimizer, round(settings["every"] * steps_per_epoch), settings["factor"])
    elif settings.get("name") == "cosine":
        final = settings.get("final", 0) * config["optimizer"]["lr"]
        main = schedules.CosineAnnealingLR(optimizer, config["epochs"] * steps_per_epoch - warmup, final)
    else:
        main = schedules.ConstantLR(optimizer, 1)
    if not warmup:
        return main
    return schedules.SequentialLR(optimizer, [schedules.LinearLR(optimizer, 1 / warmup, 1, warmup - 1), main], [warmup])


def loss_of(config, outputs, y):
    return (nn.functional.mse_loss if config["loss"] == "mse" else nn.functional.cross_entropy)(outputs, y)


@torch.no_grad()
def validate(model, config, x, y):
    outputs = model.eval()(x)
    loss = loss_of(config, outputs, y).item()
    if config["loss"] == "mse":
        return {"val_loss": loss, "val_rmse": math.sqrt(loss)}
    return {"val_loss": loss, "val_accuracy": (outputs.argmax(1) == y).double().mean().item()}


def train_in_pytorch(model, config, training, validation):
    """Gives each epoch's metrics, and the optimizer."""
    optimizer = make_optimizer(model, **config["optimizer"])
    batches = list(zip(*(part.split(config["batch_size"]) for part in training)))
    schedule = make_schedule(optimizer, config, len(batches))
    epochs = []
    for _ in range(config["epochs"]):
        total = 0
        for x, y in batches:
            optimizer.zero_grad()
            loss = loss_of(config, model.train()(x), y)
            loss.backward()
            if "clip_norm" in config:
                nn.utils.clip_grad_norm_(model.parameters(), config["clip_norm"])
            optimizer.step()
            schedule.step()
            total += loss.item() * len(x)
        epochs.append({"train_loss": total / len(training[0]), **validate(model, config, *validation)})
    return epochs, optimizer


def assert_close(actual, expected, name):
    assert actual.shape == expected.shape, name
    assert (actual - expected).norm() <= 2e-4 * expected.norm() + 1e-6, name


@on_each_device
@pytest.mark.parametrize("name", CASES)
def test_ten_steps_agree_with_pytorch(name, device, tmp_path):
    # The two draw different dropout masks.
    case = json.loads(re.sub(r'"dropout": [\d.]+', '"dropout": 0', json.dumps(CASES[name])))
    shape, outputs = case.pop("input"), case.pop("outputs", 3)
    optimizer = {"name": "sgd", "lr": 0.02, "momentum": 0.5}
    config = {"loss": "cross_entropy", "batch_size": 8, "epochs": 2, "optimizer": optimizer, "shuffle": False, **case}
    counts = [5 * config["batch_size"] - 3, config["batch_size"] + 1]
    config["data"], (training, validation) = make_data(tmp_path, shape, outputs, config["loss"], counts)

    # A checkpoint, rebuilt in PyTorch, gives the outputs that the engine saw.
    reported = train(config, device, "--save", tmp_path / "first")[-1]
    model = to_pytorch["load"](tmp_path / "first")
    del reported["train_loss"]
    assert reported == pytest.approx(validate(model, config, *validation), rel=2e-5)

    torch.manual_seed(0)
    for layer in model.modules():
        if hasattr(layer, "reset_parameters"):
            layer.reset_parameters()
        if isinstance(layer, (nn.BatchNorm1d, nn.BatchNorm2d, nn.LayerNorm)):
            nn.init.uniform_(layer.weight, -1, 1.5)
            nn.init.uniform_(layer.bias, -0.3, 0.3)
    save_file(model.state_dict(), tmp_path / "start.safetensors")
    epochs = train(config, device, "--weights", tmp_path / "start.safetensors", "--save", tmp_path / "end")
    expected, optimizer = train_in_pytorch(model, config, training, validation)

    assert epochs == [pytest.approx(epoch, rel=1e-4) for epoch in expected]
    for key, tensor in load_file(tmp_path / "end/model.safetensors").items():
        assert_close(tensor, model.state_dict()[key], key)
    moments = load_file(tmp_path / "end/optimizer.safetensors")
    for key, parameter in model.named_parameters():
        for moment, tensor in optimizer.state[parameter].items():
            if moment != "step":
                assert_close(moments.pop(f"{key}.{moment}"), tensor, f"{key}.{moment}")
    assert not moments


@on_each_device
def test_the_network_of_75_million_values_trains_as_in_pytorch(device, tmp_path):
    torch.manual_seed(0)
    layers, model = [], nn.Sequential()
    for channels, filters, kernel in [(1, 32, 7), (32, 128, 3)]:
        convolution = {"conv2d": {"filters": filters, "kernel": kernel, "padding": "same"}}
        layers += [convolution, "relu", "batch_norm", {"max_pool": 2}, {"dropout": 0}]
        model.append(nn.Conv2d(channels, filters, kernel, padding="same"))
        model.extend([nn.ReLU(), nn.BatchNorm2d(filters), nn.MaxPool2d(2), nn.Dropout(0)])
    layers += ["flatten", {"dense": 1024}, "relu", "batch_norm", {"dense": 30}]
    model.extend([nn.Flatten(), nn.Linear(24 * 24 * 128, 1024), nn.ReLU(), nn.BatchNorm1d(1024), nn.Linear(1024, 30)])
    assert sum(tensor.numel() for tensor in model.state_dict().values() if tensor.dim()) == 75_572_574

    data, (training, validation) = make_data(tmp_path, [96, 96, 1], 30, "mse", [8, 2])
    optimizer = {"name": "adam", "lr": 1e-6}
    config = {"data": data, "model": layers, "loss": "mse", "optimizer": optimizer, "batch_size": 8, "epochs": 2}
    weights = tmp_path / "start.safetensors"
    save_file(model.state_dict(), weights)
    epochs = train(config, device, "--weights", weights)
    weights.unlink()
    expected, _ = train_in_pytorch(model, {**config, "optimizer": {**optimizer, "fused": True}}, training, validation)

    assert epochs == [pytest.approx(epoch, rel=5e-3) for epoch in expected]
    assert epochs[1]["train_loss"] < 0.9 * epochs[0]["train_loss"]
