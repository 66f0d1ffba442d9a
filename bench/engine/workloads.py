"""The models and data that both sides train."""

from __future__ import annotations

import gzip
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

Layers = list[dict[str, dict[str, Any]]]

RELU: Layers = [{"relu": {}}]
NORM: Layers = [{"batch_norm": {}}]
POOL: Layers = [{"max_pool": {"size": 2, "stride": 2, "padding": 0}}]
FLATTEN: Layers = [{"flatten": {}}]


def dense(units: int) -> Layers:
    return [{"dense": {"units": units, "bias": True}}]


def conv(filters: int, kernel: int = 3) -> Layers:
    return [{"conv2d": {"filters": filters, "kernel": kernel, "stride": 1, "padding": "same", "bias": True}}]


def mlp(first: int, second: int) -> Layers:
    return FLATTEN + dense(first) + RELU + dense(second) + RELU + dense(10)


def cnn(first: int, second: int) -> Layers:
    block = NORM + RELU + POOL
    return conv(first) + block + conv(second) + block + FLATTEN + dense(128) + RELU + dense(10)


def keypoints() -> Layers:
    """The network of 75,572,574 values."""
    block = RELU + NORM + POOL + [{"dropout": {"rate": 0.1}}]
    return conv(32, 7) + block + conv(128) + block + FLATTEN + dense(1024) + RELU + NORM + dense(30)


@dataclass(frozen=True)
class Workload:
    model: str
    layers: Layers
    batch_size: int
    cpu_rows: int  # of an epoch on a CPU, where all of them would take too long
    side: int = 28
    loss: str = "cross_entropy"

    @property
    def name(self) -> str:
        return f"{self.model}/{self.batch_size}"

    def operations(self) -> int:
        """Float operations of the products in one sample's training step, with every convolution done directly."""
        side, width, total = self.side, 1, 0
        for layer in self.layers:
            ((kind, settings),) = layer.items()
            if kind in ("dense", "conv2d"):
                outputs = settings.get("units") or settings["filters"]
                passes = 3 if total else 2  # the first layer needs no gradient of its input
                total += passes * 2 * side**2 * settings.get("kernel", 1) ** 2 * width * outputs
                width = outputs
            elif kind == "max_pool":
                side //= 2
            elif kind == "flatten":
                side, width = 1, side**2 * width
        return total


WORKLOADS = [
    Workload("mlp-64-32", mlp(64, 32), 128, 49152),
    *(Workload("mlp-256-128", mlp(256, 128), size, 24576) for size in (32, 128, 512)),
    *(Workload("mlp-1024-1024", mlp(1024, 1024), size, 6144) for size in (32, 128, 512)),
    Workload("cnn-8-16", cnn(8, 16), 128, 8192),
    Workload("cnn-16-32", cnn(16, 32), 128, 4096),
    *(Workload("cnn-32-64", cnn(32, 64), size, 2048) for size in (32, 128, 512)),
    Workload("cnn-64-128", cnn(64, 128), 128, 1024),
    Workload("75-million", keypoints(), 32, 64, side=96, loss="mse"),
]


def images_and_labels(folder: Path | None) -> tuple[Any, Any]:
    """Fashion-MNIST's 60,000 training images, or without a folder as many noisy copies of ten patterns."""
    if folder is None:
        random = np.random.default_rng(0)
        labels = random.integers(10, size=60_000, dtype=np.uint8)
        patterns = random.integers(16, size=(10, 28, 28), dtype=np.uint8)
        return patterns[labels] + random.integers(240, size=(60_000, 28, 28), dtype=np.uint8), labels

    def read(name: str, header: int) -> Any:
        return np.frombuffer(gzip.decompress((folder / name).read_bytes()), np.uint8, offset=header)

    return read("train-images-idx3-ubyte.gz", 16).reshape(-1, 28, 28), read("train-labels-idx1-ubyte.gz", 8)


def write_data(folder: Path, workload: Workload, source: tuple[Any, Any], rows: int, held_out: int) -> dict[str, Any]:
    """Writes .npy files, and gives the `data:` block that names them."""
    x, y = source
    if workload.loss == "mse":
        random = np.random.default_rng(0)
        x = random.integers(256, size=(rows + held_out, workload.side, workload.side), dtype=np.uint8)
        y = random.standard_normal((rows + held_out, 30), np.float32)
    parts = []
    for name, part in (("training", slice(rows)), ("validation", slice(-held_out, None))):
        parts.append({"x": str(folder / f"{name}-x.npy"), "y": str(folder / f"{name}-y.npy")})
        np.save(parts[-1]["x"], x[part])
        np.save(parts[-1]["y"], y[part])
    return {**parts[0], "validation": parts[1]}
