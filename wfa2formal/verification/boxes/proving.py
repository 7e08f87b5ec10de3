"""Proving that no input of a box meets a goal: by affine forms, by splitting, and by tuning."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from wfa2formal.alphabet.features import Box
from wfa2formal.query import Apply, tests
from wfa2formal.query.atoms import Feature
from wfa2formal.verification.boxes.goals import Goal
from wfa2formal.verification.boxes.truths import Truths, leaders, needs_only_signs

MOST_HALVED = 200  # numbers in a box; with more, halving one of them changes next to nothing
_MOST_PIECES = 20_000
_WIDTH_WEIGHT = 0.1  # beside a number's influence, which saturation can hide


class Prover:
    """`reference` holds each box's labels for `unchanged`. It raises `Unbounded` if it must."""

    def __init__(self, goal: Goal) -> None:
        self._goal, self._network = goal, goal.runner.network
        self._bounder = self._network.bounder(goal.read_after)
        self._features = [it for it in tests(goal.formula) if isinstance(it, Feature)]

    @property
    def batch_size(self) -> int:
        return self._bounder.batch_size

    def refutes(self, boxes: Box, reference: np.ndarray | None) -> np.ndarray:
        """For each box, whether one pass of affine forms is a proof."""
        return self._pass(boxes, reference)[0]

    def _pass(self, boxes: Box, reference: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
        formula, count = self._goal.formula, len(boxes.low)
        leading = leaders(formula, count, reference)
        refuted, influence = np.zeros(count, bool), np.zeros_like(boxes.low)
        for part in (slice(at, at + self.batch_size) for at in range(0, count, self.batch_size)):
            some = boxes.select(part)
            leads = self._bounder.leads(some, leading[part], self._network.meter.deadline)
            refuted[part] = Truths(formula, some, leads, leading[part]).refuted
            influence[part] = leads.influence
        return refuted, influence

    def open_parts(self, box: Box, reference: np.ndarray | None) -> list[Goal]:
        """For a batch of one, the goal's parts that one pass does not refute."""
        if (parts := self._goal.parts()) == [self._goal]:
            return parts
        last = parts[0].formula
        assert isinstance(last, Apply)
        truths = self._truths(box, reference).at_each_step(last.operands[0])[0]
        return [part for part in parts if truths[part.length - 1] >= 0]

    def _truths(self, box: Box, reference: np.ndarray | None) -> Truths:
        leading = leaders(self._goal.formula, 1, reference)
        leads = self._bounder.leads(box, leading, self._network.meter.deadline)
        return Truths(self._goal.formula, box, leads, leading)

    def refutes_by_tuning(self, box: Box, reference: np.ndarray | None) -> bool:
        """For a batch of one."""
        if not self._bounder.tunable:
            return False
        formula, truths = self._goal.formula, self._truths(box, reference)
        if not truths.refuted[0] and len(steps := np.flatnonzero(truths.open_steps[0])):
            leading, deadline = leaders(formula, 1, reference), self._network.meter.deadline
            signs = needs_only_signs(formula)
            leads = self._bounder.tuned_leads(box, leading, steps, deadline, signs=signs)
            truths = Truths(formula, box, leads, leading)
        return bool(truths.refuted[0])

    def pieces(self, box: Box, reference: np.ndarray | None, work: float) -> Iterator[Box]:
        """What is left of a batch of one, after each round of splitting. A proof leaves nothing."""
        allowed, widths = min(work / self._bounder.work, _MOST_PIECES), box.high - box.low
        halves = np.count_nonzero(widths) <= MOST_HALVED
        if not (halves or self._features):
            return
        while len(box.low) and (allowed := allowed - len(box.low)) >= 0:
            labels = None if reference is None else reference.repeat(len(box.low), axis=0)
            refuted, influence = self._pass(box, labels)
            yield (box := box.select(~refuted))
            shares = (box.high - box.low) / np.maximum(widths, 1e-300)
            worth = _relative(influence[~refuted]) + _WIDTH_WEIGHT * _relative(shares)
            worth, ends = worth * halves, np.stack([(box.low + box.high) / 2] * 2)
            for test in self._features:
                undecided = test.on_boxes(box) == 0
                undecided[:, : self._goal.read_after[0] - 1] = False
                worth[undecided, test.index] = np.inf
                ends[:, undecided, test.index] = np.array(test.edge)[:, None]
            if not (len(worth) and worth.any(axis=(1, 2)).all()):
                return
            box = _split(box, worth, ends)


def _relative(values: np.ndarray) -> np.ndarray:
    return values / np.maximum(values.max(axis=(1, 2), keepdims=True), 1e-300)


def _split(boxes: Box, worth: np.ndarray, ends: np.ndarray) -> Box:
    """Each in two, at its worthiest number. `ends` holds the lower part's and the upper's start."""
    best = worth.reshape(len(worth), -1).argmax(axis=1)
    chosen = np.arange(worth[0].size).reshape(worth.shape[1:]) == best[:, None, None]
    lower = Box(boxes.low, np.where(chosen, ends[0], boxes.high))
    return Box.joined([lower, Box(np.where(chosen, ends[1], boxes.low), boxes.high)])
