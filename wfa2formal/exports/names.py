"""Users' text as identifiers and in comments."""

import json
import re
import textwrap
import unicodedata
from collections.abc import Iterable, Sequence

_LONGEST_STEM = 40  # a query's name becomes a file's
_WIDTH, _MOST_LINES = 97, 12  # 100 columns with the slashes, and no pages of a user's text


def identifiers(prefix: str, names: Sequence[str]) -> list[str]:
    """A distinct identifier for each name. The prefix keeps them clear of every tool's keywords.

    >>> identifiers("t_", ["a-b", "a_b", "init", "café", "?", "<unk>", "日本"])
    ['t_a_b_2', 't_a_b', 't_init', 't_cafe', 't_question_mark', 't_unk', 't_6']
    """
    stems = [stem(name) or str(place) for place, name in enumerate(names)]
    found, taken, tries = [""] * len(names), set[str](), dict.fromkeys(stems, 1)
    for place in sorted(range(len(names)), key=lambda place: stems[place] != names[place]):
        choice = base = stems[place]
        while choice in taken:
            tries[base] += 1
            choice = f"{base}_{tries[base]}"
        taken.add(choice)
        found[place] = prefix + choice
    return found


def stem(name: str) -> str:
    """What ASCII letters, digits and underscores can say of a name; perhaps nothing."""
    if len(name) == 1 and name.isascii() and not name.isalnum():
        name = unicodedata.name(name, "").lower()
    plain = unicodedata.normalize("NFKD", name).encode("ascii", "ignore").decode()
    return "_".join(re.findall("[A-Za-z0-9_]+", plain))[:_LONGEST_STEM]


def quoted(name: str) -> str:
    """A name as a query would spell it, on one line."""
    return json.dumps(name, ensure_ascii=not name.isprintable())


def comment(paragraphs: Iterable[str]) -> str:
    """`//` lines that no text can break out of. An indented paragraph stays on one line."""
    lines: list[str] = []
    for paragraph in paragraphs:
        text = "".join(one if one.isprintable() else json.dumps(one)[1:-1] for one in paragraph)
        if not text or text.startswith(" "):
            lines.append(text)
        else:
            lines += textwrap.wrap(text, _WIDTH, max_lines=_MOST_LINES, break_on_hyphens=False)
    return "".join(f"// {line}".rstrip() + "\n" for line in lines)
