"""Runs in progress, with the network run once for each distinct history of observations."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from wfa2formal.loops.policy import Policy
from wfa2formal.networks import Outputs
from wfa2formal.sequences import Sequences


class Trail:
    """Items level by level, each with a value and a parent on the level before."""

    def __init__(self) -> None:
        self._levels: list[tuple[np.ndarray, np.ndarray]] = []

    def add(self, parents: np.ndarray, values: np.ndarray) -> None:
        self._levels.append((parents.astype(np.int32), values.astype(np.int32)))

    def back_from(self, items: np.ndarray) -> np.ndarray:
        """(items, levels, ...) the values on the way to some items of the last level."""
        found = []
        for parents, values in reversed(self._levels):
            found.append(values[items])
            items = parents[items]
        return np.stack(found[::-1], axis=1)


class Histories:
    def __init__(self, policy: Policy) -> None:
        self.policy, self.network, self._trail = policy, policy.network, Trail()
        self.states = self.network.start()

    def extend(self, histories: np.ndarray, places: np.ndarray) -> tuple[np.ndarray, Outputs]:
        """Each run's history after its observation, and the outputs of those histories."""
        width, tokens = len(self.network.alphabet), self.policy.token[places]
        keys, after = np.unique(histories.astype(np.int64) * width + tokens, return_inverse=True)
        parents, read = np.divmod(keys, width)
        self._trail.add(parents, read)
        self.states = self.network.advance(self.states[parents], read)
        return after, self.network.read(self.states)

    def spelt(self, histories: np.ndarray) -> Sequences:
        return Sequences.from_matrix(self._trail.back_from(histories))


class Route(NamedTuple):
    """One run."""

    places: np.ndarray  # (steps + 1,)
    actions: np.ndarray  # (steps,)

    @classmethod
    def of(cls, trail: Trail, item: int) -> Route:
        """From a trail whose values are pairs of an action and the place that it led to."""
        actions, places = trail.back_from(np.array([item]))[0].T
        return cls(places, actions[1:])


@dataclass(eq=False)
class Endings:
    """Where runs were when their outcome became certain, and the first run with each outcome."""

    weights: np.ndarray  # (outcomes, places)
    routes: dict[int, Route]

    @classmethod
    def empty(cls, outcomes: int, places: int) -> Endings:
        return cls(np.zeros((outcomes, places)), {})

    def add(
        self, outcomes: np.ndarray, places: np.ndarray, weights: np.ndarray, trail: Trail
    ) -> None:
        """Count the items of the trail's last level, except those with no outcome yet."""
        done = outcomes < len(self.weights)
        np.add.at(self.weights, (outcomes[done], places[done]), weights[done])
        for outcome in {*np.unique(outcomes[done]).tolist()} - self.routes.keys():
            likeliest = np.where(outcomes == outcome, weights, -1).argmax()
            self.routes[outcome] = Route.of(trail, int(likeliest))
