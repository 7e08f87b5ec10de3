"""The tests on one step's token or output. Each knows its truth, its words and its near ties."""

from __future__ import annotations

import json
import operator
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from wfa2formal.alphabet.features import Box
from wfa2formal.query.steps import LEAD, Members, Steps

RELATIONS: dict[str, Callable[[Any, Any], Any]] = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
RELATION_WORDS = {"<": "below", "<=": "at most", ">": "above", ">=": "at least"}
_OPPOSITES = {"<": ">=", "<=": ">", ">": "<=", ">=": "<"}
NO_LABEL = -1


@dataclass(frozen=True)
class TokenSet:
    ids: frozenset[int] = field(repr=False)
    text: str = field(default="", compare=False)  # as the query wrote it
    named: frozenset[int] = field(default=frozenset(), compare=False, repr=False)  # spelt out
    # The condition on features that its members outside a codebook meet, if not all of them are.
    others: Any = field(default=None, compare=False, repr=False)

    @cached_property
    def array(self) -> np.ndarray:
        return np.array(sorted(self.ids), np.int64)


@dataclass(frozen=True)
class Test:
    members: Members = field(default=Members.MEAN, kw_only=True)

    @property
    def reads_token(self) -> bool:
        return False

    @property
    def looks_back(self) -> bool:
        """Whether it needs `Steps.previous`."""
        return False

    @property
    def on_outputs(self) -> tuple[Test, ...]:
        """The tests of a single output that it depends on."""
        return (self,)

    def truth(self, steps: Steps) -> np.ndarray:
        raise NotImplementedError

    def wording(self, negated: bool) -> str:
        raise NotImplementedError

    def near_tie(self, scores: np.ndarray, slack: np.ndarray) -> np.ndarray | bool:
        """Whether moving scores (labels, outputs) by up to their slack could matter to it."""
        return False

    def may_tie(self, scores: np.ndarray, top: np.ndarray, share: float) -> np.ndarray | bool:
        """A cheap screen for `near_tie`, on scores (outputs, labels) that move by that share."""
        return True


@dataclass(frozen=True)
class Reads(Test):
    """The step's token is in the set."""

    tokens: TokenSet

    reads_token: ClassVar[bool] = True
    on_outputs: ClassVar[tuple[Test, ...]] = ()

    def truth(self, steps: Steps) -> np.ndarray:
        return np.isin(steps.token, self.tokens.array)

    def wording(self, negated: bool) -> str:
        return f"the token {_is(negated)} in {self.tokens.text}"

    def may_tie(self, scores: np.ndarray, top: np.ndarray, share: float) -> bool:
        return False


@dataclass(frozen=True)
class Feature(Reads):
    """A number of the step's vector, as a float32. `tokens` are the codebook's that pass."""

    index: int
    name: str
    relation: str
    threshold: float

    def truth(self, steps: Steps) -> np.ndarray:
        return super().truth(steps) if steps.vectors is None else self.on_vectors(steps.vectors)

    def on_vectors(self, vectors: np.ndarray) -> np.ndarray:
        values = vectors[..., self.index].astype(np.float32)
        return RELATIONS[self.relation](values, np.float32(self.threshold))

    def on_boxes(self, boxes: Box) -> np.ndarray:
        """1 where it holds throughout, -1 where nowhere, and otherwise 0."""
        return 1.0 * self.on_vectors(boxes.low) + self.on_vectors(boxes.high) - 1

    @property
    def edge(self) -> tuple[float, float]:
        """The neighbouring float32 values between which its truth changes."""
        at, upward = np.float32(self.threshold), self.relation in (">", "<=")
        beside = float(np.nextafter(at, np.float32(np.inf if upward else -np.inf)))
        return (float(at), beside) if upward else (beside, float(at))

    def wording(self, negated: bool) -> str:
        return f"{self.name} is {_compared(self.relation, negated)} {self.threshold:.8g}"


@dataclass(frozen=True)
class LabelTest(Test):
    """It is monotone in one label's score, and the other way in all others."""

    label: int
    name: str

    def near_tie(self, scores: np.ndarray, slack: np.ndarray) -> np.ndarray:
        push = -slack
        push[self.label] *= -1
        return self._truth_of(scores + push) != self._truth_of(scores - push)

    def _truth_of(self, scores: np.ndarray) -> np.ndarray:
        return self.truth(Steps(np.clip(scores, 0, 1).T, self._top(scores), np.zeros(1, np.int64)))

    def _top(self, scores: np.ndarray) -> np.ndarray:
        return np.where(scores[self.label] == scores.max(axis=0), self.label, NO_LABEL)

    @property
    def _quoted(self) -> str:
        return json.dumps(self.name, ensure_ascii=False)


