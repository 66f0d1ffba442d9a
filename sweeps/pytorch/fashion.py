"""The data and the model, in plain PyTorch."""

from __future__ import annotations

import gzip
from pathlib import Path
from typing import NamedTuple

import torch
from torch import nn

DATA = Path("/usr/share/datasets/fashion-mnist")  # Debian's dataset-fashion-mnist
SAMPLES = 60_000
DEVICE = "cuda" if torch.cuda.is_available() else "cpu"


class Split(NamedTuple):
    images: torch.Tensor
    labels: torch.Tensor


def read_bytes(name: str, header: int, count: int) -> torch.Tensor:
    with gzip.open(DATA / name) as file:
        file.seek(header)
        return torch.frombuffer(bytearray(file.read(count)), dtype=torch.uint8).to(DEVICE)


def load_splits(samples: int) -> tuple[Split, Split]:
    """The first `samples` training images, with the last tenth set aside for validation."""
    images = read_bytes("train-images-idx3-ubyte.gz", 16, samples * 28 * 28).view(-1, 1, 28, 28) / 255
    labels = read_bytes("train-labels-idx1-ubyte.gz", 8, samples).long()
    cut = len(labels) * 9 // 10
    return Split(images[:cut], labels[:cut]), Split(images[cut:], labels[cut:])


def build_model(filters: int, dropout: float) -> nn.Module:
    def block(inputs: int, outputs: int) -> list[nn.Module]:
        return [nn.Conv2d(inputs, outputs, 3, padding=1), nn.BatchNorm2d(outputs), nn.ReLU(), nn.MaxPool2d(2)]

    head = [nn.Flatten(), nn.Dropout(dropout), nn.Linear(2 * filters * 7 * 7, 10)]
    model = nn.Sequential(*block(1, filters), *block(filters, 2 * filters), *head)
    return model.to(DEVICE, memory_format=torch.channels_last)


def validate(model: nn.Module, split: Split) -> dict[str, float]:
    model.eval()
    with torch.no_grad():
        logits = torch.cat([model(images) for images in split.images.split(256)])
    return {
        "val_loss": nn.functional.cross_entropy(logits, split.labels).item(),
        "val_accuracy": (logits.argmax(1) == split.labels).float().mean().item(),
    }
