"""Insertions, deletions, substitutions and transpositions of letters within words."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from string import ascii_lowercase

import numpy as np

from wfa2formal.alphabet import Alphabet, Text
from wfa2formal.errors import QueryError
from wfa2formal.query.edits.kinds import Edits, Texts, Verbatim
from wfa2formal.query.edits.lattice import Arcs, Lattice, layered, replacements
from wfa2formal.sequences import Sequences

MOST_SPELLINGS = 300_000  # of one text; tokenizing more takes longer than a search
_DISTANCES_AT_ONCE = 1 << 24  # bytes


def typos(alphabet: Alphabet, most: int) -> Edits:
    return WordTypos(most) if alphabet.tokenizer.kind == "words" else Respellings(most)


@dataclass(frozen=True, eq=False)
class WordTypos(Edits):
    """Where a word is a token, a typo makes it a nearby word, an unknown one, or nothing."""

    _nearby: dict[str, list[np.ndarray]] = field(default_factory=dict)  # by number of edits

    def lattice(self, texts: Texts) -> Lattice:
        (words, word), sequences = texts.words, texts.sequences
        self._look_up([one for one in words if one not in self._nearby], texts.alphabet)
        steps, letters = sequences.steps, np.array(list(map(len, words)), np.int64)[word]
        erased = Arcs.of(steps - 1, steps, letters).at((letters > 0) & (letters <= self.most))
        changes, pool = [erased], np.zeros(0, np.int32)
        for edits in range(1, self.most + 1):
            options = Sequences.of(self._nearby[one][edits - 1] for one in words)
            changes.append(replacements(sequences, word, options, edits).shifted(0, 0, len(pool)))
            pool = np.append(pool, options.tokens)
        return layered(sequences, self.most, Arcs.chain(changes), pool)

    def _look_up(self, words: list[str], alphabet: Alphabet) -> None:
        from rapidfuzz import distance, process

        tokens, size = alphabet.tokens, 1 + _DISTANCES_AT_ONCE // len(alphabet)
        # This distance is quick, and at most half as large again as Damerau's.
        reach, quick = self.most * 3 // 2, distance.OSA.distance
        for first in range(0, len(words), size):
            part = words[first : first + size]
            table = process.cdist(part, tokens, scorer=quick, score_cutoff=reach, dtype=np.uint8)
            for one, row in zip(part, table, strict=True):
                near = np.flatnonzero(row <= reach)
                gaps = np.array(
                    [distance.DamerauLevenshtein.distance(one, tokens[it]) for it in near.tolist()]
                )
                self._nearby[one] = [near[gaps == edits] for edits in range(1, self.most + 1)]
                if (
                    self.most
                    and alphabet.unknown not in (None, one)
                    and alphabet.find(one) is not None
                ):
                    unknown = alphabet.ids[str(alphabet.unknown)]
                    self._nearby[one][0] = np.union1d(self._nearby[one][0], unknown)


class Respellings(Edits):
    """Any other tokenizer may split a misspelt text in any way, so it is given each in full."""

    def weight(self, lengths: np.ndarray) -> np.ndarray:
        return lengths * np.minimum((100.0 * lengths) ** self.most, MOST_SPELLINGS)

    def lattice(self, texts: Texts) -> Lattice:
        rows, plain = texts.sequences, Verbatim(0).lattice(texts)
        found, whole = zip(
            *(self._variants(texts.alphabet, row) for row in texts.written), strict=True
        )
        listed = [
            (row, ids, edits) for row, each in enumerate(found) for ids, edits in each.items()
        ]
        owners, edits = np.array([(row, edits) for row, _, edits in listed]).T
        # A variant leaves its text after the tokens that they share, and does not come back.
        shared = [_shared(tokens, rows[row].tolist()) for row, tokens, _ in listed]
        tails = Sequences.of(one[1][at:] for one, at in zip(listed, shared, strict=True))
        states, tokens = plain.states + tails.steps, len(plain.pool) + np.arange(len(tails.tokens))
        arcs = [
            plain.arcs,
            Arcs.of(plain.entry[owners] + shared, plain.states + tails.empty_prefixes, edits).at(
                edits > 0
            ),
            Arcs.of(states - 1, states, 0, tokens, 1),
            Arcs.of(plain.states + tails.whole_prefixes, plain.exit[owners]),
        ]
        return replace(
            plain,
            states=plain.states + tails.prefix_count,
            arcs=Arcs.chain(arcs),
            pool=np.append(plain.pool, tails.tokens),
            sizes=np.bincount(owners).astype(float),
            whole=np.array(whole),
        )

    def _variants(self, alphabet: Alphabet, row: object) -> tuple[dict[tuple[int, ...], int], bool]:
        """The fewest edits that give each input, and whether those are all."""
        text = _text(alphabet, row)
        known = alphabet.tokens if alphabet.tokenizer.kind == "characters" else ()
        letters = sorted(
            {it for it in (*ascii_lowercase, *text, *known) if len(it) == 1 and it.isalpha()}
        )
        variants, seen, latest = {alphabet.read(text) or (): 0}, {text}, {text}
        for edits in range(1, self.most + 1):
            if 2 * len(latest) * len(text) * len(letters) > MOST_SPELLINGS:
                return variants, False
            latest = {new for old in latest for new in _misspelt(old, letters)} - seen
            seen |= latest
            for ids in map(alphabet.read, sorted(latest)):
                if ids is not None:
                    variants.setdefault(ids, edits)
        return variants, True


def _text(alphabet: Alphabet, row: object) -> str:
    if isinstance(row, Text | str):
        return row if isinstance(row, str) else row.text
    if alphabet.tokenizer.kind == "characters":
        return "".join(alphabet.words(row))
    raise QueryError("`typos` needs the rows as raw text for this tokenizer, and they are tokens.")


def _misspelt(text: str, letters: list[str]) -> Iterator[str]:
    for word in re.finditer(r"\S+", text):
        for at in range(word.start(), word.end() + 1):
            yield from (text[:at] + letter + text[at:] for letter in letters)
            if at < word.end():
                yield from (text[:at] + letter + text[at + 1 :] for letter in ("", *letters))
            if at + 1 < word.end():
                yield text[:at] + text[at + 1] + text[at] + text[at + 2 :]


def _shared(variant: tuple[int, ...], own: list[int]) -> int:
    pairs = enumerate(zip(variant, own, strict=False))
    return next((at for at, (one, other) in pairs if one != other), min(len(variant), len(own)))
