"""AALpy's Kearns-Vazirani learner on a network, tested on the sample and on random words."""

from collections.abc import Iterator
from functools import cache
from itertools import cycle, islice
from typing import Any

import numpy as np
from aalpy.base import SUL, Oracle
from aalpy.learning_algs import run_KV

import wfa2formal as w2f
from wfa2formal.sequences import Sequences

RANDOM_WORDS = 5000

Word = tuple[str, ...]


class NetworkUnderLearning(SUL):
    """One call of the network for each distinct word. KV reads only a word's last output."""

    def __init__(self, network: w2f.Network) -> None:
        super().__init__()
        self._network, self._word = network, []
        self.label = cache(self._label)

    def _label(self, word: Word) -> str:
        sequences = Sequences.of([[self._network.alphabet.ids[token] for token in word]])
        return self._network.labels[self._network.answers(sequences, every_prefix=False).top[0]]

    def query(self, word: Word) -> list[str]:
        return [self.label(tuple(word))]

    def pre(self) -> None:
        self._word = []

    def post(self) -> None:
        pass

    def step(self, letter: str | None) -> str:
        self._word += [] if letter is None else [letter]
        return self.label(tuple(self._word))


class SampleOracle(Oracle):
    """Goes round the sample, which is labelled in one batch, to the next wrong prefix."""

    def __init__(self, sul: SUL, network: w2f.Network, sample: Sequences) -> None:
        super().__init__(list(network.alphabet.tokens), sul)
        stepwise = network.task != "classifier"
        labels = iter(network.answers(sample, every_prefix=stepwise).top.tolist())
        cases = []
        for ids in sample:
            lengths = range(len(ids) + 1) if stepwise else [len(ids)]
            wanted = {length: network.labels[next(labels)] for length in lengths}
            cases.append((network.alphabet.decode(ids), wanted))
        self._cases: Iterator[tuple[list[str], dict[int, str]]] = cycle(cases)
        self._count = len(cases)

    def find_cex(self, hypothesis: Any) -> Word | None:
        for word, wanted in islice(self._cases, self._count):
            state = hypothesis.initial_state
            for length, token in enumerate(word, 1):
                state = state.transitions[token]
                if wanted.get(length, state.output) != state.output:
                    return tuple(word[:length])
        return None


def learn(network: w2f.Network, sample: Sequences, rounds: int) -> w2f.Automaton:
    """A Moore machine after that many rounds, each of which adds at least one state."""
    sul, rng = NetworkUnderLearning(network), np.random.default_rng(0)
    lengths = 1 + rng.integers(sample.lengths.mean(), size=RANDOM_WORDS)
    words = Sequences.from_lengths(rng.integers(len(network.alphabet), size=lengths.sum()), lengths)
    machine = run_KV(
        list(network.alphabet.tokens),
        sul,
        SampleOracle(sul, network, Sequences.chain(sample, words)),
        "moore",
        max_learning_rounds=rounds - 1,
        cache_and_non_det_check=False,
        print_level=0,
    )
    return w2f.from_aalpy(machine)
