"""Reading text, and writing files so that a failure leaves the old ones whole."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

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
        raise FileError(
            f"The {what} {path} is not UTF-8 text (it holds the byte "
            f"0x{error.object[error.start]:02x}). Save it as UTF-8."
        ) from error


def read_text(path: FilePath, what: str) -> str:
    """The text of a UTF-8 file, without a byte-order mark and with plain line ends."""
    with reading(path, what):
        return Path(path).read_text(encoding="utf-8-sig")


def require_writable(path: FilePath, *, inputs: Iterable[FilePath] = ()) -> None:
    """Refuse an output that cannot or must not be written, before the work that fills it."""
    target = Path(path).resolve()
    # Renaming over a device or a pipe would destroy it.
    if target.exists() and not target.is_file():
        raise FileError(f"Cannot write {path}: it is not a regular file. Name a file.")
    if not target.parent.is_dir():
        raise FileError(
            f"Cannot write {path}: there is no folder {target.parent}. Create it first."
        )
    if any(Path(source).resolve() == target for source in inputs):
        raise FileError(f"Cannot write {path}: it is one of the inputs. Choose another name.")


@contextmanager
def replacing(path: FilePath) -> Iterator[BinaryIO]:
    """A stream whose content takes the place of `path` only if the block succeeds."""
    target = Path(path).resolve()
    draft = target.parent / f".wfa2formal-{os.urandom(6).hex()}.tmp"
    try:
        require_writable(path)
        with draft.open("xb") as stream:
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        if target.exists():
            draft.chmod(target.stat().st_mode)
        draft.replace(target)
    except OSError as error:
        raise FileError(
            f"Cannot write {path}: {error.strerror or error}. "
            "Choose a place that is writable and has room."
        ) from error
    finally:
        with suppress(OSError):
            draft.unlink()
