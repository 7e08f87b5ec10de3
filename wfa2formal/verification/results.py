"""What `verify` returns: the results of `check`, and what the network itself did."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from wfa2formal.checking import Result, Results

CONFIDENCE = 0.99  # of every interval and bound in these results


@dataclass(frozen=True, eq=False)
class Replay:
    """One input, run by plain calls of the user's module. Row 0 is before any token."""

    tokens: list[str]
    scores: np.ndarray  # (tokens + 1, labels)
    top: np.ndarray  # (tokens + 1,)
    holds: bool  # whether the query's formula holds on this input
    step: int  # the step that settled that, from 1; 0 for the empty input


@dataclass(frozen=True)
class Attempt:
    """One way in which the network was tried on a query."""

    method: str  # a plural phrase, such as "candidates from the automaton"
    inputs: int
    calls: int  # outputs read from the network
    found: bool = False  # it gave the witness


@dataclass(frozen=True)
class Refinement:
    """One new extraction, with the inputs on which the automaton before it was wrong."""

    queries: tuple[str, ...]  # the names of those that asked for it
    inputs: int
    states_before: int
    states_after: int
    corrected: int  # of the inputs, those on which the new automaton is right
    kept: bool  # False if it was no better, so that the earlier automaton stayed


@dataclass(frozen=True, kw_only=True)
class VerifiedResult(Result):
    """The answer to one query about the network.

    `network` is on the scale of `value`: a mean number of steps, or else the share of the inputs
    from `distribution` on which the formula holds. `witness_path` is the automaton's likeliest path
    along `witness`, which under `max_probability` and `min_probability` is the best input found.
    """

    replay: Replay | None = field(default=None, repr=False)  # of `witness`
    distribution: str | None = field(default=None, repr=False)  # a plural phrase
    exhaustive: bool = field(default=False, repr=False)  # every input of the set was run
    # For a `tested` `certain` or `possible`: at most this share of `distribution` refutes it.
    rate_bound: float | None = field(default=None, repr=False)
    attempts: tuple[Attempt, ...] = field(default=(), repr=False)


@dataclass(frozen=True, eq=False, kw_only=True)
class VerifiedResults(Results):
    """The answers of `verify`. `automaton` is the one that stood after the last refinement."""

    results: tuple[VerifiedResult, ...]
    network_digest: str = field(repr=False)
    network_description: str = field(repr=False)
    sample_digest: str = field(repr=False)
    seed: int
    settings: Mapping[str, str | int | float] = field(repr=False)  # keywords of `verify`
    calls: int  # outputs read from the network, extraction included
    refinements: tuple[Refinement, ...] = ()
    automaton_given: bool = False  # the run started from the user's automaton
    require_proved: bool = False
    notes: tuple[str, ...] = ()  # about the whole run

    @property
    def status(self) -> int:
        """As for `check`; if proof is required, a verdict that is only `tested` gives 3."""
        unproved = any(result.verdict and result.evidence == "tested" for result in self)
        return super().status or 3 * (self.require_proved and unproved)
