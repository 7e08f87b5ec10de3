"""A finite controller, whose memory nodes are states that the network itself reached.

On an observation, a node answers as the network does from that state, and moves to the node
nearest to the network's next state. So transitions that no rollout took are asked, not guessed.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from wfa2formal.loops.policy import Policy
from wfa2formal.nearest import nearest
from wfa2formal.networks import Capability, Outputs, States

MOST_EXACT_NODES, MOST_EXACT_CALLS = 300, 20_000  # each call has a batch of one
MOST_POINTS = 20_000  # k-means gains little from more
LLOYD_ROUNDS = 6
_PROBE_LENGTHS = 1, 1, 1, 1, 2, 3


@dataclass(frozen=True, eq=False)
class Controller:
    """A Mealy machine that starts in node 0. An *entry* is a pair of a node and an observation."""

    policy: Policy
    successor: np.ndarray  # (entries,)
    outputs: Outputs  # (entries, ...)
    exact: bool = False  # it is the network, bit for bit

    @property
    def nodes(self) -> int:
        return len(self.successor) // len(self.policy.observations)

    def step(self, nodes: np.ndarray, places: np.ndarray) -> tuple[np.ndarray, Outputs]:
        """The next nodes, and the outputs."""
        entries = self.entries(nodes, places)
        return self.successor[entries], self.outputs.at(entries)

    def entries(self, nodes: np.ndarray, places: np.ndarray) -> np.ndarray:
        return nodes.astype(np.int64) * len(self.policy.observations) + self._column[places]

    @cached_property
    def _column(self) -> np.ndarray:
        return np.searchsorted(self.policy.observations, self.policy.token)


def exact_controller(policy: Policy, most_nodes: int) -> Controller | None:
    """The network's own states, if plain calls go through only a few."""
    network, tokens = policy.network, policy.observations
    most = min(most_nodes, MOST_EXACT_NODES, MOST_EXACT_CALLS // len(tokens))
    if not network.offers(Capability.WHOLE_STATE):
        return None
    states, successor = [network.start()], []
    numbers = {states[0].tobytes(): 0}
    for state in states:
        if len(states) > most:
            return None
        for token in tokens:
            after = network.advance(state, [token])
            successor.append(numbers.setdefault(after.tobytes(), len(numbers)))
            if len(numbers) > len(states):
                states.append(after)
    outputs = Outputs(*map(np.concatenate, zip(*map(network.read, states), strict=True)))
    return Controller(policy, np.array(successor), outputs.at(np.array(successor)), True)


def clustered_controller(
    policy: Policy, states: States, weights: np.ndarray, nodes: int, rng: np.random.Generator
) -> Controller:
    """With up to so many nodes: the start, and typical ones among the weighted states."""
    network, tokens = policy.network, policy.observations
    if len(states) > MOST_POINTS:
        drawn = rng.choice(len(states), MOST_POINTS, p=weights / weights.sum())
        kept, weights = np.unique(drawn, return_counts=True)
        states = states[kept]
    states, weights = np.concatenate([network.start(), states]), np.append(0.0, weights)
    probes = [rng.choice(tokens, (1, length)) for length in _PROBE_LENGTHS]

    def features(states: States) -> np.ndarray:
        if network.offers(Capability.RESUME):
            return network.hidden(states)
        futures = (network.advance(states, probe.repeat(len(states), 0)) for probe in probes)
        return np.hstack([network.read(it).scores for it in (states, *futures)])

    points = features(states)
    chosen = _typical(points, weights, nodes, rng)
    after = network.advance(states[chosen].repeat(len(tokens), 0), np.tile(tokens, len(chosen)))
    return Controller(policy, nearest(features(after), points[chosen]), network.read(after))


def _typical(
    points: np.ndarray, weights: np.ndarray, count: int, rng: np.random.Generator
) -> np.ndarray:
    """Point 0, and the points nearest to centres from k-means++ (Arthur and Vassilvitskii)."""
    chosen, distances = [0], np.square(points - points[0]).sum(axis=1, dtype=np.float64)
    while len(chosen) < count and (pull := weights * distances).any():
        chosen.append(int(rng.choice(len(points), p=pull / pull.sum())))
        apart = points - points[chosen[-1]]
        distances = np.minimum(distances, np.einsum("ij,ij->i", apart, apart))
    centres = points[chosen]
    for _ in range(LLOYD_ROUNDS):
        member = nearest(points, centres)
        mass = np.bincount(member, weights, len(centres))
        sums = np.column_stack([np.bincount(member, weights * it, len(centres)) for it in points.T])
        moved = np.flatnonzero(mass[1:]) + 1
        centres[moved] = sums[moved] / mass[moved, None]
    return np.union1d(0, nearest(centres, points))
