"""The tiny PyTorch training that every side runs: a two-layer network, and Adam."""

import os
import time
from pathlib import Path

import torch
from torch import nn


class Training:
    def __init__(self, lr: float) -> None:
        self.model = nn.Sequential(nn.Linear(16, 32), nn.ReLU(), nn.Linear(32, 1))
        self.optimizer = torch.optim.Adam(self.model.parameters(), lr)
        self.inputs = torch.randn(64, 16)

    def train(self, batches: int) -> float:
        for _ in range(batches):
            self.optimizer.zero_grad()
            loss = nn.functional.mse_loss(self.model(self.inputs), self.inputs.sum(1, keepdim=True))
            loss.backward()
            self.optimizer.step()
        with open(os.environ["BENCH_TIMES"], "a") as times:
            times.write(f"{time.time()} {os.getpid()}\n")
        return float(loss.item())

    def save(self, folder: Path) -> None:
        torch.save({"model": self.model.state_dict(), "optimizer": self.optimizer.state_dict()}, folder / "state.pt")

    def restore(self, folder: Path) -> None:
        state = torch.load(folder / "state.pt")
        self.model.load_state_dict(state["model"])
        self.optimizer.load_state_dict(state["optimizer"])
