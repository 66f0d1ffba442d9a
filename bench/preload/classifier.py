"""The training that search.py tunes. As a script, it is a trial of a sweep."""

from __future__ import annotations

import functools
import os
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import nn


@functools.cache
def array(name: str) -> torch.Tensor:
    return torch.from_numpy(np.load(Path(os.environ["BENCH_DATA"], f"{name}.npy"), mmap_mode="c"))


class Classifier:
    def __init__(self, params: dict[str, Any]) -> None:
        hidden = [nn.Linear(784, params["hidden"]), nn.ReLU(), nn.Dropout(params["dropout"])]
        self.model = nn.Sequential(*hidden, nn.Linear(params["hidden"], 128), nn.ReLU(), nn.Linear(128, 10))
        self.optimizer = torch.optim.Adam(self.model.parameters(), params["lr"], fused=True)
        self.batch_size = params["batch_size"]

    def train_one_epoch(self) -> dict[str, float]:
        self.model.train()
        for batch in torch.randperm(len(array("y"))).split(self.batch_size):
            self.optimizer.zero_grad()
            nn.functional.cross_entropy(self.model(array("x")[batch]), array("y")[batch]).backward()
            self.optimizer.step()
        self.model.eval()
        with torch.no_grad():
            return {"val_accuracy": (self.model(array("val_x")).argmax(1) == array("val_y")).float().mean().item()}


def main() -> None:
    import sweep_trial

    trial = sweep_trial.connect()
    torch.manual_seed(trial.seed + trial.step)
    classifier = Classifier(trial.params)
    parts = [classifier.model, classifier.optimizer]
    if trial.restore_dir:
        for part, state in zip(parts, torch.load(trial.restore_dir / "state.pt")):
            part.load_state_dict(state)
    while True:
        trial.report(
            classifier.train_one_epoch(),
            save=lambda folder: torch.save([part.state_dict() for part in parts], folder / "state.pt"),
        )


if __name__ == "__main__":
    main()
