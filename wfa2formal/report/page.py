"""The HTML report: one file with no script, which loads nothing."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cache, partial
from typing import Any

from jinja2 import Environment
from markupsafe import Markup, escape

from wfa2formal.automata import Automaton
from wfa2formal.checking import Result, Results
from wfa2formal.exports.drawing import label_colours
from wfa2formal.report import plots
from wfa2formal.report.picture import picture
from wfa2formal.report.recipe import Invocation, recipe
from wfa2formal.report.spelling import visible, visible_lines
from wfa2formal.report.templating import environment


def render(results: Results, invocation: Invocation | None) -> str:
    how = recipe(results, invocation)
    return fill("page.html.jinja", results.automaton, results, recipe=how)


def fill(template: str, automaton: Automaton, results: Iterable[Result], **more: Any) -> str:
    return (
        _environment()
        .get_template(template)
        .render(
            automaton=automaton,
            results=results,
            colours=label_colours(automaton),
            draw=partial(picture, automaton, results),
            **more,
        )
    )


@cache
def _environment() -> Environment:
    made = environment(autoescape=True, escape=visible)
    made.globals["plots"] = plots
    made.filters["lines"] = _lines
    return made


def _lines(text: str) -> Markup:
    return escape(visible_lines(text))
