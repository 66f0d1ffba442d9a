"""Tables of real trainings: NAME.json describes the parameters, and NAME.csv.gz has a row for each configuration."""

from __future__ import annotations

import json
from pathlib import Path

import numpy as np
from functions import Params


class Table:
    def __init__(self, folder: Path, name: str) -> None:
        about = json.loads((folder / f"{name}.json").read_text())
        self.name = name
        self.family: str = about["family"]
        self.epochs: int = about.get("epochs", 1)
        self.parameters: Params = {}
        self.positions: dict[str, dict[object, int]] = {}
        for parameter in about["parameters"]:
            # An ordinal parameter is searched as an index, as it was by Optuna.
            is_choice = parameter["type"] == "categorical"
            values = parameter["values"] if is_choice else range(len(parameter["values"]))
            self.parameters[parameter["name"]] = {"values": values} if is_choice else {"min": 0, "max": len(values) - 1}
            self.positions[parameter["name"]] = {value: position for position, value in enumerate(values)}
        # The losses are the last columns.
        self.curves = np.loadtxt(
            folder / f"{name}.csv.gz", delimiter=",", skiprows=1, usecols=range(-self.epochs, 0), ndmin=2
        )
        self.regrets = (self.curves[:, -1] - about["best_loss"]) / (about["median_loss"] - about["best_loss"])

    def train(self, params: Params, _seed: int, _trial: int) -> tuple[list[float], float]:
        """A configuration's loss after each epoch, and its regret at the last."""
        row = 0
        for name, positions in self.positions.items():
            row = row * len(positions) + positions[params[name]]
        return self.curves[row].tolist(), float(self.regrets[row])
