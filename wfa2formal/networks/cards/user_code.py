"""Running the Python that a card names."""

import importlib
import runpy
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from functools import reduce
from pathlib import Path
from typing import Any

from wfa2formal.errors import NetworkError, Wfa2FormalError, suggestion
from wfa2formal.files import reading


def resolve(reference: str, folder: Path) -> Any:
    """The object that "file.py:name" or "package.module:name" names."""
    place, _, name = reference.rpartition(":")
    if not place or not name:
        raise NetworkError(
            f'{reference!r} must have the form "model.py:Name" or "package.module:Name".'
        )
    names = definitions(place, folder)
    first, *rest = name.split(".")
    try:
        return reduce(getattr, rest, names[first])
    except (KeyError, AttributeError):
        raise NetworkError(f"{place} defines no {name!r}.{suggestion(name, names)}") from None


def definitions(place: str, folder: Path) -> dict[str, Any]:
    """The global names of a Python file, or of an importable module."""
    advice = 'Keep training code under `if __name__ == "__main__":`.'
    if not place.endswith(".py"):
        with running(f"Importing {place}", folder, advice):
            return vars(importlib.import_module(place))
    path = folder / place
    with reading(path, "Python file"):
        path.open("rb").close()
    with running(f"Running {path}", path.parent, advice):
        return runpy.run_path(str(path), run_name=f"card_{path.stem}")


@contextmanager
def running(what: str, folder: Path, advice: str) -> Iterator[None]:
    """Let users' code import its neighbours, keep its prints off stdout, and report its failure."""
    folder, known = folder.resolve(), set(sys.modules)
    sys.path.insert(0, str(folder))
    try:
        with redirect_stdout(sys.stderr):
            yield
    except Wfa2FormalError:
        raise
    except (Exception, SystemExit) as error:
        if isinstance(error, ImportError):
            advice = "Install what it imports, or put that beside it."
        raise NetworkError(
            f"{what} failed with {type(error).__name__}: {error}. {advice}"
        ) from error
    finally:
        sys.path.remove(str(folder))
        # Another card may have neighbours of the same names.
        for name in sys.modules.keys() - known:
            home = folder / name.partition(".")[0]
            file = Path(getattr(sys.modules[name], "__dict__", {}).get("__file__") or "")
            if file == home.with_suffix(".py") or file.is_relative_to(home):
                del sys.modules[name]