@dataclass(frozen=True)
class Dominant(LabelTest):
    """The label is on top, and at least `margin` ahead of the runner-up."""

    margin: float | None = None

    def truth(self, steps: Steps) -> np.ndarray:
        on_top = steps.on_top(self.label, self.members)
        if self.margin is None:
            return on_top
        runner_up = np.delete(steps.scores, self.label, axis=-1).max(axis=-1, initial=0)
        lead = steps.extreme(steps.scores[..., self.label] - runner_up, LEAD, self.members, True)
        rounding = min(float(np.finfo(np.result_type(lead, np.float32)).eps), self.margin / 2)
        return on_top & (lead.astype(np.float64) >= self.margin - rounding)

    def wording(self, negated: bool) -> str:
        lead = "" if self.margin is None else f" by at least {self.margin:g}"
        return f"{self._quoted} {_is(negated)} on top{lead}"

    def may_tie(self, scores: np.ndarray, top: np.ndarray, share: float) -> np.ndarray:
        own, best = scores[:, self.label], scores[np.arange(len(top)), top]
        return (own >= best) | _close(own, best, share)


@dataclass(frozen=True)
class Score(LabelTest):
    relation: str
    threshold: float

    def truth(self, steps: Steps) -> np.ndarray:
        own, above = steps.scores[..., self.label], self.relation[0] == ">"
        scores = steps.extreme(own, self.label, self.members, above)
        # A float32 score of 0.8 is above the float64 0.8, and must still equal it.
        precision = np.finfo(np.result_type(scores, np.float32))
        least = float(precision.smallest_subnormal) * (self.threshold > 0)
        return RELATIONS[self.relation](scores, precision.dtype.type(max(self.threshold, least)))

    def wording(self, negated: bool) -> str:
        return (
            f"the score of {self._quoted} is {_compared(self.relation, negated)} {self.threshold:g}"
        )

    def may_tie(self, scores: np.ndarray, top: np.ndarray, share: float) -> np.ndarray:
        return _close(scores[:, self.label], self.threshold, share)


@dataclass(frozen=True)
class Versus(LabelTest):
    """One label's score against a rival's."""

    relation: str
    rival: int
    rival_name: str

    def truth(self, steps: Steps) -> np.ndarray:
        above, labels = self.relation[0] == ">", (self.label, self.rival)
        own, rival = (
            steps.extreme(steps.scores[..., label], label, self.members, high)
            for label, high in zip(labels, (above, not above), strict=True)
        )
        truth = RELATIONS[self.relation](own, rival)
        if not (steps.automaton and steps.automaton.ranges and steps.nodes) or len({*labels}) < 2:
            return truth
        # Two ranges may overlap though the top label leads in every member.
        leads = steps.automaton.ranges.low[steps.nodes.state, LEAD] > 0
        top = steps.sure_top(self.members)
        return np.where(leads & np.isin(top, labels), (top == self.label) == above, truth)

    def wording(self, negated: bool) -> str:
        rival = json.dumps(self.rival_name, ensure_ascii=False)
        return f"the score of {self._quoted} is {_compared(self.relation, negated)} that of {rival}"

    def may_tie(self, scores: np.ndarray, top: np.ndarray, share: float) -> np.ndarray:
        return _close(scores[:, self.label], scores[:, self.rival], share)


@dataclass(frozen=True)
class Rank(LabelTest):
    relation: str
    place: int

    def truth(self, steps: Steps) -> np.ndarray:
        rank = steps.rank(np.array(self.label), self.members, self.relation[0] == "<")
        return RELATIONS[self.relation](rank, self.place)

    def wording(self, negated: bool) -> str:
        return f"the rank of {self._quoted} is {_compared(self.relation, negated)} {self.place}"

    def may_tie(self, scores: np.ndarray, top: np.ndarray, share: float) -> np.ndarray:
        highest = scores[:, self.label, None] * (1 + 2 * share) + 1e-29
        return (scores * (1 - 2 * share) > highest).sum(axis=1) < self.place


