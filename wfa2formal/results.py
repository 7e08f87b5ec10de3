"""What `check` and `verify` find, as plain data. `report` puts it into words."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import Flag, auto
from fractions import Fraction
from typing import Any, Literal

import numpy as np

from wfa2formal.alphabet import Alphabet
from wfa2formal.automata import Automaton
from wfa2formal.errors import suggestion
from wfa2formal.options import VerificationOptions
from wfa2formal.query import Query

Verdict = Literal["holds", "violated", "unknown"]
Evidence = Literal["proved", "tested", "searched", "estimated", "inconclusive", "automaton"]
Valuation = dict[str, int | bool]  # of an environment's variables

VERDICTS: dict[bool | None, Verdict] = {True: "holds", False: "violated", None: "unknown"}
CONFIDENCE = 0.99  # of every interval on a network's number
MOST_COUNTEREXAMPLES = 1000  # kept for one query
PASSED, VIOLATED, UNDECIDED = 0, 1, 3  # exit statuses


class Doubt(Flag):
    """What kept an answer from being whole or certain."""

    NONE = 0
    GIVEN_IMPOSSIBLE = auto()  # no input meets the condition after `given`
    TOO_CLOSE = auto()  # the threshold lies within the solver's own error
    MIXED_STATES = auto()  # it depends on states whose members' scores straddle a threshold
    NO_RANGES = auto()  # the automaton's file is too old to hold those scores
    NO_LENGTHS = auto()  # or to hold the sample's lengths
    OUT_OF_TIME = auto()
    UNCONFIRMED = auto()  # a batch gave a witness that plain calls did not bear out
    DEGENERATE_WEIGHTS = auto()  # a few weighted draws outweigh the rest, so there is no interval
    TOO_LARGE = auto()  # some rows' patterns were too large even to search
    CUT_RUNS = auto()  # some runs of a closed loop were stopped before they were settled
    CUT_TEXTS = auto()  # some generated texts were stopped before they were settled


@dataclass(frozen=True)
class Estimate:
    """The network's own number. An exhaustive run has low = estimate = high."""

    estimate: float
    low: float
    high: float
    samples: int
    effective_samples: float | None = None  # of weighted draws: as many plain ones are as good


@dataclass(frozen=True)
class LikelyInput:
    """An input on which the formula holds, or a prefix that settles that, and its chance."""

    tokens: list[str]
    probability: float


@dataclass(frozen=True)
class ModelSize:
    kind: Literal["dtmc", "mdp"]
    states: int
    choices: int
    transitions: int


@dataclass(frozen=True, eq=False)
class Replay:
    """One input, run by plain calls of the user's module. Row 0 is before any token."""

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
    witnesses: int = 0  # among the inputs


@dataclass(frozen=True)
class Refinement:
    """One new extraction, with inputs that the automaton before it wrongly took for witnesses."""

    queries: tuple[str, ...]  # the names of those that asked for it
    inputs: int
    states_before: int
    states_after: int
    corrected: int  # of the inputs, those on which the new automaton is right
    kept: bool  # False if it was no better, so that the earlier automaton stayed


@dataclass(frozen=True, kw_only=True)
class RowResult:
    """The answer for one row. Labels are the top ones on whole inputs."""

    row: int  # from 1
    verdict: Verdict = "unknown"
    witness: list[Any] | None = None  # tokens, or vectors as lists
    label: str | None = None
    witness_label: str | None = None
    other_label: str | None = None  # a second network's, on the witness
    edits: int | None = None  # the witness's, which are the fewest; None if a search found it
    proved_to_edits: int | None = None  # no witness has so few edits
    tokens: list[str] | None = None  # of the row itself, if it has a witness
    vectors: np.ndarray | None = field(default=None, repr=False, compare=False)  # the same, if real
    certified_radius: float | list[float] | None = None  # the largest with a proof of no witness
    certified_times: float | None = field(default=None, repr=False)  # as a multiple of the ball's


@dataclass(frozen=True)
class Counterexample:
    input: list[str] | list[list[float]]
    label: str  # the network's on that whole input
    row: int | None = None  # that it is a variant of
    row_label: str | None = None
    other_label: str | None = None  # a second network's


@dataclass(frozen=True)
class Comparison:
    """Two networks on a whole sample."""

    total: int  # rows
    rows: tuple[int, ...]  # with any differing prediction, from 1
    predictions: dict[tuple[str, str], int]  # by the first network's label and the other's
    shown: tuple[Counterexample, ...]  # the first rows, each up to its first difference

    @property
    def disagreement(self) -> float:
        return len(self.rows) / self.total


def spelt(state: Valuation) -> str:
    return ",".join(f"{name}={str(value).lower()}" for name, value in state.items())


@dataclass(frozen=True)
class LoopStep:
    state: Valuation  # before the action
    observation: str
    action: str
    score: float  # the network's, for that action
    labels: tuple[str, ...]  # of those that the queries name, the environment's after the action


@dataclass(frozen=True)
class LoopRun:
    """A run of a closed loop, whose every action plain calls of the network have confirmed."""

    steps: tuple[LoopStep, ...]
    end: Valuation
    holds: bool  # whether the query's formula holds on it
    goes_on: bool  # no step settles that, but every way to go on from `end` has the same outcome


@dataclass(frozen=True)
class Gathering:
    """The environment's states in which runs were found to meet the formula, or to break it."""

    holds: bool
    states: tuple[tuple[Valuation, float], ...]  # the commonest, each with its share of such runs


