"""A Moore machine whose states are corners of the hidden units' cube.

Wermter: "Lazy Neural Network Learning for Building Symbolic Transducers". There outputs sit on
edges, so a state here is a corner together with an output. A one-hot output corner is the top
label, and any other takes the top label too, so outputs need no snapping of their own.
"""

from __future__ import annotations

import logging
from collections import Counter
from dataclasses import dataclass

import numpy as np
from scipy.sparse import eye_array

from wfa2formal.automata import Automaton, RowSource
from wfa2formal.automata.minimisation import access_inputs, reachable_part
from wfa2formal.errors import LimitError, UsageError
from wfa2formal.extraction.counting import count_steps, pair_counts, ranking_with_top
from wfa2formal.extraction.job import Job
from wfa2formal.extraction.observing import observe
from wfa2formal.extraction.tally import Answers
from wfa2formal.extraction.tracing import prefixes_per_trace, subsample
from wfa2formal.nearest import nearest
from wfa2formal.networks import Capability, States
from wfa2formal.sequences import Sequences, row_keys

log = logging.getLogger(__name__)

SURVEYED_PREFIXES = 50_000  # enough to show the units' range and the common corners
DEFAULT_STATES = 2_000  # a wide network has a corner for nearly every prefix
# States x tokens, and states x labels. Each entry that the sample lacks is a step of the network.
DEFAULT_TABLE_ENTRIES, MAX_TABLE_ENTRIES = 1_000_000, 10_000_000
CENTRE = 0
UNSEEN = -1


def extract_wermter(job: Job) -> Automaton:
    network, building = job.network, job.budget.part(job.building, 0.2)
    resolution = int(job.options.resolution or 2)
    if not network.offers(Capability.RESUME):
        raise UsageError(
            "The method 'corners' snaps hidden states, and this network shows none. "
            f"{network.description} Use `--kind moore` with the default method."
        )
    size = prefixes_per_trace(network)
    survey = subsample(
        building, min(SURVEYED_PREFIXES, size), np.random.default_rng(job.options.seed)
    )
    surveyed = network.trace(survey)[survey.steps]
    corners = _Corners(job, Grid.around(network.hidden(surveyed), resolution))
    corners.place(surveyed)  # a random part goes first, so common corners get the states

    path = np.concatenate([corners.path(chunk) for chunk in building.chunks(size)])
    observed, conflicts = _majorities(building, path, len(corners), len(network.alphabet))
    successor = _completed(observed, corners)
    shares, scores = Answers(network, building).tally(path, len(corners), corners.members)
    top = shares.argmax(axis=1)
    row_source = np.full(successor.shape, RowSource.ASKED, np.uint8)
    row_source[: len(observed)][observed != UNSEEN] = RowSource.OBSERVED

    kept, successor = reachable_part(successor, CENTRE)
    automaton = job.automaton(
        start=CENTRE,
        token_class=np.arange(len(network.alphabet)),
        row_of=successor,
        rows=eye_array(len(kept), format="csr"),
        row_source=row_source[kept],
        top=top[kept],
        scores=scores[kept],
        final=ranking_with_top(scores[kept], top[kept]),
        examples=access_inputs(successor, np.arange(len(network.alphabet))),
        state_names=corners.names(kept),
        provenance=job.provenance(
            "corners",
            settings={"resolution": resolution, "range": corners.grid.range_name},
            stopped=corners.stopped,
            notes=[conflicts],
        ),
    )
    return observe(job, automaton)


