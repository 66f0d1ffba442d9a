"""Imports libraries under watch, and keeps what a trial needs to find them as if it had imported them itself."""

from __future__ import annotations

import contextlib
import ctypes
import os
import random
import sys
import time
import weakref
from collections.abc import Callable, Iterator
from typing import Any

from link import Refusal, write_all
from places import Places, is_module, list_folder
from plan import Import, Plan

# Imports that a library puts off until first use, with the words in a script that suggest such a use.
_DEFERRED = {
    "numpy.random": (b"random",),
    "torch._dynamo": (b"optim", b"compile"),
    "torch.utils.serialization": (b"save", b"load"),
}
# PyArrow's allocator stops using this thread in a fork.
_HARMLESS_THREAD = "jemalloc_bg_thd\n"
_SECONDS_BETWEEN_FULL_CHECKS = 1

libc = ctypes.CDLL(None)


@contextlib.contextmanager
def _spying(owner: object, name: str, spy: Callable[..., None]) -> Iterator[None]:
    """Shows `spy` each call. A library may keep the wrapper, which afterwards only passes calls on."""
    real = getattr(owner, name)
    spies = [spy]

    def wrapper(*arguments: Any, **keywords: Any) -> Any:
        for one in spies:
            one(*arguments, **keywords)
        return real(*arguments, **keywords)

    setattr(owner, name, wrapper)
    try:
        yield
    finally:
        spies.clear()
        if getattr(owner, name) is wrapper:
            setattr(owner, name, real)


def _library_being_imported() -> str:
    frame = sys._getframe()
    while frame.f_back and frame.f_code.co_name != "<module>":
        frame = frame.f_back
    return str(frame.f_globals.get("__name__")).partition(".")[0]


def _generator_states() -> dict[str, object]:
    states: dict[str, object] = {"random": random.getstate()}
    if numpy_random := sys.modules.get("numpy.random"):
        states["numpy"] = repr(numpy_random.get_state()[1].tolist())
    if torch := sys.modules.get("torch"):
        states["torch"] = torch.initial_seed()
    return states


def _stamp(path: str) -> tuple[int, int, int] | None:
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_ino, status.st_size, status.st_ctime_ns


def _open_files() -> dict[str, str]:
    links = (f"/proc/self/fd/{number}" for number in os.listdir("/proc/self/fd"))
    return {link: os.readlink(link) for link in links if os.path.lexists(link)}


def _read(path: str) -> str:
    try:
        with open(path, errors="replace") as file:
            return file.read()
    except OSError:
        return ""


def drop_shared_exit_work() -> None:
    """Two things that PyTorch leaves for the exit are no business of a fork's."""
    for finalizer, details in list(vars(weakref.finalize)["_registry"].items()):
        # Taking operators out of the dispatcher's tables takes longer than a short trial.
        only_frees_memory = getattr(details.func, "__module__", None) == "torch.library"
        # Some versions make a temporary folder at import, which the first trial to exit would take from the others.
        if only_frees_memory or type(details.weakref()).__name__ == "TemporaryDirectory":
            finalizer.atexit = False


def succeeds_in_a_fork(check: Callable[[], bool]) -> bool:
    child = os.fork()
    if child == 0:
        try:
            nowhere = os.open(os.devnull, os.O_WRONLY)
            os.dup2(nowhere, 1)
            os.dup2(nowhere, 2)
            os._exit(0 if check() else 1)
        finally:
            os._exit(1)
    return os.waitpid(child, 0)[1] == 0