@dataclass(frozen=True, kw_only=True)
class Loop:
    """The environment and the controller of a run of `closed_loop`."""

    environment: str
    digest: str  # of its text and its constants
    constants: dict[str, str]
    states: int
    samples_actions: bool
    passing: tuple[str, ...]  # labels that the environment can lose by a move of its own
    tried: tuple[int, ...]  # the nodes of each controller
    nodes: int  # of the one that was kept; 0 if there is none
    exact: bool  # it is the network itself
    agreement: float  # with the network's action, on the controller's own runs
    steps: int  # of those runs


@dataclass(frozen=True, kw_only=True)
class Result:
    """The answer to one query.

    `network` is a mean number of steps, or else the share of inputs on which the formula holds.
    Under `max_probability` and `min_probability`, `witness` is the best input found.
    """

    name: str
    verdict: Verdict | None = None  # None for a plain number
    value: float | None = None  # Storm's number on the automaton, if there is one
    evidence: Evidence = "automaton"
    witness: list[str] | list[list[float]] | None = None  # shows `possible`, or breaks `certain`
    network: Estimate | None = None
    notes: tuple[str, ...] = ()  # as the views word them; filled in last, for the caller
    query: Query = field(repr=False, compare=False)
    doubts: Doubt = field(default=Doubt.NONE, repr=False)
    seconds: float = field(default=0.0, repr=False, compare=False)  # spent on this query alone

    # From the automaton.
    failure: str | None = field(default=None, repr=False)  # the error that left it no value
    bounds: tuple[float, float] | None = field(default=None, repr=False)  # on the true `value`
    property: str | None = field(default=None, repr=False)  # as Storm saw it
    model: ModelSize | None = field(default=None, repr=False)
    witness_path: tuple[int, ...] | None = field(default=None, repr=False)  # states, start first
    witness_probability: float | None = field(default=None, repr=False)  # of that path
    curve: tuple[float, ...] | None = field(default=None, repr=False)  # `within` 1, 2, ...

    # From the network.
    replay: Replay | None = field(default=None, repr=False)  # of `witness`
    exhaustive: bool = field(default=False, repr=False)  # every input of the set was run
    proved_to_length: int | None = field(default=None, repr=False)  # no witness is this short
    shortest: bool = field(default=False, repr=False)  # no witness is shorter than `witness`
    obstacle: str | None = field(default=None, repr=False)  # why there are no sound bounds
    likeliest: tuple[LikelyInput, ...] = field(default=(), repr=False)  # of a rare event
    rows: tuple[RowResult, ...] = field(default=(), repr=False)  # under `for row`, in order
    counterexamples: tuple[Counterexample, ...] = field(default=(), repr=False)  # shortest first
    attempts: tuple[Attempt, ...] = field(default=(), repr=False)
    run: LoopRun | None = field(default=None, repr=False)  # `witness`, or else a typical failure
    gathering: Gathering | None = field(default=None, repr=False)


@dataclass(frozen=True, kw_only=True)
class Verification:
    """How a run of `verify` went, beyond its answers."""

    options: VerificationOptions
    network_digest: str
    network_description: str
    sample_digest: str
    calls: int  # outputs read from the network, extraction included
    automaton_given: bool = False
    paired: bool = False  # a second network stood beside the first
    refinements: tuple[Refinement, ...] = ()


@dataclass(frozen=True, eq=False, kw_only=True)
class ResultSet:
    """The answers in the order of their queries. Index them by name or position."""

    results: tuple[Result, ...]
    text: str = field(repr=False)  # of all the queries, with their definitions
    alphabet: Alphabet = field(repr=False)
    labels: tuple[str, ...] = field(repr=False)
    token_counts: np.ndarray = field(repr=False)  # (tokens,) in the sample
    surrogate: Automaton | None  # the automaton that was used, if one was
    verification: Verification | None = field(default=None, repr=False)  # None from `check`
    comparison: Comparison | None = field(default=None, repr=False)  # from `compare`
    loop: Loop | None = field(default=None, repr=False)  # from `closed_loop`

    def __getitem__(self, key: str | int) -> Result:
        if isinstance(key, int):
            return self.results[key]
        named = {result.name: result for result in self}
        if key not in named:
            raise KeyError(f"There is no query named {key!r}.{suggestion(key, named)}")
        return named[key]

    def __contains__(self, name: object) -> bool:
        return any(result.name == name for result in self)

    def __iter__(self) -> Iterator[Result]:
        return iter(self.results)

    def __len__(self) -> int:
        return len(self.results)

    @property
    def unknown_share(self) -> float | None:
        """The share of the sample's tokens that were read as `unknown`, if there is a sample."""
        if not self.token_counts.any():
            return None
        unknown = self.alphabet.unknown
        count = 0 if unknown is None else self.token_counts[self.alphabet.ids[unknown]]
        return float(count / self.token_counts.sum())

    @property
    def status(self) -> int:
        """The exit status: 1 if something is violated, else 3 if something is undecided, else 0."""
        statuses = set(map(self.status_of, self))
        return VIOLATED if VIOLATED in statuses else max(statuses, default=PASSED)

    def status_of(self, result: Result) -> int:
        options = self.verification.options if self.verification else VerificationOptions()
        if result.verdict == "unknown":
            return PASSED if result.evidence in options.accept and _favoured(result) else UNDECIDED
        if result.verdict == "holds" and options.require not in (None, result.evidence):
            return UNDECIDED
        return VIOLATED if result.verdict == "violated" else PASSED


def _favoured(result: Result) -> bool:
    """Whether the claim holds if what was not found does not exist."""
    query = result.query
    if result.evidence != "searched":
        return True
    if not (result.rows and query.bound):
        return query.question.minimises
    held = ("holds", "unknown") if query.question.minimises else ("holds",)
    share = Fraction(sum(row.verdict in held for row in result.rows), len(result.rows))
    return bool(query.bound.decide(share, share))
