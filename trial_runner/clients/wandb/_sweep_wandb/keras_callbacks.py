"""The callbacks of wandb.integration.keras."""

from __future__ import annotations

import importlib
import os
from typing import Any

from .run import require_run

_callbacks: Any = importlib.import_module("keras").callbacks


class WandbCallback(_callbacks.Callback):  # type: ignore[misc]
    _PREFIX = ""

    def __init__(self, *_: Any, **__: Any) -> None:
        super().__init__()

    def on_epoch_end(self, epoch: int, logs: dict[str, Any] | None = None) -> None:
        values = {**(logs or {}), "epoch": epoch}
        require_run(type(self).__name__).log({self._PREFIX + name: value for name, value in values.items()})


class WandbMetricsLogger(WandbCallback):
    _PREFIX = "epoch/"


class WandbModelCheckpoint(_callbacks.ModelCheckpoint):  # type: ignore[misc]
    def _save_model(self, epoch: int, batch: int | None, logs: dict[str, Any]) -> None:
        best_before = self.best
        super()._save_model(epoch, batch, logs)
        path = self._get_file_path(epoch, batch, logs)
        if os.path.exists(path) and not (self.save_best_only and self.best == best_before):
            run = require_run(type(self).__name__)
            run.log_model(path, f"run_{run.id}_model")
