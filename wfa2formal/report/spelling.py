"""Numbers that rounding does not falsify, and users' text with nothing hidden in it."""

import math
from collections.abc import Iterable, Sequence
from decimal import ROUND_CEILING, Context, Decimal

import numpy as np

from wfa2formal.automata.edges import shown

LONGEST_NAME = 60  # characters of a token or a label
_MOST_DIGITS = 12  # beyond these lies the noise of floating point
_NEARLY_ONE = 1e-7  # any nearer, and the nines are too many to count


def number(value: float, *, digits: int = 4, apart_from: Iterable[float] = ()) -> str:
    """A number, with more digits where fewer would put it on or across 1 or one of `apart_from`.

    >>> number(1 / 3), number(0.99996), number(0.0100004, apart_from=[0.01])
    ('0.3333', '0.99996', '0.0100004')
    >>> number(3.04e-16), number(1 - 4.7e-9)
    ('3.04e-16', '1 - 4.7e-09')
    """
    if math.isinf(value):
        return "infinite"
    marks = (1, *apart_from)
    if 10**-_MOST_DIGITS < 1 - value < _NEARLY_ONE:
        gaps = [float(1 - Decimal(str(mark))) for mark in marks[1:]]
        return f"1 - {number(1 - value, digits=digits, apart_from=gaps)}"
    for kept in range(digits, _MOST_DIGITS + 1):
        rounded = float(f"{value:.{kept}g}")
        if all((rounded - mark) * (value - mark) > 0 or value == mark for mark in marks):
            break
    return f"{rounded:,.{_MOST_DIGITS}g}"


def percent(share: float) -> str:
    """A share to one decimal. Only none is 0%, and only all is 100%."""
    if share <= 0 or share >= 1:
        return f"{share:.0%}"
    return "<0.1%" if share < 0.0005 else ">99.9%" if share >= 0.9995 else f"{share:.1%}"


def percent_at_most(share: float) -> str:
    """An upper bound, rounded up to two digits."""
    return f"{Context(prec=2, rounding=ROUND_CEILING).create_decimal(repr(float(share))):%}"


def counted(count: int, noun: str, plural: str | None = None) -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def visible(text: str) -> str:
    """Text on one line, with escapes for control, direction and other invisible characters."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def visible_lines(text: str) -> str:
    return "\n".join(map(visible, text.expandtabs(4).strip("\n").split("\n")))


def clipped(text: str, most: int) -> str:
    return text if len(text) <= most else f"{text[: most - 3]}..."


def name(text: str | list[float]) -> str:
    """A token, label or state, quoted where it would be misread; or a vector."""
    if isinstance(text, list):
        return clipped(_vector(text), LONGEST_NAME)
    return shown(clipped(text, LONGEST_NAME))


def _vector(values: list[float]) -> str:
    """With the fewest digits that give the same float32."""
    return f"[{', '.join(str(value).removesuffix('.0') for value in np.array(values, np.float32))}]"


def phrase(steps: Sequence[str | list[float]]) -> str:
    """A whole input, with nothing left out."""
    return (
        " ".join(shown(it) if isinstance(it, str) else _vector(it) for it in steps)
        or "(the empty input)"
    )
