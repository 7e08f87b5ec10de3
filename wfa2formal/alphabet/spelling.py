"""Tokens that are unknown only through letter case, attached punctuation or curly quotes."""

from collections import Counter
from collections.abc import Callable, Sequence
from itertools import product, takewhile
from unicodedata import category, normalize

_STRAIGHT = str.maketrans("\u2018\u2019\u201a\u02bc\u201c\u201d\u201e", "''''\"\"\"")
_MOST_MARKS = 8  # at each end of a word; every way to cut them off is tried
_REMEMBERED = 1 << 16  # tokens: the common ones, without growing with the sample
# Clean text has a few such tokens by chance. One capital in a long paragraph is still more.
_REAL_SHARE = 0.005


class Speller:
    """Maps tokens as people type them onto a vocabulary."""

    def __init__(self, tokens: Sequence[str], find: Callable[[str], int | None]) -> None:
        self._tokens, self._find = tokens, find
        # Of several spellings, the one in lower case wins, and then the earliest.
        ranked = sorted(tokens, key=lambda token: token != token.lower())
        self._folded = {_fold(token): token for token in reversed(ranked)}
        self._memory: dict[str, tuple[str, ...]] = {}

    def respelled(self, token: str) -> tuple[str, ...]:
        if token not in self._memory:
            if len(self._memory) == _REMEMBERED:
                self._memory.clear()
            self._memory[token] = self._respelled(token)
        return self._memory[token]

    def _respelled(self, token: str) -> tuple[str, ...]:
        """The word in a token, and those marks around it that are tokens themselves."""
        lead, trail = _marks(token[:-1]), _marks(token[:0:-1])
        for left, right in sorted(product(range(lead + 1), range(trail + 1)), key=sum):
            if word := self._known(token[left : len(token) - right]):
                break
        else:
            if lead + trail >= len(token):
                return (token,)
            word = token[left : len(token) - right]
        before, after = token[:left], token[len(token) - right :]
        return (*self._punctuation(before), word, *self._punctuation(after))

    def mends(self, token: str) -> bool:
        return all(self._find(part) is not None for part in self.respelled(token))

    def _known(self, token: str) -> str | None:
        for form in token, token.translate(_STRAIGHT):
            if (number := self._find(form)) is not None:
                return self._tokens[number]
        return self._folded.get(_fold(token))

    def _punctuation(self, marks: str) -> list[str]:
        whole = self._known(marks) if marks else None
        return [whole] if whole else list(filter(None, map(self._known, marks)))


class Misspellings:
    """A count of the unknown tokens in a sample that `normalise` would make known."""

    def __init__(self) -> None:
        self.count = 0
        self._causes, self._examples = Counter[str](), dict[str, str]()

    def add(self, token: str, parts: tuple[str, ...], count: int) -> None:
        self.count += count
        mended = "".join(parts)
        causes = {
            "letter case": [*filter(str.isalpha, token)] != [*filter(str.isalpha, mended)],
            "attached punctuation": len(parts) > 1 or len(_fold(token)) > len(_fold(mended)),
            "curly quotes": any(text != text.translate(_STRAIGHT) for text in (token, mended)),
        }
        for cause in filter(causes.get, causes):
            if cause not in self._causes or len(self._examples) < 3:
                self._examples[token[:40]] = " ".join(parts)[:40]
            self._causes[cause] += count

    def matter(self, tokens: int) -> bool:
        return self.count > _REAL_SHARE * tokens

    @property
    def remedy(self) -> str:
        causes = " or ".join(cause for cause, _ in self._causes.most_common())
        examples = ", ".join(f"{typed!r} for {known!r}" for typed, known in self._examples.items())
        return (
            f"only through {causes}, such as {examples}. Set `normalise = true` in the card to "
            "read them as the vocabulary spells them, or `normalise = false` to leave them unknown."
        )


def _fold(token: str) -> str:
    return normalize("NFC", token.translate(_STRAIGHT).casefold())


def _marks(text: str) -> int:
    """How many punctuation marks a text starts with."""
    return len([*takewhile(lambda mark: category(mark)[0] == "P", text[:_MOST_MARKS])])
