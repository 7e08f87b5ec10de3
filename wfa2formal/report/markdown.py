"""The Markdown report, in GitHub's dialect: the facts of the page without its pictures."""

from __future__ import annotations

import re

from markupsafe import Markup

from wfa2formal.report import wording
from wfa2formal.report.recipe import Invocation, recipe
from wfa2formal.report.spelling import visible, visible_lines
from wfa2formal.report.templating import environment
from wfa2formal.results import ResultSet

_ENTITIES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;"})
# Inline markup; what makes a link, an emoji or a formula of bare text; and what opens a block.
_MARKUP = re.compile(r"[\\`*\[\]|~$#@]|(?<![^\W_])_|_(?![^\W_])|:(?=\S)|(?<=www)\.|^[-+](?= )")


def render(results: ResultSet, invocation: Invocation | None) -> str:
    templates = environment(autoescape=False, escape=_text)
    templates.filters.update(code=_code, fenced=_fenced)
    return templates.get_template("report.md.jinja").render(
        results=results,
        automaton=results.surrogate,
        surrogate=wording.surrogate(results),
        recipe=recipe(results, invocation),
    )


def _text(text: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", visible(text)).translate(_ENTITIES)


def _code(text: str) -> Markup:
    """Inline code. Backticks will not do where a table, a backtick or a tag could cut it short."""
    if re.search(r"[`|]|<(?!=)", text):
        return Markup(f"<code>{_text(text)}</code>")
    return Markup(f"`{visible(text)}`")


def _fenced(text: str) -> Markup:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return Markup(f"{fence}text\n{visible_lines(text)}\n{fence}")
