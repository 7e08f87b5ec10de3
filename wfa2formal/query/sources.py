"""Where a query's inputs come from: what may stand after `over`."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar, Protocol

import numpy as np

from wfa2formal.alphabet import Alphabet, Task
from wfa2formal.alphabet.encoding import of_other
from wfa2formal.errors import QueryError
from wfa2formal.query.patterns import Pattern
from wfa2formal.sequences import Sequences

_COUNTABLE = 10**15  # a larger count tells a reader nothing
STOP, NEVER = -1, -2  # in place of a token: the text ends, or the label is never drawn


class Predictor(Protocol):
    """A network, or its automaton."""

    @property
    def task(self) -> Task: ...
    @property
    def alphabet(self) -> Alphabet: ...
    @property
    def labels(self) -> tuple[str, ...]: ...
    @property
    def stop_label(self) -> str | None: ...
    @property
    def answers_empty(self) -> bool: ...


@dataclass(frozen=True, eq=False)
class InputSource:
    """Queries that write the same inputs share one source, and so the models made for it."""

    text: str  # as written
    pattern: Pattern  # holds every sequence of tokens that the source can give

    is_set: ClassVar[bool] = False  # inputs can be chosen from it, and not only drawn
    listed: ClassVar[bool] = False  # running the whole pattern runs every input
    may_not_end: ClassVar[bool] = False

    @property
    def description(self) -> str:
        """A plural phrase for the inputs."""
        raise NotImplementedError

    @property
    def draws(self) -> str:
        """A plural phrase for the random inputs on which a network is tested."""
        raise NotImplementedError

    def require_from(self, predictor: Predictor) -> None:
        """Refuse a network that cannot have such inputs."""


class ObservedInputs(InputSource):
    """Inputs like the sample's, with tokens and lengths as frequent as they are there."""

    description = "inputs like the sample's"
    draws = "sequences of the sample"


class GeneratedInputs(InputSource):
    """Texts that a language model writes by drawing each token from its own scores."""

    may_not_end = True
    description = "the model's own texts"
    draws = "texts that the network drew itself"

    def require_from(self, predictor: Predictor) -> None:
        next_tokens(predictor)


class PatternInputs(InputSource):
    """The inputs that match a pattern. For a number, each is equally likely."""

    is_set = listed = True

    @property
    def description(self) -> str:
        text, count = " ".join(self.text.split()), self.pattern.count
        if text == "any+":
            return "the inputs of one token or more"
        if count is None or count >= _COUNTABLE or not self.listed:
            return f"the inputs that match {text}"
        return f"the one input {text}" if count == 1 else f"the {count:,} inputs that match {text}"

    @property
    def draws(self) -> str:
        if self.pattern.count is None:
            return "random walks through the pattern"
        return f"uniform draws from {self.description}"

    def members(self, sample: Sequences) -> np.ndarray:
        """For each prefix of the sample, whether it is an input of the set."""
        return self.pattern.matching_prefixes(sample)


@dataclass(frozen=True, eq=False)
class EachRow(InputSource):
    """A set of inputs for each row of a sample."""

    origin: str  # as written after `in`
    file: Path | None  # of the rows; None for the run's own sample


def next_tokens(writer: Predictor) -> np.ndarray:
    """For each label of a language model, the token that it stands for, STOP or NEVER."""
    if writer.task != "language-model":
        raise QueryError(
            f"`generated` needs a language model, and this is a {writer.task}. "
            "Use `observed` or a pattern."
        )
    if not writer.answers_empty:
        raise QueryError(
            "`generated` needs a prediction for the first token, and this language model makes "
            "none. Give its card a `start` token, or use `observed`."
        )
    alphabet = writer.alphabet
    silent = (*alphabet.markers, *map(of_other, writer.labels))
    meanings = dict.fromkeys(silent, NEVER) | alphabet.ids | {writer.stop_label: STOP}
    if strangers := [label for label in writer.labels if label not in meanings]:
        raise QueryError(
            f"`generated` cannot feed the label {strangers[0]!r} back: it is neither a token nor "
            "the card's `start`, `end` or `padding`."
        )
    return np.array([meanings[label] for label in writer.labels])


DISTRIBUTIONS = {"observed": ObservedInputs, "generated": GeneratedInputs}
