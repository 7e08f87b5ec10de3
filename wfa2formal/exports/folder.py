"""Filling a folder all at once or not at all, and replacing only what an earlier export left."""

from __future__ import annotations

import hashlib
import json
import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, BinaryIO

from wfa2formal.errors import FileError
from wfa2formal.files import FilePath

MANIFEST = "manifest.json"
GENERATOR = "wfa2formal"

_log = logging.getLogger(__name__)


class Staging:
    """Files that wait in a hidden folder until `publish` moves them all into place."""

    def __init__(self, folder: Path, hidden: Path) -> None:
        self._folder, self._hidden = folder, hidden
        self._earlier = _earlier_files(folder / MANIFEST)
        self._files: dict[str, str] = {}

    @contextmanager
    def file(self, name: str) -> Iterator[BinaryIO]:
        with (self._hidden / name).open("xb") as stream:
            yield stream
        self._files[name] = _digest(self._hidden / name)
        target = self._folder / name
        if os.path.lexists(target) and not self._holds(name, self._files, self._earlier):
            cause = "was changed after" if name in self._earlier else "does not come from"
            raise _in_the_way(target, f"{cause} an earlier export")

    def publish(self, manifest: dict[str, Any]) -> dict[str, Any]:
        """Move the files into place, and last the manifest, which records their SHA-256."""
        others = sorted(self._earlier.keys() - self._files.keys())
        left = {name: self._earlier[name] for name in others if self._holds(name, self._earlier)}
        manifest = {"generator": GENERATOR, **manifest, "files": self._files, "earlier_files": left}
        (self._hidden / MANIFEST).write_bytes(json.dumps(manifest, indent=2).encode() + b"\n")
        for name in [*self._files, MANIFEST]:
            (self._hidden / name).replace(self._folder / name)
        if left:
            _log.warning(
                f"{self._folder} also holds files of an earlier export, which were left as they "
                f"are. {MANIFEST} lists them under `earlier_files`."
            )
        return manifest

    def _holds(self, name: str, *records: dict[str, str]) -> bool:
        """Whether the folder's file of that name is just as one of the records has it."""
        path = self._folder / name
        plain = path.is_file() and not path.is_symlink()
        return plain and _digest(path) in [record.get(name) for record in records]


@contextmanager
def staged(path: FilePath) -> Iterator[Staging]:
    folder = Path(path)
    missing: list[Path] = []
    try:
        missing = [one for one in (folder, *folder.parents) if not one.exists()]
        folder.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(prefix=".wfa2formal-", dir=folder) as hidden:
            yield Staging(folder, Path(hidden))
    except OSError as error:
        raise FileError(
            f"Cannot export to {path}: {error.strerror or error}. "
            "Name a folder that is writable and has room."
        ) from error
    finally:
        for made in missing:
            with suppress(OSError):  # it is empty only if the export failed
                made.rmdir()


def _earlier_files(manifest: Path) -> dict[str, str]:
    if not os.path.lexists(manifest):
        return {}
    if manifest.is_file() and not manifest.is_symlink():
        with suppress(ValueError, KeyError, TypeError, RecursionError):
            record = json.loads(manifest.read_bytes())
            if record["generator"] == GENERATOR:
                files = {**record["earlier_files"], **record["files"]}
                return {name: files[name] for name in files if name == Path(name).name}
    raise _in_the_way(manifest, "does not come from an earlier export")


def _in_the_way(path: Path, cause: str) -> FileError:
    return FileError(
        f"The export would replace {path}, which {cause}. Nothing was written. "
        "Move that file, or choose another folder."
    )


def _digest(path: Path) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()
