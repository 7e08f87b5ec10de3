"""Coordinates for a network's states, in which near states will give like answers."""

from collections.abc import Iterator

import numpy as np

from wfa2formal.extraction.auto.observation_tree import ObservationTree
from wfa2formal.networks import Capability, Network, States

DIMENSIONS = 20  # few enough for nearest anchors to be found fast
MOST_LABELS = 32  # the commonest; the others add more cost than information
FLOOR = 1e-5  # probabilities below it all count as zero
LEAST_SUFFIXES, ANSWERS = 20, 80  # with few labels, more suffixes make up that many answers
RERUN_SUFFIXES = 12  # where they are run for every point
LONGEST_SUFFIX = 20  # a state seldom matters for longer
GLIMPSE = 6  # tokens; enough to bring out what a black box remembers
STEPS_PER_CALL = 1 << 11  # stays in the processor's cache
MIXED_FEATURES = 128  # each bends along a random direction
MOST_BENT_UNITS = 64  # beyond that, a feature for each unit and knot costs more than the network
KNOTS = (-1.0, 0.0, 1.0)  # in standard deviations
RIDGE = 1e-3  # of a feature's mean variance


class Futures:
    """Maps a state to the principal components of its log-probabilities after typical suffixes.

    Where the network shows a vector for each state, a regression on it, fitted on `probes` nodes,
    stands in for the suffixes. Any other network runs them each time. Each axis is divided by its
    spread to the power `flattening`.
    """

    def __init__(
        self, trie: ObservationTree, probes: int, flattening: float, rng: np.random.Generator
    ) -> None:
        network = self._network = trie.network
        longest = np.clip(0.8 * trie.supply.mean_prefixes, 4, LONGEST_SUFFIX)
        shares = np.linspace(0, 1, suffix_count(network)) ** 1.5
        lengths = np.ceil(longest * shares).astype(int)
        text = trie.supply.tails(lengths.sum(), 4).tokens[: lengths.sum()]
        self._suffixes, self._glimpse = np.split(text, np.cumsum(lengths)[:-1]), text[:GLIMPSE]
        visits = trie.visits[:probes]
        mean = trie.mean_scores(np.zeros(len(visits), np.int64), visits)[0]
        self._labels = np.argsort(-mean, kind="stable")[:MOST_LABELS]
        states = trie.states[1 + rng.permutation(len(trie) - 1)[:probes]]
        answers = described = self._answers(states)
        self._hinges, fit = None, np.eye(answers.shape[1], dtype=np.float32)
        if shows_vectors(network):
            vectors = self._vectors(states)
            self._hinges = _Hinges(vectors, rng)
            described = self._hinges(vectors)
            fit = _ridge_regression(described, answers)
        origin = described.mean(axis=0)
        fitted = (described - origin) @ fit
        axes = principal_axes(fitted, DIMENSIONS)
        spread = (fitted @ axes).std(axis=0)
        self._map = fit @ axes / (spread + 1e-3 * spread.max() + 1e-12) ** flattening
        self._origin = origin @ self._map

    def __call__(self, states: States) -> np.ndarray:
        parts = np.array_split(states, 1 + len(states) // STEPS_PER_CALL if self._hinges else 1)
        return np.concatenate([self._description(it) @ self._map for it in parts]) - self._origin

    def after(
        self, states: States, tokens: np.ndarray, cells: np.ndarray | None = None
    ) -> np.ndarray:
        """The points of `successors`."""
        return np.concatenate(list(map(self, successors(self._network, states, tokens, cells))))

    def _description(self, states: States) -> np.ndarray:
        return self._hinges(self._vectors(states)) if self._hinges else self._answers(states)

    def _vectors(self, states: States) -> np.ndarray:
        network = self._network
        if not network.cost.rereads:
            return network.hidden(states)
        # The head sees only part of what is remembered, and a few tokens later another part.
        later = network.advance(states, np.tile(self._glimpse, (len(states), 1)))
        return np.hstack([network.summary(it)[1] for it in (states, later)])

    def _answers(self, states: States) -> np.ndarray:
        network, columns = self._network, []
        for suffix in self._suffixes:
            tokens = np.tile(suffix, (len(states), 1))
            scores = network.read(network.advance(states, tokens) if len(suffix) else states).scores
            logs = np.log(scores[:, self._labels] + FLOOR)
            columns.append(logs - logs.mean(axis=1, keepdims=True))
        return np.hstack(columns)


class _Hinges:
    """A vector and some piecewise-linear functions of it, as gates saturate."""

    def __init__(self, vectors: np.ndarray, rng: np.random.Generator) -> None:
        width = vectors.shape[1]
        self._mean, self._spread = vectors.mean(axis=0), vectors.std(axis=0) + 1e-6
        units = np.eye(width)[:, rng.permutation(width)[:MOST_BENT_UNITS]]
        mixed = rng.normal(size=(width, MIXED_FEATURES)) / width**0.5
        self._directions = np.hstack([mixed, *[units] * len(KNOTS)]).astype(np.float32)
        knots = rng.normal(scale=0.5, size=MIXED_FEATURES), np.repeat(KNOTS, units.shape[1])
        self._knots = np.concatenate(knots, dtype=np.float32)

    def __call__(self, vectors: np.ndarray) -> np.ndarray:
        standard = (vectors - self._mean) / self._spread
        bent = standard @ self._directions
        return np.hstack([standard, np.maximum(bent, self._knots, out=bent)])


def shows_vectors(network: Network) -> bool:
    return network.offers(Capability.RESUME) or network.offers(Capability.SUMMARY)


def suffix_count(network: Network) -> int:
    if not shows_vectors(network):
        return RERUN_SUFFIXES
    return max(LEAST_SUFFIXES, ANSWERS // len(network.labels))


def successors(
    network: Network, states: States, tokens: np.ndarray, cells: np.ndarray | None = None
) -> Iterator[States]:
    """In batches, the state after each state and, within it, each token; or those at `cells`."""
    cells = np.arange(len(states) * len(tokens)) if cells is None else cells
    for first in range(0, len(cells), STEPS_PER_CALL):
        state, token = np.divmod(cells[first : first + STEPS_PER_CALL], len(tokens))
        yield network.advance(states[state], tokens[token])


def principal_axes(centred: np.ndarray, count: int) -> np.ndarray:
    """The directions of most variance, as columns."""
    return np.linalg.eigh(centred.T @ centred)[1][:, ::-1][:, :count].astype(np.float32)


def _ridge_regression(features: np.ndarray, answers: np.ndarray) -> np.ndarray:
    centred = features - features.mean(axis=0)
    gram = (centred.T @ centred).astype(np.float64)
    ridge = (RIDGE * gram.diagonal().mean() + 1e-12) * np.eye(len(gram))
    moments = centred.T @ (answers - answers.mean(axis=0))
    return np.linalg.solve(gram + ridge, moments).astype(np.float32)
