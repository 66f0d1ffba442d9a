"""A script that holds its own sweep is one trial of ours."""

from __future__ import annotations

import sys
from collections.abc import Callable
from typing import Any

from . import SETTINGS, Error, warn_once


def sweep(*_: Any, **__: Any) -> str:
    warn_once("wandb.sweep starts no sweep here: the sweep file decides what is tried")
    return str(SETTINGS["sweep_id"])


def agent(sweep_id: str = "", function: Callable[[], object] | None = None, *_: Any, **__: Any) -> None:
    if function is None:
        raise Error("wandb.agent needs a `function` inside a trial; name the training script in the sweep file")
    function()
    sys.modules["wandb"].finish()
