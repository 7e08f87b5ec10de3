"""Reading text, and writing files so that a failure leaves the old ones whole."""

import io
import json
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO

from wfa2formal.errors import FileError

FilePath = str | os.PathLike[str]


@contextmanager
def reading(path: FilePath, what: str) -> Iterator[None]:
    """Turn a failure to open or decode `path` into an error that calls the file `what`."""
    try:
        yield
    except OSError as error:
        raise FileError(f"Cannot read the {what} {path}: {error.strerror or error}.") from error
    except UnicodeDecodeError as error:
        raise not_text(
            path, what, f"it holds the byte 0x{error.object[error.start]:02x}"
        ) from error


def not_text(path: FilePath, what: str, reason: str) -> FileError:
    return FileError(
        f"The {what} {path} is not UTF-8 text, nor UTF-16 with a byte-order mark ({reason}). "
        "Save it as UTF-8."
    )


def as_text(stream: Any) -> io.TextIOWrapper:
    """A buffered stream as text: UTF-8 or UTF-16 by its byte-order mark, with plain line ends."""
    # Given three bytes, this looks at the mark alone and makes no guess from the content.
    return io.TextIOWrapper(stream, json.detect_encoding(stream.peek(3)[:3]))


def read_text(path: FilePath, what: str) -> str:
    with reading(path, what), Path(path).open("rb") as stream:
        text = as_text(stream).read()
    if "\0" in text[:100] and text.count("\0") > 1:  # a single one may be a token
        raise not_text(path, what, "it holds NUL bytes")
    return text


@contextmanager
def _writing(path: FilePath) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise FileError(
            f"Cannot write {path}: {error.strerror or error}. "
            "Choose a place that is writable and has room."
        ) from error


def require_writable(path: FilePath, *, inputs: Iterable[FilePath] = ()) -> None:
    """Refuse an output that cannot or must not be written, before the work that fills it."""
    target = Path(os.path.realpath(path))
    with _writing(path):
        # Renaming over a device or a pipe would destroy it.
        if (target.exists() or target.is_symlink()) and not target.is_file():
            fault = "it is not a regular file. Name a file."
        elif not target.parent.is_dir():
            fault = f"there is no folder {target.parent}. Create it first."
        elif not os.access(target.parent, os.W_OK):
            fault = f"the folder {target.parent} is read-only. Choose another."
        elif str(target) in map(os.path.realpath, inputs):
            fault = "it is one of the inputs. Choose another name."
        else:
            return
    raise FileError(f"Cannot write {path}: {fault}")


@contextmanager
def replacing(path: FilePath) -> Iterator[BinaryIO]:
    """A stream whose content takes the place of `path` only if the block succeeds."""
    require_writable(path)
    target = Path(path).resolve()
    draft = target.parent / f".wfa2formal-{os.urandom(6).hex()}.tmp"
    try:
        with _writing(path):
            with draft.open("xb") as stream:
                yield stream
                stream.flush()
                os.fsync(stream.fileno())
            if target.exists():
                draft.chmod(target.stat().st_mode)
            draft.replace(target)
    finally:
        with suppress(OSError):
            draft.unlink()
