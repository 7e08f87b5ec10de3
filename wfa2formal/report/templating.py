"""Filling the templates. Whatever they print is escaped, unless it is `Markup`."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from wfa2formal.query import describe
from wfa2formal.report import (
    answers,
    comparison,
    loop,
    notes,
    rows,
    spelling,
    states,
    trust,
    vectors,
    witness,
    wording,
)


def environment(*, autoescape: bool, escape: Callable[[str], str]) -> Environment:
    def finalize(value: Any) -> Any:
        return escape(value) if isinstance(value, str) and not isinstance(value, Markup) else value

    made = Environment(
        loader=PackageLoader("wfa2formal.report"),
        autoescape=autoescape,
        finalize=finalize,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    made.globals.update(
        answers=answers,
        comparison=comparison,
        loops=loop,
        notes=notes,
        rows=rows,
        describe=describe,
        states=states,
        trace=witness.trace,
        trust=trust,
        vectors=vectors,
        wording=wording,
    )
    made.filters.update(
        clipped=spelling.clipped,
        counted=spelling.counted,
        name=spelling.name,
        number=spelling.number,
        percent=spelling.percent,
        phrase=spelling.phrase,
        thousands="{:,}".format,
    )
    return made
