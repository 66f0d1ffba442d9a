"""Draws regret curves."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from functions import Vector


@dataclass
class Panel:
    title: str
    cost: str
    ours: dict[str, Vector]  # regret by seed and cost
    peers: dict[str, Vector]  # mean regret by cost


def draw(panels: Sequence[Panel], path: Path) -> None:
    from matplotlib.figure import Figure
    from matplotlib.ticker import LogLocator, NullFormatter

    rows = (len(panels) + 1) // 2
    figure = Figure(figsize=(10, 3.5 * rows), layout="constrained")
    for index, panel in enumerate(panels):
        axes = figure.add_subplot(rows, 2, index + 1)
        for label, curves in panel.ours.items():
            mean, error = curves.mean(axis=0), curves.std(axis=0) / np.sqrt(len(curves))
            costs = np.arange(1, len(mean) + 1)
            axes.plot(costs, mean, label=label)
            axes.fill_between(costs, mean - error, mean + error, alpha=0.2)
        for (label, mean), dashes in zip(panel.peers.items(), ["--", ":", "-."]):
            axes.plot(np.arange(1, len(mean) + 1), mean, dashes, color="0.3", label=label)
        axes.set(title=panel.title, xlabel=panel.cost, ylabel="regret", yscale="log")
        axes.set_ylim(max(axes.get_ylim()[0], 0.01), 1)
        axes.yaxis.set(
            major_locator=LogLocator(subs=(1, 2, 5)), major_formatter="{x:g}", minor_formatter=NullFormatter()
        )
        axes.grid(alpha=0.3)
        axes.legend(fontsize=8)
    figure.savefig(path, dpi=80)
