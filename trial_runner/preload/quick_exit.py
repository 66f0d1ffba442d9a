"""Ends a forked trial without taking the preloaded libraries apart, which can take thirty times as long as the trial.

Python waits for threads and runs the exit handlers as ever. The last handler is ours. It destroys what the trial made,
in Python's order, and leaves at once if nothing remains that a full shutdown would act on.
"""

from __future__ import annotations

import atexit
import ctypes
import gc
import os
import sys
import weakref
from collections.abc import Callable
from types import ModuleType
from typing import Any

from libraries import libc
from places import is_standard_file

_VISITOR = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_size_t, ctypes.c_void_p)
_ADDS_OFFSET = 32  # of dlpi_adds in struct dl_phdr_info


def _objects_loaded() -> int:
    """How often this process has loaded a shared object."""
    return int(libc.dl_iterate_phdr(_read_adds, None))


_read_adds = _VISITOR(lambda details, _size, _data: ctypes.c_int.from_address(details + _ADDS_OFFSET).value)


def _shared_objects() -> set[str]:
    paths: set[str] = set()

    def note(details: int, _size: int, _data: object) -> int:
        paths.add(os.fsdecode(ctypes.c_char_p.from_address(details + ctypes.sizeof(ctypes.c_void_p)).value or b""))
        return 0

    libc.dl_iterate_phdr(_VISITOR(note), None)
    return paths


class QuickExit:
    """Make it before any library is imported, so that its handler runs last."""

    def __init__(self) -> None:
        self._is_last_handler = atexit._ncallbacks() == 0
        self._status: int | None = None
        self._is_frozen = False
        self._last_words: Callable[[], None] = lambda: None
        self._modules: set[str] = set()
        self._last_module = ""
        self._objects: set[str] = set()
        self._loads = 0
        self._library_folders: tuple[str, ...] = ()
        atexit.register(self._leave)

    def freeze(self, libraries: list[str]) -> None:
        """Sets all that exists apart from what a trial will make. That also keeps the collector from copying it."""
        self._modules = set(sys.modules)
        self._last_module = next(reversed(sys.modules))
        self._objects, self._loads = _shared_objects(), _objects_loaded()
        # Without a final slash, to take in numpy.libs and jaxlib.
        self._library_folders = tuple(path for name in libraries for path in getattr(sys.modules[name], "__path__", []))
        self._is_frozen = True
        gc.freeze()
        # __main__ is the trial's, and the collector must be able to find it unused.
        for one in sys.modules["__main__"], vars(sys.modules["__main__"]):
            ctypes.pythonapi.PyObject_GC_UnTrack(ctypes.py_object(one))
            ctypes.pythonapi.PyObject_GC_Track(ctypes.py_object(one))

    def run(self, script: Callable[[], None], last_words: Callable[[], None]) -> None:
        self._last_words = last_words
        try:
            script()
            self._status = 0
        except SystemExit as leaving:
            if leaving.code is None or isinstance(leaving.code, int):
                self._status = (leaving.code or 0) & 0xFF
            raise

    def _leave(self) -> None:
        if not self._is_frozen:
            return
        is_alone = len(sys._current_frames()) == 1
        if self._status is not None and self._is_last_handler and is_alone and not self._has_foreign_code():
            try:
                sys.stdout.flush()
                sys.stderr.flush()
            except Exception:
                pass  # Python tries again, and reports it
            else:
                self._destroy_and_exit(self._status)
        gc.unfreeze()

    def _has_foreign_code(self) -> bool:
        """Compiled code that the trial loaded may have exit handlers of its own."""
        return _objects_loaded() != self._loads and not all(
            is_standard_file(path)
            or path.startswith(self._library_folders)
            or "/nvidia/" in path
            or os.path.basename(path).startswith(("libcuda.", "libnvidia-"))
            for path in _shared_objects() - self._objects
        )

    def _modules_of_the_trial(self) -> list[str]:
        """The newest first."""
        names = []
        for name in reversed(sys.modules):
            if name == self._last_module:
                break
            names.append(name)
        return [name for name in names if name not in self._modules]

    def _destroy_and_exit(self, status: int) -> None:
        # This puts each object after those that hold it, so that a file is flushed before its descriptor is closed.
        gc.collect()
        sys.stdout, sys.stderr = sys.__stdout__, sys.__stderr__
        names = [*self._modules_of_the_trial(), "__main__", "__mp_main__"]
        modules = [sys.modules.pop(name, None) for name in names]
        survivors = [weakref.ref(module) for module in modules if isinstance(module, ModuleType)]
        del modules
        gc.collect()
        for module in filter(None, (survivor() for survivor in survivors)):
            _clear(vars(module))
        gc.collect()
        remains = gc.get_objects()
        if any(hasattr(kind, "__del__") for kind in set(map(type, remains))):
            return
        # A library's caches may hold a function, and so its module's globals, which may hold a file of compiled code.
        namespaces = [one for one in remains if type(one) is dict and "__builtins__" in one]
        del remains
        for namespace in namespaces:
            _clear(namespace)
        for stream in sys.stdout, sys.stderr:
            if stream and not stream.closed:
                stream.flush()
        libc.fflush(None)
        self._last_words()
        os._exit(status)


def _clear(namespace: dict[Any, object]) -> None:
    """As Python clears a module: private names first."""
    names = [name for name in namespace if isinstance(name, str) and name != "__builtins__"]
    for name in sorted(names, key=lambda name: not name.startswith("_") or name.startswith("__")):
        namespace[name] = None
