"""How near real-valued inputs come to a goal, and which way takes them nearer."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from wfa2formal.alphabet.features import Box
from wfa2formal.query import Dominant, Formula, Score, Steps, holds_at
from wfa2formal.query.atoms import Agree, Feature, OfOne, Rank, Unchanged, Versus
from wfa2formal.query.formulas import EndsWith
from wfa2formal.query.margins import margins
from wfa2formal.verification.boxes.goals import Goal

_FEATURE_SCALE = 4.0  # a box's width counts as this much of a logit
_FLAT = 1e6  # the margin of a test that gives no direction


class Trial:
    """The network on points (points, length, features), each in its box."""

    def __init__(
        self, goal: Goal, points: np.ndarray, boxes: Box, reference: np.ndarray | None
    ) -> None:
        self.points, self._goal, self._boxes, self._reference = points, goal, boxes, reference
        self._batch = batch = goal.encoded(points)
        self._outputs = outputs = goal.runner.outputs(batch, ends_only=goal.ends_only)
        self.met = goal.met(batch, outputs, reference)
        self._scores = outputs.scores.reshape(len(points), goal.length + 1, -1)[:, 1:]
        self._leaves: list[tuple[Formula, np.ndarray | None]] = []  # with weights on the logits

    @cached_property
    def _deciding(self) -> np.ndarray:
        return margins(self._goal.formula, self._leaf, self.points.shape[:2])[:, 0]

    @property
    def margin(self) -> np.ndarray:
        return self._deciding.real

    def _decided_by(self) -> Iterator[tuple[int, int, np.ndarray, np.ndarray]]:
        """Each leaf and step that sets the margin of some points; those, and with which sign."""
        codes = self._deciding.imag.astype(np.int64)
        for code in np.setdiff1d(abs(codes), [0]).tolist():
            rows = np.flatnonzero(abs(codes) == code)
            leaf, step = divmod(code - 1, self._goal.length)
            yield leaf, step, rows, np.sign(codes[rows])

    def features(self) -> Iterator[tuple[int, int, Feature, bool]]:
        """The points that a feature's test holds back: the step, and whether it should hold."""
        for leaf, step, rows, signs in self._decided_by():
            if isinstance(test := self._leaves[leaf][0], Feature):
                yield from ((row, step, test, it > 0) for row, it in zip(rows, signs, strict=True))

    def gradient(self) -> np.ndarray:
        """Of the margin, up to a positive factor; or 0 where no output sets it."""
        gradient = np.zeros(self.points.shape)
        for leaf, step, rows, signs in self._decided_by():
            if (weights := self._leaves[leaf][1]) is not None:
                pull = signs[:, None] * weights[rows, step], self._scores[rows, step]
                found = self._goal.runner.network.gradient(self.points[rows, : step + 1], pull)
                gradient[rows, : step + 1] = 0 if found is None else np.nan_to_num(found)
        return gradient

    def _leaf(self, test: Formula) -> np.ndarray:
        value, weights, steps = *self._margin(test, self._scores, 0), self._goal.length
        self._leaves.append((test, weights))
        return value + 1j * ((len(self._leaves) - 1) * steps + np.arange(1, steps + 1))

    def _margin(
        self, test: Formula, scores: np.ndarray, side: int
    ) -> tuple[np.ndarray, np.ndarray | None]:
        labels = np.arange(scores.shape[2])
        match test:
            case OfOne():
                return self._margin(test.test, np.split(scores, 2, axis=2)[test.side], test.side)
            case Agree():
                own, other = np.split(scores, 2, axis=2)
                first, second = own.argmax(axis=2), other.argmax(axis=2)
                leads = _lead(own, second[..., None])[0], _lead(other, first[..., None])[0]
                return np.where(first == second, np.minimum(*leads), np.maximum(*leads)), None
            case Unchanged() if self._reference is not None:
                return _lead(scores, self._reference[:, side, None, None])
            case Dominant():
                return _lead(scores, test.label, extra=test.margin or 0)
            case Rank():
                place = test.place - (test.relation in ("<", ">="))
                if 0 < place < len(labels):
                    return _signed(_lead(scores, test.label, place), test.relation[0] == "<")
            case Versus():
                weights = 1.0 * (labels == test.label) - (labels == test.rival)
                both = _log(scores) @ weights, np.broadcast_to(weights, scores.shape)
                return _signed(both, test.relation[0] == ">")
            case Score():
                return _signed(self._odds(test, scores), test.relation[0] == ">")
            case Feature():
                low, high = (end[..., test.index].astype(np.float64) for end in self._boxes)
                excess = self.points[..., test.index] - np.mean(test.edge)
                value = _FEATURE_SCALE * excess / np.maximum(high - low, 1e-30)
                value = np.where(test.on_boxes(self._boxes), _FLAT * np.sign(excess), value)
                return value * (1 if test.relation[0] == ">" else -1), None
        return _FLAT * (2.0 * self._truth(test).reshape(scores.shape[:2]) - 1), None

    def _odds(self, test: Score, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        own = np.arange(scores.shape[2]) == test.label
        score, others = scores[..., test.label], scores * ~own
        rest = others.sum(axis=2)
        shared = (
            abs(score + rest - 1) < 1e-3
        )  # a softmax, where the rest is more precise than 1 - p
        odds = _log(score) - _log(np.where(shared, rest, 1 - score))
        weights = own - shared[..., None] * others / np.maximum(rest, 1e-38)[..., None]
        return odds - _log(test.threshold) + _log(1 - test.threshold), weights

    def _truth(self, test: Formula) -> np.ndarray:
        batch, (scores, top) = self._batch, self._outputs
        if isinstance(test, EndsWith):
            return test.pattern.matching_prefixes(batch)[batch.steps]
        before = Steps(scores[batch.steps - 1], top[batch.steps - 1], batch.tokens)
        steps = Steps(scores[batch.steps], top[batch.steps], batch.tokens, previous=before)
        return holds_at(test, steps)


def _lead(
    scores: np.ndarray, label: np.ndarray | int, place: int = 1, extra: float = 0
) -> tuple[np.ndarray, np.ndarray]:
    """Of a label over the rival in that place, to whose score `extra` is added."""
    labels = np.arange(scores.shape[2])
    own = np.broadcast_to(labels == label, scores.shape)
    order = np.argsort(np.where(own, 1, -scores), axis=2)
    rival = labels == order[..., place - 1 : place]
    lead = _log((scores * own).sum(axis=2)) - _log((scores * rival).sum(axis=2) + extra)
    return lead, 1.0 * own - rival


def _signed(margin: tuple[np.ndarray, np.ndarray], same: bool) -> tuple[np.ndarray, np.ndarray]:
    return margin if same else (-margin[0], -margin[1])


def _log(scores: np.ndarray | float) -> np.ndarray:
    return np.log(np.maximum(np.asarray(scores, np.float64), 1e-45))
