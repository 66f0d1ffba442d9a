"""Tells installed modules from the user's own, without importing either."""

from __future__ import annotations

import importlib.util
import os
import sys
from importlib.machinery import ModuleSpec

_STANDARD_LIBRARY = os.path.dirname(os.__file__)
_SITE_FOLDERS = ("site-packages", "dist-packages")
_CLIENT = os.path.realpath(os.path.dirname(os.path.dirname(__file__)))


def list_folder(folder: str) -> list[str]:
    try:
        return os.listdir(folder)
    except OSError:
        return []


def is_standard_file(path: str) -> bool:
    return path.startswith(_STANDARD_LIBRARY + os.sep) and not any(name in path for name in _SITE_FOLDERS)


def _holds_libraries(folder: str) -> bool:
    return (
        is_standard_file(folder + os.sep)
        or os.path.basename(folder) in _SITE_FOLDERS
        or os.path.realpath(folder) == _CLIENT
        or any(name.endswith(".dist-info") for name in list_folder(folder))
    )


def find(name: str) -> ModuleSpec | None:
    """Where a top-level module would come from."""
    try:
        return importlib.util.find_spec(name)
    except (ImportError, ValueError):
        return None


def is_standard(name: str) -> bool:
    spec = find(name)
    return spec is not None and (spec.origin in ("built-in", "frozen") or is_standard_file(spec.origin or ""))


class Places:
    """Make it before the script's own folder is put on sys.path."""

    def __init__(self) -> None:
        self.installed = [folder for folder in sys.path if _holds_libraries(folder)]
        self.own = [folder for folder in sys.path if folder not in self.installed]

    def is_own(self, name: str) -> bool:
        """Whether this top-level module exists, and is neither Python's nor installed. Editable installs are own."""
        spec = find(name)
        if spec is None or spec.origin in ("built-in", "frozen"):
            return False
        paths = list(spec.submodule_search_locations or [spec.origin or ""])
        return not paths or any(os.path.dirname(path) not in self.installed for path in paths)

    def own_modules(self, first_entry: list[str]) -> dict[str, str]:
        """The path of whatever may be a top-level module in the user's folders, by its name."""
        return {
            entry.partition(".")[0]: os.path.join(folder, entry)
            for folder in reversed(first_entry + self.own)
            for entry in sorted(list_folder(folder))
            if "." not in entry or entry.endswith((".py", ".pyc", ".so"))
        }


def is_module(path: str) -> bool:
    """A folder without __init__ hides no library of the same name."""
    return "." in os.path.basename(path) or any(name.startswith("__init__.") for name in list_folder(path))
