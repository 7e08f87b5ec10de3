"""What the automaton suggests: its paths to a witness, and how far each state is from one."""

from __future__ import annotations

from functools import cached_property

import numpy as np

from wfa2formal.automata import Automaton
from wfa2formal.errors import LimitError
from wfa2formal.extraction.counting import first_in_groups, heaviest
from wfa2formal.markov import Compiler
from wfa2formal.query import Query
from wfa2formal.query.patterns import gathered
from wfa2formal.sequences import Sequences, ranges
from wfa2formal.verification.walking import cost_to

LOST = -1  # stands for any state that the product did not go on to

STEP_COST = 0.25  # beside -log(probability), so that short paths come first
COLDEST, HOTTEST = 0.02, 0.5  # how readily a candidate leaves the cheapest path
DETOURS = 12  # steps, after which it keeps to the cheapest
SHARPNESS = 4  # a token is drawn by this power of the probability that it gives the step
MOST_OPTIONS = 4_000_000  # edges, and then tokens, weighed for one batch of candidates


class Guide:
    """The product of automaton, pattern and monitor, as a graph with a cost to go."""

    def __init__(self, compiler: Compiler, query: Query) -> None:
        product = compiler.product(query.inputs, query.goals, chosen=True, extent="unsettled")
        self._product, self._kernel = product, product.kernel
        settled = product.monitor.settled[product.monitor_state, 0]
        holds = product.monitor.accepting[product.monitor_state, 0]
        self._goal = product.satisfied | (settled & holds)

        going = np.flatnonzero(~settled)
        moves = product.moves(going)
        move, targets, weights = product.steps(moves)
        sources = going[moves.owner[move]]
        keys = self._key(sources, moves.group[move], product.automaton_state[targets])
        order = np.argsort(keys, kind="stable")
        self._keys, self._targets = keys[order], targets[order]
        self._groups, self._costs = moves.group[move[order]], STEP_COST - np.log(weights[order])
        sources = sources[order]
        self._offsets = np.searchsorted(sources, np.arange(len(product) + 1))

        by_cost = np.argsort(self._costs, kind="stable")
        pairs = (sources * len(product) + self._targets)[by_cost]
        best = by_cost[np.unique(pairs, return_index=True)[1]]
        to_go = cost_to(self._goal, sources[best], self._targets[best], self._costs[best])
        self.to_go = np.append(to_go, np.inf)  # the last is for LOST

    @property
    def has_path(self) -> bool:
        return bool(np.isfinite(self.to_go[0]))

    def after(self, states: np.ndarray, tokens: np.ndarray) -> np.ndarray:
        """The states after one token each, if the automaton takes its likeliest step."""
        if not len(self._keys):
            return np.full(len(states), LOST)
        automaton = self._kernel.automaton
        rows = automaton.row_of[
            self._product.automaton_state[states], automaton.token_class[tokens]
        ]
        keys = self._key(states, self._kernel.group[tokens], self._likeliest[rows])
        edges = np.minimum(np.searchsorted(self._keys, keys), len(self._keys) - 1)
        return np.where(self._keys[edges] == keys, self._targets[edges], LOST)

    def candidates(self, count: int, rng: np.random.Generator) -> Sequences:
        """Up to `count` varied prefixes with a path to a witness. The pattern may need more."""
        depth = 1 + int(self._product.depth[self._goal].min())
        breadth = max(np.diff(self._offsets).max(), np.diff(self._kernel.draws.indptr).max(), 1)
        count = int(np.clip(MOST_OPTIONS // (depth * breadth), 1, count))
        heat = np.geomspace(COLDEST, HOTTEST, count)
        going, states = np.arange(count), np.zeros(count, np.int64)
        owners, tokens = [going[:0]], [going[:0]]
        while (alive := ~self._goal[states]).any():
            going, states = going[alive], states[alive]
            sizes = np.diff(self._offsets)[states]
            edges, walker = ranges(self._offsets[states], sizes), _owners(sizes)
            totals = self._costs[edges] + self.to_go[self._targets[edges]]
            if len(owners) <= depth + DETOURS:
                totals -= heat[going[walker]] * rng.gumbel(size=len(edges))
            edges = edges[first_in_groups(walker, totals)]
            owners.append(going)
            tokens.append(self._tokens(states, edges, rng))
            states = self._targets[edges]
        return gathered(owners, tokens, count)

    def _tokens(
        self, states: np.ndarray, edges: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        """For each edge, a token that is likely to take it."""
        kernel, state_of = self._kernel, self._product.automaton_state
        places = self._groups[edges] * kernel.automaton.states + state_of[states]
        sizes = np.diff(kernel.draws.indptr)[places]
        entries, walker = ranges(kernel.draws.indptr[places], sizes), _owners(sizes)
        weights = kernel.rows[kernel.draws.indices[entries], state_of[self._targets[edges]][walker]]
        usable = np.flatnonzero(weights)
        merit = SHARPNESS * np.log(weights[usable]) + rng.gumbel(size=len(usable))
        return kernel.draw_token[entries[usable[first_in_groups(walker[usable], -merit)]]]

    def _key(self, states: np.ndarray, groups: np.ndarray, arrivals: np.ndarray) -> np.ndarray:
        kernel = self._kernel
        return (states * len(kernel.examples) + groups) * kernel.automaton.states + arrivals

    @cached_property
    def _likeliest(self) -> np.ndarray:
        return heaviest(self._kernel.rows)


def guide_for(automaton: Automaton | None, query: Query) -> Guide | None:
    """None without an automaton, or if the product is too large."""
    try:
        return Guide(Compiler(automaton), query) if automaton else None
    except LimitError:
        return None


def _owners(sizes: np.ndarray) -> np.ndarray:
    return np.repeat(np.arange(len(sizes)), sizes)
