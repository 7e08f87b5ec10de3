"""Coordinates for a network's states, in which near states will give like answers."""

from collections.abc import Iterator

import numpy as np

from wfa2formal.extraction.auto.observation_tree import ObservationTree
from wfa2formal.networks import Capability, Network, States

DIMENSIONS = 12  # few enough for nearest anchors to be found fast
PROBES = 1500  # several for each hidden unit of the linear map
MOST_LABELS = 32  # the commonest; the others add more cost than information
FLOOR = 1e-5  # probabilities below it all count as zero
SUFFIXES = {False: 20, True: 12}  # by whether the network rereads, and so runs them for each point
LONGEST_SUFFIX = 20  # a state seldom matters for longer
STEPS_PER_CALL = 1 << 12  # stays in the processor's cache


class Futures:
    """Maps a state to the principal components of its log-probabilities after typical suffixes.

    A black box runs the suffixes each time. For any other network a linear map from the hidden
    state, fitted once, stands in for them.
    """

    def __init__(self, trie: ObservationTree, rng: np.random.Generator) -> None:
        network = self._network = trie.network
        self._has_hidden, count = network.offers(Capability.RESUME), SUFFIXES[network.cost.rereads]
        longest = np.clip(0.8 * trie.supply.mean_prefixes, 4, LONGEST_SUFFIX)
        lengths = np.ceil(longest * np.linspace(0, 1, count) ** 1.5).astype(int)
        text = trie.supply.tails(lengths.sum(), 4).tokens[: lengths.sum()]
        self._suffixes = np.split(text, np.cumsum(lengths)[:-1])
        mean = trie.mean_scores(np.zeros(len(trie), np.int64), trie.visits)[0]
        self._labels = np.argsort(-mean, kind="stable")[:MOST_LABELS]
        probes = trie.states[1 + rng.permutation(len(trie) - 1)[:PROBES]]
        answers = _centred(self._answers(probes))
        if not self._has_hidden:
            self._map = principal_axes(answers, DIMENSIONS)
        else:
            hidden = _centred(network.hidden(probes))
            gram = hidden.T @ hidden
            ridge = (1e-3 * gram.diagonal().mean() + 1e-12) * np.eye(len(gram))
            fit = np.linalg.solve(gram + ridge, hidden.T @ answers)
            self._map = (fit @ principal_axes(hidden @ fit, DIMENSIONS)).astype(np.float32)
        self._origin = self._description(probes[:256]).mean(axis=0) @ self._map

    def __call__(self, states: States) -> np.ndarray:
        return self._description(states) @ self._map - self._origin

    def after(self, states: States, tokens: np.ndarray) -> np.ndarray:
        """The points of `successors`."""
        return np.concatenate(list(map(self, successors(self._network, states, tokens))))

    def _description(self, states: States) -> np.ndarray:
        return self._network.hidden(states) if self._has_hidden else self._answers(states)

    def _answers(self, states: States) -> np.ndarray:
        network, columns = self._network, []
        for suffix in self._suffixes:
            tokens = np.tile(suffix, (len(states), 1))
            scores = network.read(network.advance(states, tokens) if len(suffix) else states).scores
            logs = np.log(scores[:, self._labels] + FLOOR)
            columns.append(logs - logs.mean(axis=1, keepdims=True))
        return np.hstack(columns)


def successors(network: Network, states: States, tokens: np.ndarray) -> Iterator[States]:
    """In batches, the state after each state and, within it, each token."""
    total = len(states) * len(tokens)
    for first in range(0, total, STEPS_PER_CALL):
        state, token = np.divmod(np.arange(first, min(first + STEPS_PER_CALL, total)), len(tokens))
        yield network.advance(states[state], tokens[token])


def principal_axes(centred: np.ndarray, count: int) -> np.ndarray:
    """The directions of most variance, as columns."""
    return np.linalg.eigh(centred.T @ centred)[1][:, ::-1][:, :count].astype(np.float32)


def _centred(values: np.ndarray) -> np.ndarray:
    return values - values.mean(axis=0, dtype=np.float64)
