"""Turns wandb's rows, summaries and summary rules into the sweep's reports."""

from __future__ import annotations

import atexit
import contextlib
import fnmatch
import functools
import math
import sys
import threading
from collections import deque
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from . import SETTINGS, has_mark, set_mark

if TYPE_CHECKING:
    from sweep_trial import Trial

Numbers = dict[str, float]

_MOST_HELD_ROWS = 50_000
_RULES = ("min", "max", "mean", "first", "last")


def as_number(value: Any) -> int | float | None:
    """Of a number, or of an array or tensor with one element. As in W&B, truth values and text are none."""
    if hasattr(value, "shape") and hasattr(value, "dtype"):
        if math.prod(value.shape) != 1:
            return None
        value = (value if hasattr(value, "item") else value.numpy()).item()
    return value if isinstance(value, (int, float)) and not isinstance(value, bool) else None


def numbers_in(values: Mapping[Any, Any], prefix: str = "") -> Numbers:
    numbers: Numbers = {}
    for key, value in values.items():
        if isinstance(value, Mapping):
            numbers.update(numbers_in(value, f"{prefix}{key}."))
        elif (number := as_number(value)) is not None:
            numbers[f"{prefix}{key}"] = number
    return numbers


class Aggregates:
    """The finite values that a run has logged under each name, as `define_metric` asks to sum them up."""

    def __init__(self) -> None:
        self._rules: dict[str, list[str]] = {}
        self._values: dict[str, Numbers] = {}

    def define(self, pattern: str, summary: str | None, goal: str | None) -> None:
        if summary:
            best = "max" if (goal or "min").startswith("max") else "min"
            words = (word.strip().lower() for word in summary.split(","))
            self._rules[pattern] = [best if word == "best" else word for word in words if word in (*_RULES, "best")]

    def add(self, numbers: Numbers) -> None:
        for name, value in numbers.items():
            if not math.isfinite(value):
                continue
            seen = self._values.setdefault(name, {**dict.fromkeys(_RULES, value), "count": 0})
            seen["count"] += 1
            seen["mean"] += (value - seen["mean"]) / seen["count"]
            seen.update(min=min(seen["min"], value), max=max(seen["max"], value), last=value)

    def of(self, name: str) -> Numbers:
        """By rule; empty if there is none for this name."""
        matching = (rules for pattern, rules in self._rules.items() if fnmatch.fnmatchcase(name, pattern))
        rules = self._rules[name] if name in self._rules else next(matching, [])
        return {rule: self._values[name][rule] for rule in rules} if name in self._values else {}


class Reporter:
    """It connects only once the sweep's metric comes its way, since a connected trial's output is no longer read."""

    def __init__(self) -> None:
        self.aggregates = Aggregates()
        self._names: list[str] = SETTINGS["metrics"]
        self._metric = self._names[0] if self._names else ""
        self._lock = threading.RLock()
        self._row: Numbers = {}
        self._step: int | None = None
        self._has_sent_at_step = False
        self._repeats_within_step = False
        self._summary: Numbers = {}
        self._held: deque[Numbers] = deque(maxlen=_MOST_HELD_ROWS)
        self._has_metric = False
        # A script that imports the client may report the metric that way too, and each step must count once.
        self._may_report_itself = "sweep_trial" in sys.modules
        self._is_connected = False
        set_mark("used")
        if SETTINGS["reports"] and not self._may_report_itself and has_mark("reports-metric"):
            self._connect()  # so that nothing which is printed before the first step is judged as one
        atexit.register(self._finish_at_exit)

    def log(self, values: Mapping[str, Any], step: int | None, commit: bool | None) -> None:
        with self._lock:
            numbers = numbers_in(values)
            if step is not None and step != self._step:
                self._end_row()
                self._step, self._has_sent_at_step = step, False
            self._repeats_within_step |= step is not None and self._has_sent_at_step and self._metric in numbers
            self._row.update(numbers)
            for name in numbers.keys() & self._summary.keys():
                del self._summary[name]
            # W&B keeps a row with a `step` open until the next step, which would make early stopping an epoch late.
            is_whole = self._metric in self._row and not self._repeats_within_step
            if commit or (commit is None and (step is None or is_whole)):
                self._has_sent_at_step |= self._metric in self._row
                self._end_row()

    def set_summary(self, values: Mapping[str, Any]) -> None:
        with self._lock:
            self._summary.update(numbers_in(values))

    def finish(self) -> None:
        """The trial is ending by itself, so a wish that it stop changes nothing."""
        with self._lock, contextlib.suppress(SystemExit):
            self._end_row()
            summary, self._summary = self._summary, {}
            if self._metric in summary and self._has_metric:
                summary[f"{self._metric}.summary"] = summary.pop(self._metric)
            self._submit(summary)
            self.aggregates, self._step = Aggregates(), None

    def _finish_at_exit(self) -> None:
        with self._lock, contextlib.suppress(SystemExit):
            self.finish()
            if self._may_report_itself and self._has_metric and not self._reports_itself():
                self._send_held()

    def _end_row(self) -> None:
        row, self._row = self._row, {}
        self.aggregates.add(row)
        for name in self._names:
            logged, _, rule = name.rpartition(".")
            if logged in row and rule in (aggregates := self.aggregates.of(logged)):
                row[name] = aggregates[rule]
        if self._metric in row and (aggregates := self.aggregates.of(self._metric)):
            row[f"{self._metric}.summary"] = aggregates.get(SETTINGS["best"], next(iter(aggregates.values())))
        self._submit(row)

    def _submit(self, row: Numbers) -> None:
        if not row or not SETTINGS["reports"]:
            return
        self._may_report_itself |= not self._is_connected and "sweep_trial" in sys.modules
        if not self._has_metric and (self._metric in row or not self._metric):
            self._has_metric = True
            if not self._may_report_itself:
                set_mark("reports-metric")
        self._held.append(row)
        if self._may_report_itself:
            if self._reports_itself():
                self._held.clear()
        elif self._has_metric or self._is_connected:
            self._send_held()

    def _reports_itself(self) -> bool:
        return self._has_metric and self._connect().step > 0

    def _send_held(self) -> None:
        trial = self._connect()
        while self._held:
            trial.report(self._held.popleft())

    def _connect(self) -> Trial:
        import sweep_trial

        self._is_connected = True
        return sweep_trial.connect()


@functools.cache
def reporter() -> Reporter:
    """One for the process, however many runs the script starts."""
    return Reporter()
