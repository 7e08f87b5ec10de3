"""Writing a report in the format that its name asks for."""

from __future__ import annotations

from importlib import import_module
from pathlib import Path

from wfa2formal.errors import UsageError
from wfa2formal.files import FilePath, replacing
from wfa2formal.report.recipe import Invocation
from wfa2formal.results import ResultSet

_FORMATS = {".html": "page", ".md": "markdown", ".json": "record", ".xml": "junit"}


def format_of(path: FilePath) -> str:
    """The module that renders a report of this name."""
    ending = Path(path).suffix.lower()
    if ending not in _FORMATS:
        raise UsageError(
            f"Cannot tell the format of the report {path} from its ending. "
            "End its name in .html, .md, .json or .xml (JUnit)."
        )
    return _FORMATS[ending]


def write(results: ResultSet, path: FilePath, *, invocation: Invocation | None = None) -> None:
    """Write a report in the format of the path's ending. A failure leaves any old file whole."""
    text = import_module(f"{__package__}.{format_of(path)}").render(results, invocation)
    with replacing(path) as stream:
        stream.write(text.encode())
