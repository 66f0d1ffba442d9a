"""Checkpoints for a training loop in plain PyTorch."""

from __future__ import annotations

import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch

from ._training import Notes, Training, optimizer_settings, retune


def _unwrapped(part: Any) -> Any:
    """Without the wrappers' prefixes, a state fits a plain model and any number of devices."""
    if isinstance(part, (torch.nn.parallel.DistributedDataParallel, torch.nn.DataParallel)):
        return _unwrapped(part.module)
    return _unwrapped(part._orig_mod) if hasattr(part, "_orig_mod") else part


def _is_sharded(model: Any) -> bool:
    tensors, fsdp = sys.modules.get("torch.distributed.tensor"), sys.modules.get("torch.distributed.fsdp")
    if fsdp and any(isinstance(module, fsdp.FullyShardedDataParallel) for module in model.modules()):
        return True
    return tensors is not None and any(isinstance(weights, tensors.DTensor) for weights in model.parameters())


def _state_of(part: Any) -> Any:
    return part.get_state() if isinstance(part, torch.Generator) else part.state_dict()


def _load_into(part: Any, state: Any) -> None:
    part.set_state(state) if isinstance(part, torch.Generator) else part.load_state_dict(state)


class TorchState:
    """Restores its parts if the trial is resumed, and saves them when the sweep wants a checkpoint.

        state = sweep_trial.TorchState(model, optimizer, scheduler)
        for epoch in range(state.step, 30):
            state.report({"val_loss": train_one_epoch(model)})

    Make it just before the loop, since it also restores the random state. `others` are generators, or anything with
    `state_dict` and `load_state_dict`.
    """

    def __init__(self, model: Any, optimizer: Any = None, scheduler: Any = None, **others: Any) -> None:
        self._model, self._optimizer = _unwrapped(model), optimizer
        self._optimizers = [part for part in (optimizer, *others.values()) if hasattr(part, "param_groups")]
        self._is_sharded = _is_sharded(self._model)
        parts = {} if self._is_sharded else {"model": model, "optimizer": optimizer}
        parts.update(scheduler=scheduler, **others)
        self._parts = {name: _unwrapped(part) for name, part in parts.items() if part is not None}
        self._settings = optimizer_settings(self._optimizers)
        self._training = Training()
        if self._is_sharded:
            self._training.trial.join(torch.distributed.get_rank(), torch.distributed.get_world_size())

        self.step: int = self._training.notes.get("step", 0)
        """How often `report` has been called, in this process and before it."""
        self.history: list[dict[str, float]] = self._training.notes.get("history", [])
        """What it was given each time."""
        if self._training.restore_dir:
            self._restore(self._training.restore_dir)

    def report(self, metrics: Mapping[str, Any]) -> None:
        """Call it last in each epoch, after the scheduler's step. Raises SystemExit on a pause or a stop."""
        numbers = self._training.trial._numbers(metrics)
        self.history.append({name: float(number) for name, number in numbers.items()})
        self.step += 1
        self._training.report(numbers, self._save)

    def _save(self, folder: Path) -> Notes:
        if self._is_sharded:
            from torch.distributed import checkpoint

            checkpoint.save(self._shards(), checkpoint_id=folder)
        if self._training.trial.rank == 0:
            torch.save({name: _state_of(part) for name, part in self._parts.items()}, folder / "state.pt")
        return {"step": self.step, "history": self.history, "settings": self._settings}

    def _shards(self) -> dict[str, Any]:
        from torch.distributed.checkpoint import state_dict

        shards = {"model": state_dict.get_model_state_dict(self._model)}
        if self._optimizer is not None:
            shards["optimizer"] = state_dict.get_optimizer_state_dict(self._model, self._optimizer)
        return shards

    def _restore(self, folder: Path) -> None:
        if self._is_sharded:
            from torch.distributed import checkpoint
            from torch.distributed.checkpoint import state_dict

            shards = self._shards()
            checkpoint.load(shards, checkpoint_id=folder)
            state_dict.set_model_state_dict(self._model, shards["model"])
            if self._optimizer is not None:
                state_dict.set_optimizer_state_dict(self._model, self._optimizer, shards["optimizer"])
        # The script wrote this file itself, and its parts may hold more than tensors.
        states = torch.load(folder / "state.pt", map_location="cpu", weights_only=False)
        for name, part in self._parts.items():
            _load_into(part, states[name])
        retune(self._optimizers, self._parts.values(), self._training.notes["settings"], self._settings)
        self._training.restore_random_state()
