"""What reading one token does to an automaton, for each way of coming by tokens."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array, eye_array

from wfa2formal.automata import Automaton, Nodes
from wfa2formal.errors import QueryError
from wfa2formal.query import GeneratedInputs, ObservedInputs, Steps
from wfa2formal.query.sources import STOP, next_tokens


@dataclass(frozen=True, eq=False)
class Kernel:
    """In node q, the tokens of group g use the rows in `draws[g * nodes + q]`.

    Nodes are the automaton's states, or those of its observed chain.
    Weights are counts or scores, not yet divided by their sum, so that they stay exact.
    """

    automaton: Automaton
    nodes: Nodes
    chosen: bool  # someone picks the token; otherwise it is drawn by weight
    group: np.ndarray  # (tokens,)
    draws: csr_array  # (groups * nodes, rows) the total weight of the tokens that use each row
    draw_token: np.ndarray  # for each entry of `draws`, the commonest of those tokens
    rows: csr_array  # (rows, nodes)
    ends: np.ndarray  # (nodes,) the weight of ending the input there

    @property
    def arrivals(self) -> Steps:
        """(groups, nodes) what conditions see on reading a token and arriving in a node."""
        return Steps.of(self.automaton, self.nodes, self.examples)

    @cached_property
    def examples(self) -> np.ndarray:
        """A token from each group."""
        return np.unique(self.group, return_index=True)[1]

    @cached_property
    def branch_counts(self) -> np.ndarray:
        """(groups * nodes,) how many targets the drawn rows have together."""
        totals = np.cumsum(np.diff(self.rows.indptr)[self.draws.indices], dtype=np.int64)
        return np.diff(np.append(0, totals)[self.draws.indptr])

    @cached_property
    def steps(self) -> csr_array:
        """(groups * nodes, nodes) the total weight of each target or, if chosen, its best."""
        if not self.chosen:
            return self.draws @ self.rows
        # By column, the branches of one group and state lie side by side.
        branches = self.rows[self.draws.indices].tocsc()
        places = np.arange(self.draws.shape[0], dtype=branches.indices.dtype)
        owner = np.repeat(places, np.diff(self.draws.indptr))[branches.indices]
        fresh = np.ones(len(owner) + 1, bool)
        fresh[1:-1] = owner[1:] != owner[:-1]
        fresh[branches.indptr] = True
        starts = np.flatnonzero(fresh[:-1])
        target = np.searchsorted(branches.indptr, starts, side="right") - 1
        best = np.maximum.reduceat(branches.data, starts)
        return csr_array((best, (owner[starts], target)), (len(places), self.automaton.states))

    def likeliest_token(self, group: int, source: int, target: int) -> int:
        """The commonest of the group's tokens that give a step its highest probability."""
        place = group * self.automaton.states + source
        entries = slice(*self.draws.indptr[place : place + 2])
        weights = self.rows[self.draws.indices[entries]][:, [target]].toarray().ravel()
        tokens = self.draw_token[entries][weights == weights.max()]
        return int(tokens[_preference(self.automaton, tokens)[0]])


def free_kernel(
    automaton: Automaton, group: np.ndarray, used: np.ndarray, *, chosen: bool
) -> Kernel:
    """Every token weighs 1. Only the groups that are `used` get rows."""
    tokens = np.flatnonzero(used[group])
    draws = _draws(automaton, group, tokens, None)
    nodes, ends = automaton.nodes(observed=False), np.ones(automaton.states)
    return Kernel(automaton, nodes, chosen, group, *draws, automaton.rows, ends)


