"""How a random input comes out, and where that is certain before it ends."""

from __future__ import annotations

from itertools import product

import numpy as np

from wfa2formal.errors import LimitError
from wfa2formal.query import Follower, Monitor, Query, Reads, Steps, holds_at, tests
from wfa2formal.query.monitor import distinct
from wfa2formal.query.patterns import NOWHERE

# The formula holds; it does not; the condition after `given` fails; it is too early to say.
HIT, MISS, IRRELEVANT, OPEN = range(4)

FREE_CONDITIONS = 4  # on the output; with more, the monitor for all their values grows too large
MOST_ENTRIES = 1 << 21  # pattern states times monitor states times kinds of step


class Fates:
    """What follows from the pattern and the formulas alone, whatever the network says.

    A monitor settles `eventually ends_with(WORD) within 14` only at step 14. This knows earlier
    that the word no longer fits, so that such prefixes need not be run.
    """

    def __init__(self, query: Query) -> None:
        self.pattern, self.follower = query.inputs.pattern, Follower(query.goals)
        tokens, conditions = np.arange(len(self.pattern.group)), self.follower.conditions
        steps = Steps(np.zeros((1, 1)), np.zeros(1, np.int64), tokens)
        self._truths = {
            condition: holds_at(condition, steps)
            for condition in conditions
            if all(isinstance(test, Reads) for test in tests(condition))
        }
        sets = (holds_at(test, steps) for test in tests(*conditions) if isinstance(test, Reads))
        kinds = self.pattern.group * len(tokens) + distinct(sets, len(tokens))[0]
        # Neither the pattern nor a formula tells the tokens of a group apart.
        _, self.examples, self.group = np.unique(kinds, return_index=True, return_inverse=True)
        self.successor = self.pattern.successor[:, self.pattern.group[self.examples]]
        self.free = [condition for condition in conditions if condition not in self._truths]
        self.letters = self._letters()
        self._tables = self._solve()

    def ending(self, monitor_states: np.ndarray) -> np.ndarray:
        """The outcomes of inputs that end here."""
        return outcomes(self.follower.monitor)[monitor_states]

    def at(self, places: np.ndarray, monitor_states: np.ndarray) -> np.ndarray:
        """The outcomes that are certain in these states, or OPEN."""
        if self._tables:
            return self._tables[0][places, monitor_states]
        return settled_outcomes(self.follower.monitor)[monitor_states]

    def after(self, places: np.ndarray, monitor_states: np.ndarray) -> np.ndarray:
        """(prefixes, groups) the outcomes that are certain after one more token, or OPEN."""
        if self._tables:
            return self._tables[1][places, monitor_states]
        return np.full((len(places), len(self.examples)), OPEN, np.int8)

    def _solve(self) -> tuple[np.ndarray, np.ndarray] | None:
        """A least fixed point, so that a state on a cycle stays open: its text may never end."""
        if (letters := self.letters) is None:
            return None
        monitor, places = self.follower.monitor, len(self.successor)
        if places * len(monitor.successor) * letters.size > MOST_ENTRIES:
            return None
        targets = monitor.successor[:, letters]  # (monitor states, groups, values)
        may_end = self.pattern.accepting[:, None, None]
        allowed = np.column_stack([self.successor != NOWHERE, may_end[:, 0]])[:, None]
        ends = np.broadcast_to(outcomes(monitor)[:, None], (places, len(targets), 1))
        known = np.tile(settled_outcomes(monitor), (places, 1))
        while True:
            after = _shared(known[self.successor[:, None, :, None], targets], np.array(True))
            shared = _shared(np.concatenate([after, ends], axis=2), allowed)
            if not (fresh := (known == OPEN) & (shared != OPEN)).any():
                return known, after
            known[fresh] = shared[fresh]

    def _letters(self) -> np.ndarray | None:
        """(groups, values) the letters that a token could make, for all values of the output."""
        conditions, free = self.follower.conditions, self.free
        if len(free) > FREE_CONDITIONS:
            return None
        rows = (
            {it: bool(truths[token]) for it, truths in self._truths.items()}
            | dict(zip(free, values, strict=True))
            for token in self.examples
            for values in product((False, True), repeat=len(free))
        )
        try:
            letters = self.follower.learn(tuple(row[it] for it in conditions) for row in rows)
        except LimitError:
            self.follower = Follower(self.follower.formulas)
            return None
        return letters.reshape(len(self.examples), -1)


def outcomes(monitor: Monitor) -> np.ndarray:
    """For each state, the outcome of an input that ends there."""
    judged = np.where(monitor.accepting[:, 0], HIT, MISS)
    return np.where(monitor.accepting[:, 1:].all(axis=1), judged, IRRELEVANT).astype(np.int8)


def settled_outcomes(monitor: Monitor) -> np.ndarray:
    excluded = (monitor.settled & ~monitor.accepting)[:, 1:].any(axis=1)
    return np.where(monitor.settled.all(axis=1) | excluded, outcomes(monitor), np.int8(OPEN))


def _shared(values: np.ndarray, counted: np.ndarray) -> np.ndarray:
    """Along the last axis, the outcome that all counted values have, or OPEN."""
    least = values.min(axis=-1, where=counted, initial=OPEN)
    return np.where(least == values.max(axis=-1, where=counted, initial=0), least, np.int8(OPEN))
