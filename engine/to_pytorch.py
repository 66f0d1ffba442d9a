"""Rebuilds a checkpoint of the engine as a torch.nn.Sequential.

    model = to_pytorch.load("sweep-runs/fashion-mnist/trials/3/checkpoints/5")

The model takes rows that are already scaled, as model.json's `preprocessing` says, and images as [N, C, H, W].
"""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

import torch
from torch import nn

Layers = list[dict[str, dict[str, Any]]]


class Residual(nn.Module):  # type: ignore[misc]
    def __init__(self, body: nn.Module, shortcut: nn.Module) -> None:
        super().__init__()
        self.body = body
        self.shortcut = shortcut

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return self.body(x) + self.shortcut(x)


class ChannelNorm(nn.LayerNorm):  # type: ignore[misc]
    """Layer norm across the channels of each pixel, or across a vector."""

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return super().forward(x.movedim(1, -1)).movedim(-1, 1)


class EvenSameConv2d(nn.Conv2d):  # type: ignore[misc]
    """`padding: same` with an even kernel, which pads more after an image than before it."""

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        size = self.kernel_size[0]
        return super().forward(nn.functional.pad(x, [(size - 1) // 2, size // 2] * 2))


def convolution(channels: int, filters: int, kernel: int, stride: int, padding: int | str, bias: bool) -> nn.Module:
    if padding == "same" and kernel % 2 == 0:
        return EvenSameConv2d(channels, filters, kernel, stride, bias=bias)
    return nn.Conv2d(channels, filters, kernel, stride, kernel // 2 if padding == "same" else padding, bias=bias)


def module(kind: str, settings: dict[str, Any], x: torch.Tensor) -> nn.Module:
    """One layer, for inputs shaped as `x`."""
    channels = x.shape[1]
    window = [settings.get(key) for key in ("size", "stride", "padding")]
    makers = {
        "dense": lambda: nn.Linear(channels, settings["units"], settings["bias"]),
        "conv2d": lambda: convolution(channels, **settings),
        "batch_norm": lambda: (nn.BatchNorm2d if x.dim() == 4 else nn.BatchNorm1d)(channels, **settings),
        "layer_norm": lambda: ChannelNorm(channels, **settings),
        "max_pool": lambda: nn.MaxPool2d(*window),
        "avg_pool": lambda: nn.AvgPool2d(*window),
        "global_max_pool": lambda: nn.Sequential(nn.AdaptiveMaxPool2d(1), nn.Flatten()),
        "global_avg_pool": lambda: nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Flatten()),
        "dropout": lambda: nn.Dropout(settings["rate"]),
        "residual": lambda: Residual(sequential(settings["layers"], x), sequential(settings["shortcut"], x)),
        "flatten": nn.Flatten,
        "identity": nn.Identity,
        "relu": nn.ReLU,
        "gelu": nn.GELU,
        "tanh": nn.Tanh,
        "sigmoid": nn.Sigmoid,
    }
    return makers[kind]()


@torch.no_grad()  # type: ignore[untyped-decorator]
def sequential(layers: Layers, x: torch.Tensor) -> nn.Sequential:
    model = nn.Sequential()
    for layer in layers:
        ((kind, settings),) = layer.items()
        model.append(module(kind, settings, x).eval())
        x = model[-1](x)
    return model.eval()


def build(layers: Layers, shape: list[int]) -> nn.Sequential:
    """A new model in evaluation mode, from the `layers` and the `input` of a model.json."""
    return sequential(layers, torch.zeros(1, *shape).movedim(-1, 1))


def load(checkpoint: str | Path) -> nn.Sequential:
    from safetensors.torch import load_file  # `build` works without this package

    description = json.loads((Path(checkpoint) / "model.json").read_text())
    model = build(description["layers"], description["input"])
    model.load_state_dict(load_file(Path(checkpoint) / "model.safetensors"))
    return model