def observed_kernel(automaton: Automaton, group: np.ndarray) -> Kernel:
    """Tokens, targets and ends weigh as often as the sample showed them."""
    observed, nodes = automaton.observed, automaton.nodes(observed=True)
    states = len(nodes.state)
    if observed is None:
        raise QueryError(
            "This automaton was not made from a sample, so it has no `observed` inputs. "
            "Name the inputs, as in `over any{1,5}`."
        )
    places = group[observed.token] * states + observed.source
    shape = ((group.max() + 1) * states, states)
    draws = csr_array((observed.count.astype(np.float64), (places, observed.target)), shape)
    rows, ends = eye_array(states, format="csr"), observed.ends.astype(np.float64)
    return Kernel(automaton, nodes, False, group, draws, np.zeros(0, np.int64), rows, ends)


def generated_kernel(automaton: Automaton, group: np.ndarray) -> Kernel:
    """Tokens and the end weigh as the state's scores for them."""
    alphabet, token_of = automaton.alphabet, next_tokens(automaton)
    weights = np.zeros((automaton.states, len(alphabet)))
    weights[:, token_of[token_of >= 0]] = automaton.scores[:, token_of >= 0]
    ends = automaton.scores[:, token_of == STOP].sum(axis=1, dtype=np.float64)
    silent = ~(weights.sum(axis=1) + ends > 0)
    if silent.any():
        raise QueryError(
            f"`generated` has nothing to draw in state {automaton.state_name(int(silent.argmax()))}"
            ": no token has a score there. Use `observed` or a pattern."
        )
    draws = _draws(automaton, group, np.arange(len(alphabet)), weights)
    nodes = automaton.nodes(observed=False)
    return Kernel(automaton, nodes, False, group, *draws, automaton.rows, ends)


DRAWN_KERNELS = {ObservedInputs: observed_kernel, GeneratedInputs: generated_kernel}


def _preference(automaton: Automaton, tokens: np.ndarray) -> np.ndarray:
    """The order in which tokens serve as examples: common ones first, `unknown` last."""
    unknown = tokens == automaton.alphabet.ids.get(automaton.alphabet.unknown or "", -1)
    return np.lexsort((tokens, -automaton.token_counts[tokens], unknown))


def _draws(
    automaton: Automaton, group: np.ndarray, tokens: np.ndarray, weights: np.ndarray | None
) -> tuple[csr_array, np.ndarray]:
    """`draws` and `draw_token` for some tokens, whose weights are (states, all tokens) or all 1."""
    states, groups = automaton.states, int(group.max()) + 1
    tokens, sizes = tokens[_preference(automaton, tokens)], np.ones(len(tokens))
    if weights is None:  # within a group, one token can stand for its class
        cells = group[tokens] * automaton.classes + automaton.token_class[tokens]
        _, first, counts = np.unique(cells, return_index=True, return_counts=True)
        order = np.argsort(first)
        tokens, sizes = tokens[first[order]], counts[order].astype(np.float64)
    lengths = np.zeros((groups, states), np.int64)
    parts = [(np.zeros(0), np.zeros(0, np.int32), np.zeros(0, np.int32))]
    for number in np.unique(group[tokens]):
        inside = group[tokens] == number
        members = tokens[inside].astype(np.int32)
        shift = len(members).bit_length()
        keys = automaton.row_of[:, automaton.token_class[members]].astype(np.int64, "C") << shift
        keys |= np.arange(len(members))
        keys.sort(axis=1)
        rows, order = keys >> shift, keys & ((1 << shift) - 1)
        starts = np.flatnonzero(np.diff(rows, axis=1, prepend=-1))
        if weights is None:
            each = sizes[inside][order]
        else:
            each = np.take_along_axis(weights[:, members], order, axis=1)
        totals = np.add.reduceat(each.ravel(), starts)
        starts, totals = starts[totals > 0], totals[totals > 0]
        lengths[number] = np.bincount(starts // len(members), minlength=states)
        parts.append(
            (totals, rows.ravel()[starts].astype(np.int32), members[order.ravel()[starts]])
        )
    totals, rows, examples = map(np.concatenate, zip(*parts, strict=True))
    offsets = np.append(0, np.cumsum(lengths)).astype(np.int32)
    return csr_array((totals, rows, offsets), (groups * states, automaton.rows.shape[0])), examples
