"""Three ways to tell which prefixes lead to a rare outcome. None can bias an estimate."""

from __future__ import annotations

from collections.abc import Iterator
from functools import lru_cache

import numpy as np
from scipy.sparse import csr_array

from wfa2formal.automata import Automaton
from wfa2formal.query import Follower, Formula
from wfa2formal.verification.frontier import Frontier
from wfa2formal.verification.search.robustness import Robustness
from wfa2formal.verification.statistics.landmarks import Landmarks
from wfa2formal.verification.statistics.sweep import normalised
from wfa2formal.verification.statistics.values import Values

# A model is taken at its word, and with a root that forgives its errors: powers and shares.
TRUST = ((1.0, 0.6), (0.5, 0.4))
SHARPNESS = 40  # how strongly the network's scores correct the belief about the state
DENSE_STATES, CLASSES_KEPT = 256, 256  # up to these, dense steps are faster and fit in 64 MB
FAINT = 1e-6  # a belief below this is dropped


class AutomatonSteering:
    """By the automaton's chance of an outcome, averaged over a belief about its state."""

    def __init__(self, automaton: Automaton, values: Values) -> None:
        self._automaton, self._values = automaton, values
        self._roots = np.sqrt(automaton.scores, dtype=np.float32)
        self._steps = lru_cache(CLASSES_KEPT)(self._steps_on)

    def start(self) -> np.ndarray:
        return np.eye(1, self._automaton.states, self._automaton.start, np.float32)

    def after(
        self, memory: np.ndarray, parents: np.ndarray, tokens: np.ndarray, longer: Frontier
    ) -> np.ndarray:
        beliefs, classes = memory[parents], self._automaton.token_class[tokens]
        for rows in _alike(classes):
            beliefs[rows] = beliefs[rows] @ self._steps(int(classes[rows[0]]))
        if not self._automaton.deterministic:
            # By Hellinger's distance between the network's scores and each state's.
            likeness = np.sqrt(longer.outputs.scores) @ self._roots.T
            likeness -= (self._roots**2).sum(axis=1) / 2
            likeness -= likeness.max(axis=1, keepdims=True)
            beliefs *= np.exp(SHARPNESS * np.maximum(likeness, -1))
        beliefs /= beliefs.sum(axis=1, keepdims=True)
        return beliefs * (beliefs >= FAINT)

    def _steps_on(self, token_class: int) -> np.ndarray | csr_array:
        automaton = self._automaton
        steps = automaton.rows[automaton.row_of[:, token_class]].astype(np.float32)
        return steps.toarray() if automaton.states <= DENSE_STATES else steps

    def merits(
        self, memory: np.ndarray, frontier: Frontier, places: np.ndarray, ahead: np.ndarray
    ) -> np.ndarray:
        states, prospects = np.arange(memory.shape[1]), np.empty(ahead.shape)
        for rows, place, monitor_state in _by_states(places, frontier.monitor):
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
        for rows, place, monitor_state in _by_states(places, frontier.monitor):
            prospects[rows] = self._values.after(place, monitor_state, states[rows])
        return _trusting(ahead, prospects)


class MarginSteering:
    """By the network's scores, for what the automaton has never seen.

    Prefixes are ranked by how near they are to meeting the formula. Each tenfold rarer tail of that
    ranking gets the same attention.
    """

    def __init__(self, formula: Formula, knowing: Follower) -> None:
        """`knowing` has met the letters that can occur, if it has the same conditions."""
        self._robustness = Robustness(formula)
        if knowing.conditions == self._robustness.follower.conditions:
            self._robustness.follower.learn(map(tuple, knowing.truths.tolist()))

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


def _alike(keys: np.ndarray) -> list[np.ndarray]:
    """The rows with each key."""
    order = np.argsort(keys, kind="stable")
    return np.split(order, 1 + np.flatnonzero(np.diff(keys[order])))


def _by_states(places: np.ndarray, monitors: np.ndarray) -> Iterator[tuple[np.ndarray, int, int]]:
    """The rows with each pair of a pattern state and a monitor state."""
    for rows in _alike(monitors * (places.max() + 1) + places):
        yield rows, places[rows[0]], monitors[rows[0]]


def _trusting(ahead: np.ndarray, prospects: np.ndarray) -> np.ndarray:
    return np.sum([share * normalised(ahead * prospects**it) for it, share in TRUST], axis=0)