class Libraries:
    def __init__(self, places: Places, first_entry: list[str], started_with: set[str]) -> None:
        self._places = places
        self._started_with = started_with
        self._own_modules = places.own_modules(first_entry)
        self._looked_for: set[str] = set()
        self._unseeded: weakref.WeakSet[random.Random] = weakref.WeakSet()
        self._drew_entropy: set[str] = set()
        self._files_before = _open_files()
        self._folder_stamps: dict[str, tuple[int, int, int] | None] = {}
        self._file_stamps: dict[str, tuple[int, int, int] | None] = {}
        self._last_full_check = 0.0
        self._output = {1: b"", 2: b""}
        self._peculiarity = ""
        self.variables_read: set[str] = set()

    def load(self, imports: list[Import], plan: Plan) -> None:
        listings = {folder: {*list_folder(folder), "__pycache__"} for folder in self._places.installed}
        with self._watching():
            for wanted in imports:
                self._import(wanted, plan)
            for module, words in _DEFERRED.items():
                if module.partition(".")[0] in sys.modules and module not in sys.modules and plan.mentions(words):
                    self._import_deferred(module, plan.variables_written)
        # Importing can itself add __pycache__ to a folder. With any other change, the stamp is to match nothing.
        self._folder_stamps = {
            folder: _stamp(folder) if {*list_folder(folder), "__pycache__"} == listing else (0, 0, 0)
            for folder, listing in listings.items()
        }
        loaded = {name.partition(".")[0] for name in sys.modules}
        self._looked_for |= loaded - self._started_with - set(sys.builtin_module_names)
        paths = (getattr(module, "__dict__", {}).get("__file__") for module in list(sys.modules.values()))
        self._file_stamps = {path: _stamp(path) for path in paths if isinstance(path, str) and os.path.isabs(path)}
        self._last_full_check = time.monotonic()

    def _import(self, wanted: Import, plan: Plan) -> None:
        is_known = plan.is_known(wanted.library)
        before = {} if is_known else _generator_states()
        self._drew_entropy.clear()
        try:
            __import__(wanted.module, fromlist=wanted.names)
        except (Exception, SystemExit) as error:
            raise Refusal(f"importing {wanted.module} raises {type(error).__name__}: {error}") from None
        if is_known:
            return
        after = _generator_states()
        if wanted.library in self._drew_entropy or any(after[name] != state for name, state in before.items()):
            self._peculiarity = f"{wanted.library} uses random numbers when it is imported"

    def _import_deferred(self, module: str, written: set[str | None]) -> None:
        """The script runs before the library would import this, so it must set no variable that this reads."""

        def reads_none_of_them() -> bool:
            self.variables_read.clear()
            __import__(module)
            return not self.variables_read & written

        if None in written or (written and not succeeds_in_a_fork(reads_none_of_them)):
            return
        before = set(os.environ)
        with contextlib.suppress(ImportError):
            __import__(module)
        for name in set(os.environ) - before:  # torch._dynamo notes its cache folder, and does again when it needs it
            del os.environ[name]

    def find_spec(self, name: str, path: object = None, target: object = None) -> None:
        """As the first of sys.meta_path, this sees each import before it happens."""
        if path is None:
            self._looked_for.add(name)
            self._refuse_if_own(name, self._own_modules)

    @staticmethod
    def _refuse_if_own(name: str, own_modules: dict[str, str]) -> None:
        if name in own_modules and is_module(own_modules[name]):
            raise Refusal(f"{own_modules[name]} is the project's own, and has the name of a module to be preloaded")

    @contextlib.contextmanager
    def _watching(self) -> Iterator[None]:
        def on_variable(_environment: object, name: str | bytes) -> None:
            if sys._getframe(2).f_code.co_name != "__iter__":  # tqdm goes through them all, looking for its own
                self.variables_read.add(os.fsdecode(name))

        def on_seed(generator: random.Random, a: object = None, version: int = 2) -> None:
            (self._unseeded.add if a is None else self._unseeded.discard)(generator)

        def on_entropy(_size: int) -> None:
            self._drew_entropy.add(_library_being_imported())

        with contextlib.ExitStack() as stack:
            stack.enter_context(self._holding_back(1))
            stack.enter_context(self._holding_back(2))
            stack.enter_context(_spying(type(os.environ), "__getitem__", on_variable))
            stack.enter_context(_spying(random.Random, "seed", on_seed))
            stack.enter_context(_spying(random, "_urandom", on_entropy))
            stack.enter_context(_spying(os, "urandom", on_entropy))
            sys.meta_path.insert(0, self)
            stack.callback(sys.meta_path.remove, self)
            yield

    @contextlib.contextmanager
    def _holding_back(self, descriptor: int) -> Iterator[None]:
        """What the imports print belongs in each trial's log."""
        real = os.dup(descriptor)
        with open(libc.memfd_create(b"output", 0), "rb") as held:  # conda's Python has no os.memfd_create
            os.dup2(held.fileno(), descriptor)
            try:
                yield
            finally:
                (sys.stdout if descriptor == 1 else sys.stderr).flush()
                libc.fflush(None)
                os.dup2(real, descriptor)
                os.close(real)
                held.seek(0)
                self._output[descriptor] = held.read()

    def why_not_to_fork(self) -> str:
        """Empty if nothing in this process would be lost in a fork, or shared between two."""
        opened = [file for link, file in _open_files().items() if link not in self._files_before]
        if any(file.startswith("/memfd:output") for file in opened):
            raise Refusal("a library keeps a copy of the output's descriptor")
        if opened or self._peculiarity:
            return self._peculiarity or f"a library keeps {opened[0]} open once it is imported"
        if " rw-s " in _read("/proc/self/maps"):
            return "a library maps shared memory when it is imported"
        if _read(f"/proc/self/task/{os.getpid()}/children"):
            return "a library starts a process when it is imported"
        if self._has_threads():
            succeeds_in_a_fork(lambda: True)  # OpenBLAS ends its threads at a fork, and starts them again on demand
            time.sleep(0.01)  # a thread that has been joined is still listed for a moment
        return "a library starts threads when it is imported" if self._has_threads() else ""

    @staticmethod
    def _has_threads() -> bool:
        names = [_read(f"/proc/self/task/{task}/comm") for task in list_folder("/proc/self/task")]
        return sum(name not in ("", _HARMLESS_THREAD) for name in names) > 1

    def refuse_if_shadowed(self, first_entry: list[str]) -> None:
        own_modules = self._places.own_modules(first_entry)
        for name in own_modules.keys() & self._looked_for:
            self._refuse_if_own(name, own_modules)

    def have_changed(self) -> bool:
        """An install shows in its folder. Looking at every file takes milliseconds, so short trials share one look."""
        stamps = self._folder_stamps
        if time.monotonic() - self._last_full_check > _SECONDS_BETWEEN_FULL_CHECKS:
            self._last_full_check = time.monotonic()
            stamps = stamps | self._file_stamps
        return any(_stamp(path) != stamp for path, stamp in stamps.items())

    def renew_after_fork(self) -> None:
        """Draws again what each interpreter draws for itself. Python does so for `random`'s own generator."""
        for generator in list(self._unseeded):
            generator.seed()
        if numpy_random := sys.modules.get("numpy.random"):
            numpy_random.seed()
        if torch := sys.modules.get("torch"):
            torch.default_generator.seed()
        if process := sys.modules.get("multiprocessing.process"):
            process.current_process().authkey = os.urandom(32)
        if threading := sys.modules.get("threading"):
            threading.main_thread()._set_native_id()

    def begin_trial(self) -> None:
        """Call it in the trial's folder."""
        if process := sys.modules.get("multiprocessing.process"):
            vars(process)["ORIGINAL_DIR"] = os.getcwd()
        if logging := sys.modules.get("logging"):
            vars(logging)["_startTime"] = time.time_ns() if isinstance(logging._startTime, int) else time.time()
        for descriptor, output in self._output.items():
            write_all(descriptor, output)