@dataclass(frozen=True, eq=False)
class Grid:
    """Evenly spaced points from `low` to `high` on each axis. With two, the cube's corners."""

    low: float
    high: np.ndarray  # (units,)
    resolution: int

    @classmethod
    def around(cls, hidden: np.ndarray, resolution: int) -> Grid:
        """The range of tanh if any value is negative; else that of a sigmoid, or of a ReLU."""
        if hidden.min(initial=0) < 0:
            return cls(-1, np.ones(hidden.shape[1], np.float32), resolution)
        return cls(0, hidden.max(axis=0, initial=1), resolution)

    @property
    def range_name(self) -> str:
        return f"{self.low:g} to " + ("1" if np.all(self.high == 1) else "each unit's highest")

    def snap(self, hidden: np.ndarray) -> np.ndarray:
        """On each axis, the number of the nearest point. Halfway goes to the lower."""
        last = self.resolution - 1
        # Measured from the middle, so that a tiny value keeps its sign.
        offsets = (hidden - (self.low + self.high) / 2) * (last / (self.high - self.low))
        numbers = np.ceil(offsets) if last % 2 else np.ceil(offsets - 0.5)
        return np.clip(numbers + last // 2, 0, last).astype(np.uint8)

    def name(self, point: np.ndarray) -> str:
        return ("" if self.resolution <= 10 else ".").join(map(str, point.tolist()))


class _Corners:
    """The states so far: the centre, then (corner, label) pairs for as long as there is room."""

    def __init__(self, job: Job, grid: Grid) -> None:
        self.network, self.grid, self._job = job.network, grid, job
        self._width = max(len(self.network.alphabet), len(self.network.labels))
        default = min(DEFAULT_STATES, max(2, DEFAULT_TABLE_ENTRIES // self._width))
        self._wanted = job.states or default
        rows = job.budget.outputs(self._wanted * len(self.network.alphabet), 0.3)
        self._most = min(self._wanted, max(2, rows // len(self.network.alphabet)))
        self.members = self.network.start()  # for each state, a state of the network that is there
        self.stopped = ""
        self._points = grid.snap(self.network.hidden(self.members))
        self._labels = np.array([-1])  # the centre has no corner, so nothing comes back to it
        self._numbers: dict[bytes, int] = {}

    def __len__(self) -> int:
        return len(self.members)

    def path(self, sequences: Sequences) -> np.ndarray:
        """The state of each prefix."""
        path, steps = np.full(sequences.prefix_count, CENTRE, np.int32), sequences.steps
        path[steps] = self.place(self.network.trace(sequences)[steps])
        return path

    def place(self, members: States) -> np.ndarray:
        """The state of each member: its own pair if that has room, or else the nearest."""
        points = self.grid.snap(self.network.hidden(members))
        labels = self.network.read(members).top
        pairs = np.hstack([points, labels.astype(">u4")[:, None].view(np.uint8)])
        keys, firsts, inverse, counts = np.unique(
            row_keys(pairs), return_index=True, return_inverse=True, return_counts=True
        )
        points, labels = points[firsts], labels[firsts]
        states = np.array([self._numbers.get(key, UNSEEN) for key in keys.tolist()], np.int32)

        new = np.flatnonzero(states == UNSEEN)
        new = new[np.argsort(-counts[new], kind="stable")]
        new = new[self._admitted(labels[new])]
        states[new] = len(self) + np.arange(len(new))
        self._numbers.update(zip(keys[new].tolist(), states[new].tolist(), strict=True))
        self.members = np.concatenate([self.members, members[firsts[new]]])
        self._points = np.concatenate([self._points, points[new]])
        self._labels = np.concatenate([self._labels, labels[new]])

        for label in np.unique(labels[states == UNSEEN]):
            strays = (states == UNSEEN) & (labels == label)
            homes = np.flatnonzero(self._labels == label)
            homes = homes if len(homes) else np.arange(min(1, len(self) - 1), len(self))
            states[strays] = homes[nearest(points[strays], self._points[homes])]
        return states[inverse]

    def _admitted(self, labels: np.ndarray) -> np.ndarray:
        """Which of some new pairs, commonest first, become states. Each label gets one first."""
        late = self._job.out_of_time and len(self) > 1
        room = 0 if late else self._most - len(self)
        if len(labels) > room:
            hurried = late or self._most < self._wanted
            limit = "the time budget" if hurried else f"the limit of {self._most:,} states"
            self.stopped = f"at {limit}; rarer corners joined the nearest state"
        if (len(self) + min(room, len(labels))) * self._width > MAX_TABLE_ENTRIES:
            raise LimitError(
                f"The corners need more than {MAX_TABLE_ENTRIES:,} entries, at {self._width:,} for "
                f"each state. Give `--states {MAX_TABLE_ENTRIES // self._width}` or fewer."
            )
        distinct, leaders = np.unique(labels, return_index=True)
        waits = np.ones(len(labels), bool)
        waits[leaders] = np.isin(distinct, self._labels)
        return np.argsort(waits, kind="stable")[:room]

    def names(self, states: np.ndarray) -> tuple[str, ...]:
        """A state's corner, with its output where that corner has several."""
        bits = [self.grid.name(self._points[state]) for state in states[1:]]
        uses = Counter(bits)
        names = (
            name if uses[name] == 1 else f"{name}/{self.network.labels[label]}"
            for name, label in zip(bits, self._labels[states[1:]], strict=True)
        )
        return ("centre", *names)


def _majorities(
    sequences: Sequences, path: np.ndarray, states: int, tokens: int
) -> tuple[np.ndarray, str]:
    """The commonest target of each (state, token) that occurs, and a report of the conflicts."""
    steps = count_steps(sequences, path, states)
    pairs, row = np.unique(steps.source * tokens + steps.token, return_inverse=True)
    votes = pair_counts(row, steps.target, (len(pairs), states), steps.count)
    successor = np.full((states, tokens), UNSEEN, np.int32)
    successor.flat[pairs] = votes.argmax(axis=1)
    outvoted = steps.count[successor[steps.source, steps.token] != steps.target].sum()
    return successor, (
        f"Conflicts: {np.count_nonzero(np.diff(votes.indptr) > 1):,} of {len(pairs):,} observed "
        f"rows led to several states. The majority outvoted {outvoted:,} of "
        f"{len(sequences.tokens):,} steps."
    )


def _completed(observed: np.ndarray, corners: _Corners) -> np.ndarray:
    """Ask the network for each unseen row, and for the rows of the corners that this finds."""
    successor, network = observed.copy(), corners.network
    size = prefixes_per_trace(network)
    while len(unseen := np.flatnonzero(successor == UNSEEN)):
        log.info("Asking the network for %d rows of %d states", len(unseen), len(corners))
        for first in range(0, len(unseen), size):
            states, tokens = np.divmod(unseen[first : first + size], successor.shape[1])
            reached = network.advance(corners.members[states], tokens)
            successor[states, tokens] = corners.place(reached)
        added = (0, len(corners) - len(successor))
        successor = np.pad(successor, (added, (0, 0)), constant_values=UNSEEN)
    return successor
