"""What bounds on a network's outputs say of a formula: 1 for true, -1 for false, or else 0."""

from __future__ import annotations

from functools import cached_property

import numpy as np

from wfa2formal.alphabet.features import Box
from wfa2formal.networks.bounds.leads import TIE, Leads, score_ranges
from wfa2formal.query import Dominant, Formula, Score, tests
from wfa2formal.query.atoms import RELATIONS, Feature, LabelTest, Rank, Unchanged, Versus
from wfa2formal.query.formulas import needs_row
from wfa2formal.query.margins import margins

_LEAST_SCORE = 1e-6  # far smaller scores lose their order as they are rounded


def named_labels(formula: Formula) -> list[int]:
    return sorted({test.label for test in tests(formula) if isinstance(test, LabelTest)})


def leaders(formula: Formula, boxes: int, reference: np.ndarray | None) -> np.ndarray:
    """(boxes, leaders) the labels that the formula names, and then each box's unchanged one."""
    named = np.tile(np.array(named_labels(formula), np.int64), (boxes, 1))
    if reference is not None and needs_row(formula):
        return np.hstack([named, reference[:, :1]])
    return named if named.size else np.zeros((boxes, 1), np.int64)


def needs_only_signs(formula: Formula) -> bool:
    return not any(isinstance(it, Score) or getattr(it, "margin", None) for it in tests(formula))


class Truths:
    """Arrays are (boxes, steps), for the steps that `leads` has, which are the last ones."""

    def __init__(self, formula: Formula, boxes: Box, leads: Leads, leading: np.ndarray) -> None:
        self._formula, self._leads, self._leading = formula, leads, leading
        self._shape, self._named = leads.low.shape[:2], named_labels(formula)
        self._boxes = boxes.select(np.s_[:, -self._shape[1] :])

    @property
    def refuted(self) -> np.ndarray:
        """(boxes,) no input of the box satisfies the formula."""
        return self.at_each_step(self._formula)[:, 0] < 0

    def at_each_step(self, formula: Formula) -> np.ndarray:
        """Of the formula or a part of it."""
        return margins(formula, self.of, self._shape)

    @property
    def open_steps(self) -> np.ndarray:
        """Where some test of the output is unknown."""
        unknown = [self.of(test) == 0 for test in tests(self._formula) if not test.reads_token]
        return np.any([np.zeros(self._shape, bool), *unknown], axis=0)

    def of(self, test: Formula) -> np.ndarray:
        if isinstance(test, Feature):
            return test.on_boxes(self._boxes)
        if not isinstance(test, Unchanged | LabelTest):
            return np.zeros(self._shape)
        place = -1 if isinstance(test, Unchanged) else self._named.index(test.label)
        own = (np.arange(self._leads.low.shape[3]) == self._leading[:, place, None])[:, None]
        low, high = (end[:, :, 0 if self._leads.independent else place] for end in self._scores)
        least, most = (np.where(own, end, 0).sum(axis=2, keepdims=True) for end in (low, high))
        ahead, behind = least > high, most < low  # of each label, and behind each
        if not self._leads.independent:
            # The top label goes by the logits; any other order goes by the scores.
            clear = isinstance(test, Unchanged | Dominant) | (least > _LEAST_SCORE)
            ahead |= clear & (self._leads.low[:, :, place] > TIE)
            behind |= clear & (self._leads.high[:, :, place] < -TIE)
        first, last = 1 + behind.sum(axis=2), own.shape[2] - ahead.sum(axis=2)  # of its ranks
        match test:
            case Score():
                return _between(test.relation, least[..., 0], most[..., 0], test.threshold)
            case Rank():
                return _between(test.relation, first, last, test.place)
            case Versus():
                order = 1.0 * ahead[..., test.rival] - behind[..., test.rival]
                return order if test.relation[0] == ">" else -order
            case Dominant(margin=float(margin)) if margin > 0:
                rivals = (np.where(own, 0, end).max(axis=2) for end in (high, low))
                leads = least[..., 0] - next(rivals) - TIE, most[..., 0] - next(rivals) + TIE
                return np.minimum(_between("<=", first, last, 1), _between(">=", *leads, margin))
            case Dominant() | Unchanged():
                return _between("<=", first, last, 1)
        return np.zeros(self._shape)

    @cached_property
    def _scores(self) -> tuple[np.ndarray, np.ndarray]:
        low, high = score_ranges(self._leads)
        return np.nan_to_num(low, nan=0), np.nan_to_num(high, nan=1)


def _between(relation: str, low: np.ndarray, high: np.ndarray, threshold: float) -> np.ndarray:
    if isinstance(threshold, float):  # as a score is compared
        threshold = float(max(np.float32(threshold), np.float32(1e-45) * (threshold > 0)))
    return 1.0 * RELATIONS[relation](low, threshold) + RELATIONS[relation](high, threshold) - 1
