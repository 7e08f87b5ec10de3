"""The HTML report: one file with no script, which loads nothing."""

from __future__ import annotations

from functools import cache
from typing import Any

from jinja2 import Environment
from markupsafe import Markup, escape

from wfa2formal.automata import Automaton
from wfa2formal.exports.drawing import COLOURS, NO_COLOUR, label_colours
from wfa2formal.report import plots, wording
from wfa2formal.report.picture import picture
from wfa2formal.report.recipe import Invocation, recipe
from wfa2formal.report.spelling import visible, visible_lines
from wfa2formal.report.templating import environment
from wfa2formal.results import ResultSet


def render(results: ResultSet, invocation: Invocation | None) -> str:
    return _with_results("page", results, recipe=recipe(results, invocation))


def results_html(results: ResultSet) -> str:
    """Part of the page, for a notebook. Its styles touch nothing around it."""
    return _with_results("notebook_results", results)


def automaton_html(automaton: Automaton) -> str:
    more = {"results": (), "surrogate": "automaton"}
    return _fill("notebook_automaton", automaton, automaton.labels, **more)


def _with_results(name: str, results: ResultSet, **more: Any) -> str:
    more |= {"results": results, "surrogate": wording.surrogate(results)}
    return _fill(name, results.surrogate, results.labels, **more)


def _fill(name: str, automaton: Automaton | None, labels: tuple[str, ...], **more: Any) -> str:
    fills = label_colours(automaton) if automaton else [*COLOURS, *[NO_COLOUR] * len(labels)]
    template = _environment().get_template(f"{name}.html.jinja")
    return template.render(automaton=automaton, labels=labels, colours=fills, **more)


@cache
def _environment() -> Environment:
    made = environment(autoescape=True, escape=visible)
    made.globals.update(plots=plots, picture=picture)
    made.filters["lines"] = _lines
    return made


def _lines(text: str) -> Markup:
    return escape(visible_lines(text))
