"""How far the network is from satisfying a formula: the slope that a search climbs.

Making a condition true, or false, at a step has a price: about the change in logits that it would
take. An input's *distance* is the cheapest way to make the monitor accept. It is 0 only for a
witness. These numbers steer the search and decide nothing.
"""

from __future__ import annotations

from functools import reduce
from itertools import product

import numpy as np

from wfa2formal.networks import Network
from wfa2formal.query import Apply, Dominant, Follower, Formula, Score, Steps, holds_at
from wfa2formal.query.atoms import Agree, OfOne, Rank, Versus, one_side
from wfa2formal.query.formulas import horizon, is_about_last_step
from wfa2formal.sequences import Sequences
from wfa2formal.verification.frontier import read_some
from wfa2formal.verification.walking import steps_to

FIXED_PRICE = 8.0  # of a test that the output has no say in
MOST_PRICE = 200.0
IMAGINED_CONDITIONS = 4  # up to so many, the monitor knows letters that the network has not shown


class Robustness:
    def __init__(self, formula: Formula) -> None:
        self.follower = Follower([formula])
        if (count := len(self.follower.conditions)) <= IMAGINED_CONDITIONS:
            self.follower.learn(product((False, True), repeat=count))
        self._ends_only, self._horizon = is_about_last_step(formula), horizon(formula)
        self._hops: tuple[object, np.ndarray] = (None, np.zeros(0))

    @property
    def hops(self) -> np.ndarray:
        """For each state of the monitor, the fewest known letters that make it accept."""
        monitor = self.follower.monitor
        if self._hops[0] is not monitor:
            self._hops = monitor, steps_to(monitor.accepting[:, 0], monitor.successor)
        return self._hops[1]

    def prices(self, steps: Steps) -> np.ndarray:
        """(letters, steps): what it costs to take each step as each letter."""
        actual = self.follower.letters(steps)
        truths, prices = self.follower.truths, np.zeros((1, len(actual)), np.float32)
        for column, condition in zip(truths.T, self.follower.conditions, strict=True):
            price = np.clip(np.abs(margin(condition, steps)), 1e-6, MOST_PRICE)
            prices = prices + (column[:, None] != column[actual]) * price.astype(np.float32)
        return prices

    def reluctance(self, monitor_states: np.ndarray, steps: Steps) -> np.ndarray:
        """If the next step were like this one: the price of progress, less that of a setback."""
        prices, hops = self.prices(steps), self.hops
        gains = hops[self.follower.monitor.successor] < np.maximum(hops, 1)[:, None]
        gaining = gains.T[:, monitor_states]
        progress = np.where(gaining, prices, MOST_PRICE).min(axis=0)
        return progress - np.where(gaining, MOST_PRICE, prices).min(axis=0)

    def distances(self, network: Network, inputs: Sequences) -> np.ndarray:
        """The distance of each input. Neighbours run their common prefix once."""
        order, columns = inputs.columns()
        lengths = inputs.lengths[order]
        states, node = network.start(), np.zeros(len(inputs), np.int64)
        paid = {0: np.zeros(1, np.float32)}  # for each monitor state, each node's cost to be in it
        found, before = self._accepted(paid)[node], network.read(states)
        for step, tokens in enumerate(columns, 1):
            node = node[: len(tokens)]
            fresh = np.append(True, (node[1:] != node[:-1]) | (tokens[1:] != tokens[:-1]))
            parents, node = node[fresh], np.cumsum(fresh) - 1
            states = network.advance(states[parents], tokens[fresh])
            previous = Steps(before.scores[parents], before.top[parents], tokens[fresh])
            read = None
            if network.cost.rereads and (self._ends_only or step > self._horizon):
                read = np.zeros(len(states), bool)
                read[node[lengths[: len(node)] == step]] = step <= self._horizon
                # A call on a whole input is as much work as a step for each of its prefixes.
                network.calls += len(read) - int(read.sum())
            before = read_some(network, states, read, before, parents)
            prices = self.prices(Steps(before.scores, before.top, tokens[fresh], previous=previous))
            earlier, paid = paid, {}
            for state, costs in earlier.items():
                targets = self.follower.monitor.successor[state].tolist()
                for target, total in zip(targets, costs[parents] + prices, strict=True):
                    paid[target] = np.minimum(paid.get(target, total), total)
            found[: len(node)] = self._accepted(paid)[node]
        return found[np.argsort(order)]

    def _accepted(self, paid: dict[int, np.ndarray]) -> np.ndarray:
        accepting = self.follower.monitor.accepting[:, 0]
        never = np.full_like(next(iter(paid.values())), np.inf)
        return reduce(np.minimum, (paid[state] for state in paid if accepting[state]), never)


def margin(condition: Formula, steps: Steps) -> np.ndarray:
    """Above 0 where the condition holds and below where it does not, by about so many logits."""
    match condition:
        case Apply("not", (operand,)):
            return -margin(operand, steps)
        case Apply("implies", (premise, conclusion)):
            return np.maximum(-margin(premise, steps), margin(conclusion, steps))
        case Apply(name, operands):
            join = np.minimum if name == "and" else np.maximum
            return reduce(join, (margin(operand, steps) for operand in operands))
        case Score(label, _, relation, threshold):
            above = _logit(steps.scores[:, label]) - _logit(np.array(threshold))
            return above if relation.startswith(">") else -above
        case Dominant(label, _, needed):
            own = steps.scores[:, label]
            rival = np.delete(steps.scores.T, label, axis=0).max(axis=0, initial=0)
            lead = _log(own) - _log(rival)
            return lead if not needed else np.minimum(lead, 0) + 4 * (own - rival - needed)
        case Versus(label, _, relation, other):
            above = _log(steps.scores[:, label]) - _log(steps.scores[:, other])
            return above if relation.startswith(">") else -above
        case Rank(label, _, relation, place) if 1 < place < steps.scores.shape[1]:
            edge = place - (relation in ("<", ">="))  # the rival to pass, from the top
            rival = np.partition(np.delete(steps.scores, label, axis=1), -edge, axis=1)[:, -edge]
            above = _log(steps.scores[:, label]) - _log(rival)
            return above if relation.startswith("<") else -above
        case OfOne(test, side):
            return margin(test, one_side(steps, side))
        case Agree():  # they part or meet when the less sure of the two changes its mind
            pairs = (np.partition(one_side(steps, it).scores, -2, axis=1)[:, -2:] for it in (0, 1))
            lead = np.minimum(*(_log(pair[:, 1]) - _log(pair[:, 0]) for pair in pairs))
            return np.where(holds_at(condition, steps), lead, -lead)
    return np.where(holds_at(condition, steps), FIXED_PRICE, -FIXED_PRICE)


def _log(values: np.ndarray) -> np.ndarray:
    return np.log(np.maximum(values, 1e-37))


def _logit(scores: np.ndarray) -> np.ndarray:
    return _log(scores) - np.log(np.maximum(1 - scores, 1e-8))