@dataclass(frozen=True)
class Foreseen(Test):
    """The token was among the `top` labels of the output before it."""

    top: int
    label_of: tuple[int, ...] = field(repr=False, compare=False)  # for each token, or NO_LABEL

    reads_token: ClassVar[bool] = True
    looks_back: ClassVar[bool] = True

    @cached_property
    def on_outputs(self) -> tuple[Test, ...]:
        labels = (label for label in self.label_of if label != NO_LABEL)
        return tuple(Rank(label, "", "<=", self.top) for label in labels)

    @cached_property
    def _labels(self) -> np.ndarray:
        return np.array(self.label_of)

    def truth(self, steps: Steps) -> np.ndarray:
        before, labels = steps.previous, self._labels[steps.token]
        assert before is not None
        if labels.ndim > before.top.ndim:  # a row for each token; all at once would fill memory
            ranks = np.array([before.rank(label, self.members, True) for label in labels])
        else:
            ranks = before.rank(labels, self.members, True)
        return (ranks <= self.top) & (labels != NO_LABEL)

    def wording(self, negated: bool) -> str:
        return f"the token {_is(negated)} among the top {self.top} predicted for it"

    def near_tie(self, scores: np.ndarray, slack: np.ndarray) -> np.ndarray | bool:
        return _tied_at(self.top, scores, slack)


@dataclass(frozen=True)
class Unchanged(Test):
    """The top label is the unedited row's."""

    on_outputs: ClassVar[tuple[Test, ...]] = ()  # states are pure in the top label anyway

    def truth(self, steps: Steps) -> np.ndarray:
        assert steps.reference is not None
        return steps.top == steps.reference[:, 0]

    def wording(self, negated: bool) -> str:
        return f"the top label {_is(negated)} the unedited row's"

    def near_tie(self, scores: np.ndarray, slack: np.ndarray) -> np.ndarray | bool:
        return _tied_at(1, scores, slack)


@dataclass(frozen=True)
class OfOne(Test):
    """A test about one of two networks, whose scores stand side by side."""

    test: Test
    side: int  # 0 for the first network, and 1 for the other

    @property
    def reads_token(self) -> bool:
        return self.test.reads_token

    @property
    def looks_back(self) -> bool:
        return self.test.looks_back

    @property
    def on_outputs(self) -> tuple[Test, ...]:
        return tuple(replace(self, test=test) for test in self.test.on_outputs)

    def truth(self, steps: Steps) -> np.ndarray:
        return self.test.truth(one_side(steps, self.side))

    def wording(self, negated: bool) -> str:
        return self.test.wording(negated) + " for the other network" * self.side

    def near_tie(self, scores: np.ndarray, slack: np.ndarray) -> np.ndarray | bool:
        return self.test.near_tie(*(np.split(both, 2)[self.side] for both in (scores, slack)))


@dataclass(frozen=True)
class Agree(Test):
    """Two networks have the same top label."""

    def truth(self, steps: Steps) -> np.ndarray:
        return steps.top == one_side(steps, 1).top

    def wording(self, negated: bool) -> str:
        return f"the two networks {'disagree' if negated else 'agree'}"

    def near_tie(self, scores: np.ndarray, slack: np.ndarray) -> np.ndarray | bool:
        first, other = map(_tied_at, (1, 1), np.split(scores, 2), np.split(slack, 2))
        return first | other


def one_side(steps: Steps, side: int) -> Steps:
    """A pair's steps as those of one of its networks. An automaton gives its mean scores."""
    both = steps.scores if steps.nodes is None else steps.scores[steps.nodes.state]
    scores = np.split(both, 2, axis=-1)[side]
    return Steps(
        scores,
        scores.argmax(axis=-1) if side else steps.top,
        steps.token,
        previous=steps.previous and one_side(steps.previous, side),
        reference=None if steps.reference is None else steps.reference[:, side:],
    )


def _close(one: np.ndarray, other: np.ndarray | float, share: float) -> np.ndarray:
    """Whether two scores could meet, with room for rounding."""
    return np.abs(one - other) <= 2 * share * (one + other) + 1e-29


def _tied_at(place: int, scores: np.ndarray, slack: np.ndarray) -> np.ndarray | bool:
    """Whether more labels than `place` could be among that many at the top."""
    if place >= len(scores):
        return False
    low = scores - slack
    least = low.max(axis=0) if place == 1 else np.partition(low, -place, axis=0)[-place]
    return (scores + slack >= least).sum(axis=0) > place


def _is(negated: bool) -> str:
    return "is not" if negated else "is"


def _compared(relation: str, negated: bool) -> str:
    return RELATION_WORDS[_OPPOSITES[relation] if negated else relation]
