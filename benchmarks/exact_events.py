"""Rare events of a small language model, with their exact chances from enumeration.

Nothing here uses monitors or automata: an event is a run of conditions on consecutive steps.
"""

from dataclasses import dataclass
from itertools import product

import numpy as np

from wfa2formal.sequences import Sequences

KINDS = ("word", "label", "score", "mixed")
RAREST, COMMONEST = 1e-16, 1e-4
TREE_LEAVES = 5_000_000
OFFSETS = 7  # places at which a word may start


@dataclass(frozen=True)
class Event:
    kind: str
    query: str
    chance: float


def in_a_row(conditions, within):
    text = conditions[-1]
    for condition in conditions[-2::-1]:
        text = f"{condition} and next ({text})"
    return f"eventually ({text}) within {within}"


class Tree:
    """The network's scores after every text of up to `depth` tokens, in the order of numerals."""

    def __init__(self, network):
        self.network, self.tokens = network, network.alphabet.tokens
        self.columns = [network.labels.index(token) for token in self.tokens]
        size = len(self.tokens)
        self.depth = int(np.log(TREE_LEAVES) / np.log(size))
        levels = [[] for _ in range(self.depth + 1)]

        def visit(states, depth):
            levels[depth].append(network.read(states).scores)
            for part in np.array_split(states, 1 + len(states) // 2048) * (depth < self.depth):
                tokens = np.tile(np.arange(size), len(part))
                visit(network.advance(part.repeat(size, axis=0), tokens), depth + 1)

        visit(network.start(), 0)
        self.scores = [np.concatenate(level) for level in levels]
        self.tops = [scores.argmax(axis=1).astype(np.int8) for scores in self.scores]
        self.masses = [np.ones(1)]
        for scores in self.scores[:-1]:
            self.masses.append((self.masses[-1][:, None] * scores[:, self.columns]).ravel())

    def chance(self, truths, generated):
        """That the conditions hold in a row somewhere. Each gives its truth at a depth."""
        size, total = len(self.tokens), 0.0
        done, matched = np.zeros(1, bool), [np.zeros(1, bool)] * len(truths)
        for depth in range(1, self.depth + 1):
            before = [True, *(it.repeat(size) for it in matched[:-1])]
            matched = [truth(depth) & it for truth, it in zip(truths, before, strict=True)]
            first = matched[-1] & ~(done := done.repeat(size))
            total += self.masses[depth][first].sum() if generated else first.mean()
            done |= first
        return float(total)

    def condition(self, kind, rng, tail):
        """A text, and its truth at a depth. A score's threshold cuts off that share of texts."""
        size, label = len(self.tokens), rng.integers(len(self.network.labels))
        if kind == "token":
            token = rng.integers(size)
            is_it = np.arange(size) == token
            return f'token("{self.tokens[token]}")', lambda at: np.tile(is_it, size ** (at - 1))
        name = self.network.labels[label]
        if kind == "label":
            return f'label("{name}")', lambda at: self.tops[at] == label
        high = rng.random() < 0.5
        cut = np.quantile(self.scores[-1][::7, label], 1 - tail if high else tail)
        cut = float(f"{cut:.4g}")
        text = f'score("{name}") {">=" if high else "<="} {cut}'
        compare = np.greater_equal if high else np.less_equal
        return text, lambda at: compare(self.scores[at][:, label], np.float64(cut))

    def event(self, kind, rng):
        if kind == "score":
            count = rng.integers(1, 4)
            tail = 10 ** rng.uniform(-5.5, -2.5) if count == 1 else 10 ** rng.uniform(-3, -1)
            parts = [self.condition("score", rng, tail) for _ in range(count)]
        else:
            kinds = ["label"] if kind == "label" else ["token", "token", "label", "score"]
            count = rng.integers(3, 9)
            parts = [self.condition(rng.choice(kinds), rng, 0.2) for _ in range(count)]
        texts, truths = zip(*parts, strict=True)
        generated = rng.random() < 0.75
        inputs = "generated" if generated else f"any{{{self.depth}}}"
        query = f"probability({in_a_row(texts, self.depth - count + 1)}) over {inputs}"
        return Event(kind, query, self.chance(truths, generated))

    def word(self, rng):
        """That a long word starts at one of the first few places of a generated text."""
        size, total = len(self.tokens), 0.0
        word = rng.integers(size, size=rng.integers(6, 22)).tolist()
        for offset in range(OFFSETS):
            texts = ([*head, *word] for head in product(range(size), repeat=offset))
            firsts = [it for it in texts if bytes(it).find(bytes(word)) == offset]
            batch = Sequences.of(firsts)
            scores = self.network.answers(batch, every_prefix=True).scores.astype(np.float64)
            steps = scores[batch.steps - 1, np.array(self.columns)[batch.tokens]]
            total += steps.reshape(len(batch), offset + len(word)).prod(axis=1).sum()
        conditions = [f'token("{self.tokens[token]}")' for token in word]
        return Event("word", f"probability({in_a_row(conditions, OFFSETS)}) over generated", total)


def events(network, count, seed, kinds=KINDS):
    """Equally many of each kind."""
    tree, rng = Tree(network), np.random.default_rng(seed)
    found = {}
    while len(found) < count:
        kind = kinds[len(found) % len(kinds)]
        event = tree.word(rng) if kind == "word" else tree.event(kind, rng)
        if RAREST <= event.chance <= COMMONEST:
            found[event.query] = event
    return list(found.values())
