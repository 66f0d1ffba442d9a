"""For `wandb: both`: the installed wandb does all that it would, and the sweep hears of each number too."""

from __future__ import annotations

import functools
import importlib.util
import os
import sys
from collections.abc import Callable, Mapping
from importlib.machinery import PathFinder
from typing import Any

from . import FOLDER
from .agent import agent, sweep
from .reporter import reporter


def _listen(owner: type, name: str, listener: Callable[..., None]) -> None:
    real = getattr(owner, name)

    @functools.wraps(real)
    def both(self: object, *arguments: Any, **keywords: Any) -> Any:
        result = real(self, *arguments, **keywords)
        listener(*arguments, **keywords)  # last, since it ends a trial that is stopped
        return result

    setattr(owner, name, both)


def _on_log(data: Mapping[str, Any], step: int | None = None, commit: bool | None = None, **_: Any) -> None:
    reporter().log(data, step, commit)


def _on_define_metric(
    name: str,
    step_metric: object = None,
    step_sync: object = None,
    hidden: object = None,
    summary: str | None = None,
    goal: str | None = None,
    overwrite: object = None,
) -> None:
    reporter().aggregates.define(name, summary, goal)


def import_and_listen() -> None:
    """Puts the installed package in the place of the module that is being imported."""
    spec = PathFinder.find_spec("wandb", [entry for entry in sys.path if os.path.abspath(entry) != FOLDER])
    if spec is None or spec.origin is None or spec.loader is None:
        raise ModuleNotFoundError(f"the sweep file says `wandb: both`, but {sys.executable} has no wandb", name="wandb")
    wandb = sys.modules["wandb"] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(wandb)

    run = importlib.import_module("wandb.sdk.wandb_run").Run
    summary = importlib.import_module("wandb.sdk.wandb_summary").Summary
    _listen(run, "log", _on_log)
    _listen(run, "define_metric", _on_define_metric)
    _listen(run, "finish", lambda *_, **__: reporter().finish())
    _listen(summary, "update", lambda d: reporter().set_summary(d))
    vars(wandb).update(agent=agent, sweep=sweep)
