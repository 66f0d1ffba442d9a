"""An artifact is a folder, which logging moves to artifacts/NAME/vN."""

from __future__ import annotations

import os
import shutil
import tempfile
import weakref
from typing import IO, Any

from . import NotLocalError
from .files import copy, file_name, place_in, run_folder, write_json
from .media import Media


class Artifact:
    def __init__(
        self, name: str, type: str, description: str | None = None, metadata: dict[str, Any] | None = None, **_: Any
    ) -> None:
        self.name = self.id = name
        self.type = type
        self.description = description
        self.metadata = metadata or {}
        self.aliases: list[str] = []
        self.version: str | None = None
        self.ttl: object = None
        self._references: list[str] = []
        # Files are copied as they are added, since scripts often add from a temporary folder.
        self._staging = tempfile.mkdtemp(prefix=".staging-", dir=run_folder("artifacts"))
        weakref.finalize(self, shutil.rmtree, self._staging, ignore_errors=True)
        self._folder = os.path.join(self._staging, "files")
        os.mkdir(self._folder)

    def add_file(self, local_path: str, name: str | None = None, *_: Any, **__: Any) -> None:
        copy(local_path, place_in(self._folder, name or os.path.basename(local_path)))

    def add_dir(self, local_path: str, name: str | None = None, *_: Any, **__: Any) -> None:
        if not os.path.isdir(local_path):
            raise ValueError(f"{local_path} is not a folder")
        # The folder may be the project's, which holds every trial, or the trial's, which holds this artifact.
        ours = {os.path.realpath(path) for path in (os.environ.get("SWEEP_DIR", run_folder()), run_folder())}
        for folder, folders, files in os.walk(local_path, followlinks=True):
            folders[:] = [one for one in folders if os.path.realpath(os.path.join(folder, one)) not in ours]
            for path in (os.path.join(folder, file) for file in files):
                self.add_file(path, os.path.join(name or "", os.path.relpath(path, local_path)))

    def add(self, obj: Media, name: str, *_: Any, **__: Any) -> None:
        with self.new_file(name + obj.suffix, "wb") as file:
            file.write(obj.contents())

    def __setitem__(self, name: str, obj: Media) -> None:
        self.add(obj, name)

    def new_file(self, name: str, mode: str = "x", encoding: str | None = None) -> IO[Any]:
        return open(place_in(self._folder, name), mode, encoding=encoding)

    def add_reference(self, uri: str, *_: Any, **__: Any) -> None:
        self._references.append(str(uri))

    def save(self, *_: Any, **__: Any) -> None:
        versions = run_folder("artifacts", file_name(self.name))
        if self.version is None:
            self.version = f"v{sum(not entry.endswith('.json') for entry in os.listdir(versions))}"
            os.rename(self._folder, os.path.join(versions, self.version))
            self._folder = os.path.join(versions, self.version)
        details = {key: getattr(self, key) for key in ("name", "type", "description", "metadata", "aliases")}
        write_json(f"{self._folder}.json", {**details, "references": self._references})

    def wait(self, timeout: object = None) -> Artifact:
        return self

    def download(self, root: str | None = None, *_: Any, **__: Any) -> str:
        return shutil.copytree(self._folder, root, dirs_exist_ok=True) if root else self._folder

    def link(self, *_: Any, **__: Any) -> None:
        raise NotLocalError("Artifact.link")
