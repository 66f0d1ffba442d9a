"""What the keeper and the preloaded interpreter say to each other. The other end is trial_runner/launcher.cpp."""

from __future__ import annotations

import json
import os
import sys

KEEPER = 3
_HEADER_BYTES = 10


class Refusal(BaseException):
    """Why every trial needs a fresh interpreter. No Exception, so that it passes through a library's handlers."""


class Command:
    """A trial's command: `python [OPTIONS] SCRIPT ARGUMENTS` or `python [OPTIONS] -m MODULE ARGUMENTS`."""

    def __init__(self, words: list[str], target_index: int) -> None:
        self.words = words
        self.target = words[target_index]
        self.is_module = words[target_index - 1] == "-m"
        self.argv = ["-m" if self.is_module else self.target, *words[target_index + 1 :]]

    def first_path_entry(self, folder: str) -> list[str]:
        """What Python would put at the front of sys.path."""
        if getattr(sys.flags, "safe_path", False):
            return []
        script_folder = os.path.dirname(os.path.realpath(os.path.join(folder, self.target)))
        return [os.path.realpath(folder) if self.is_module else script_folder]


class Launch:
    """One attempt. It travels as words that each end in a zero byte, since arguments need not be text."""

    def __init__(self, message: bytes, target_index: int) -> None:
        self.message = message
        words = [os.fsdecode(word) for word in message[_HEADER_BYTES:].split(b"\0")[:-1]]
        gap = words.index("")
        self.variables = dict(word.split("=", 1) for word in words[:gap])
        self.folder = self.variables["PWD"]
        self.command = Command(words[gap + 1 :], target_index)


def receive(descriptor: int, target_index: int) -> Launch:
    """Exits when the other end has closed."""
    message = b""
    while len(message) < _HEADER_BYTES or len(message) < _HEADER_BYTES + int(message[:_HEADER_BYTES]):
        block = os.read(descriptor, 1 << 16)
        if not block:
            os.kill(os.getpid(), 9)  # an exit status would be taken for the trial's own
        message += block
    return Launch(message, target_index)


def write_all(descriptor: int, message: bytes) -> None:
    while message:
        message = message[os.write(descriptor, message) :]


def tell(**fields: object) -> None:
    write_all(KEEPER, json.dumps(fields, ensure_ascii=False).encode(errors="replace") + b"\n")
