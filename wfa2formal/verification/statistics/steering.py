"""Three ways to tell which prefixes lead to a rare outcome. None can bias an estimate."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
from scipy.sparse import csr_array

from wfa2formal.automata import Automaton
from wfa2formal.query import Formula
from wfa2formal.verification.frontier import Frontier
from wfa2formal.verification.search.robustness import Robustness
from wfa2formal.verification.statistics.landmarks import Landmarks
from wfa2formal.verification.statistics.sweep import normalised
from wfa2formal.verification.statistics.values import Values

# A model is taken at its word, and with a root that forgives its errors: powers and shares.
TRUST = ((1.0, 0.6), (0.5, 0.4))
SHARPNESS = 40  # how strongly the network's scores correct the belief about the state
FAINT = 1e-6  # a belief below this is dropped


class AutomatonSteering:
    """By the automaton's chance of an outcome, averaged over a belief about its state."""

    def __init__(self, automaton: Automaton, values: Values) -> None:
        self._automaton, self._values = automaton, values
        self._roots = np.sqrt(self._automaton.scores)

    def start(self) -> np.ndarray:
        return np.eye(1, self._automaton.states, self._automaton.start)

    def after(
        self, memory: np.ndarray, parents: np.ndarray, tokens: np.ndarray, longer: Frontier
    ) -> np.ndarray:
        automaton = self._automaton
        before = csr_array(np.where(memory >= FAINT, memory, 0))[parents]
        classes = np.repeat(automaton.token_class[tokens], np.diff(before.indptr))
        parts = before.data, automaton.row_of[before.indices, classes], before.indptr
        taken = csr_array(parts, (len(tokens), automaton.rows.shape[0]))
        beliefs = (taken @ automaton.rows).toarray()
        if not automaton.deterministic:
            gaps = (self._roots**2).sum(axis=1) / 2 - np.sqrt(longer.outputs.scores) @ self._roots.T
            beliefs *= np.exp(np.maximum(SHARPNESS * (gaps.min(axis=1)[:, None] - gaps), -50))
        return beliefs / beliefs.sum(axis=1, keepdims=True)

    def merits(
        self, memory: np.ndarray, frontier: Frontier, places: np.ndarray, ahead: np.ndarray
    ) -> np.ndarray:
        states, prospects = np.arange(memory.shape[1]), np.empty(ahead.shape)
        for rows, place, monitor_state in _alike(places, frontier.monitor):
            chances = memory[rows] @ self._values.after(place, monitor_state, states)
            prospects[rows] = chances[:, self._values.model.kind]
        return _trusting(ahead, prospects)


class LandmarkSteering:
    """By the chance of an outcome from the nearest landmark."""

    def __init__(self, landmarks: Landmarks, values: Values) -> None:
        self._landmarks, self._values = landmarks, values

    def start(self) -> None:
        return None

    def after(
        self, memory: None, parents: np.ndarray, tokens: np.ndarray, longer: Frontier
    ) -> None:
        return None

    def merits(
        self, memory: None, frontier: Frontier, places: np.ndarray, ahead: np.ndarray
    ) -> np.ndarray:
        states, prospects = self._landmarks.nearest(frontier.states), np.empty(ahead.shape)
        for rows, place, monitor_state in _alike(places, frontier.monitor):
            prospects[rows] = self._values.after(place, monitor_state, states[rows])
        return _trusting(ahead, prospects)


class MarginSteering:
    """By the network's scores, for what the automaton has never seen.

    Prefixes are ranked by how near they are to meeting the formula. Each tenfold rarer tail of that
    ranking gets the same attention.
    """

    def __init__(self, formula: Formula) -> None:
        self._robustness = Robustness(formula)

    def start(self) -> tuple[np.ndarray, np.ndarray]:
        """Each prefix's state in the formula's own monitor, and its reluctance."""
        return np.zeros(1, np.int64), np.zeros(1)

    def after(
        self,
        memory: tuple[np.ndarray, np.ndarray],
        parents: np.ndarray,
        tokens: np.ndarray,
        longer: Frontier,
    ) -> tuple[np.ndarray, np.ndarray]:
        assert longer.steps is not None
        letters = self._robustness.follower.letters(longer.steps)
        states = self._robustness.follower.monitor.successor[memory[0][parents], letters]
        return states, self._robustness.reluctance(states, longer.steps)

    def merits(
        self,
        memory: tuple[np.ndarray, np.ndarray],
        frontier: Frontier,
        places: np.ndarray,
        ahead: np.ndarray,
    ) -> np.ndarray:
        states, reluctance = memory
        weights, order = ahead.sum(axis=1), np.lexsort((reluctance, self._robustness.hops[states]))
        tails = np.empty(len(order))
        tails[order] = np.cumsum(weights[order])
        return normalised(ahead / np.where(weights > 0, tails, 1)[:, None])


def _alike(places: np.ndarray, monitors: np.ndarray) -> Iterator[tuple[np.ndarray, int, int]]:
    """The rows with each pair of a pattern state and a monitor state."""
    keys = monitors * (places.max() + 1) + places
    order = np.argsort(keys, kind="stable")
    for rows in np.split(order, 1 + np.flatnonzero(np.diff(keys[order]))):
        yield rows, places[rows[0]], monitors[rows[0]]


def _trusting(ahead: np.ndarray, prospects: np.ndarray) -> np.ndarray:
    return np.sum([share * normalised(ahead * prospects**it) for it, share in TRUST], axis=0)
