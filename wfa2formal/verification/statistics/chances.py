"""The chance of each next token, in a generated text or in a uniform draw from a pattern."""

from __future__ import annotations

from abc import ABC, abstractmethod

import numpy as np

from wfa2formal.errors import QueryError
from wfa2formal.query import GeneratedInputs, InputSource, PatternInputs
from wfa2formal.query.sources import NEVER, STOP, next_tokens
from wfa2formal.verification.runner import Runner

LEAST_CHANCE = 1e-280  # that float64 holds in full, with room for sums of smaller ones
OWN_ROUNDING = 1e-9  # of a product or a sum in float64, with millions of terms


class Chances(ABC):
    """A distribution of inputs, one token at a time."""

    longest: int  # no input is followed further
    error = OWN_ROUNDING  # the share by which one step's chance may be off
    underflow = 0.0  # the chance that may be lost in one step by being rounded to 0

    def __init__(self, inputs: InputSource, runner: Runner) -> None:
        self._pattern = inputs.pattern

    @abstractmethod
    def following(self, scores: np.ndarray, places: np.ndarray) -> np.ndarray:
        """(prefixes, tokens + 1), given their outputs and pattern states. The end comes last."""


class UniformChances(Chances):
    def __init__(self, inputs: InputSource, runner: Runner) -> None:
        super().__init__(inputs, runner)
        self.longest = inputs.pattern.longest or 0
        if (inputs.pattern.count or 0) > 1 / LEAST_CHANCE:
            self.underflow = LEAST_CHANCE

    def following(self, scores: np.ndarray, places: np.ndarray) -> np.ndarray:
        pattern = self._pattern
        each = pattern.shares[places] / np.append(pattern.group_sizes, 1)
        return each[:, np.append(pattern.group, -1)]


class TextChances(Chances):
    longest = 1000  # a text that is still unsettled then is cut

    def __init__(self, inputs: InputSource, runner: Runner) -> None:
        super().__init__(inputs, runner)
        self._token_of = next_tokens(runner.network)
        self.error = 2 * runner.score_error + OWN_ROUNDING  # a score, over a sum of scores
        self.underflow = len(self._token_of) * float(np.finfo(np.float32).tiny)

    def following(self, scores: np.ndarray, places: np.ndarray) -> np.ndarray:
        token_of = self._token_of
        weights = label_weights(scores, token_of).astype(np.float64)
        weights /= weights.sum(axis=1, keepdims=True)
        chances = np.zeros((len(scores), len(self._pattern.group) + 1))
        chances[:, token_of[token_of >= 0]] = weights[:, token_of >= 0]
        chances[:, -1] = weights[:, token_of == STOP].sum(axis=1)
        return chances


CHANCES: dict[type[InputSource], type[Chances]] = {
    PatternInputs: UniformChances,
    GeneratedInputs: TextChances,
}


def chances_of(inputs: InputSource) -> type[Chances] | None:
    """None for inputs whose distribution is known only by a sample."""
    return next((kind for source, kind in CHANCES.items() if isinstance(inputs, source)), None)


def label_weights(scores: np.ndarray, token_of: np.ndarray) -> np.ndarray:
    """A language model's scores for the labels that it can draw."""
    weights = scores * (token_of != NEVER)
    if not weights.any(axis=1).all():
        raise QueryError(
            "`generated` has nothing to draw: after some text, the network gives every token "
            "and the end a probability of 0. Use `observed` or a pattern."
        )
    return weights
