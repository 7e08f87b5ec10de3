"""The chain behind `observed`: states refined by what they forget of an input's course.

Counts by state alone would end inputs at any length, and let one input meet a label afresh again
and again. So a node also knows the network's top label, the step, and which labels have been on
top. A chain of counts keeps how often each node is visited, so what nodes know comes out right.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from wfa2formal.automata import Observed
from wfa2formal.deadline import Deadline
from wfa2formal.extraction.counting import count_steps, pair_counts
from wfa2formal.sequences import Sequences, ranges

# A checker takes seconds over PRISM text with this many states, and minutes over four times that.
CLOCK_NODES, HISTORY_NODES = 5_000, 6_000
# Accuracy is worth a larger chain: for sharp lengths, such as one for all inputs, and for labels.
LENGTH_GAP, LENGTH_NODES = 0.04, 30_000
LABEL_GAP, DOUBLINGS = 0.015, 3
COMPARED_STEPS, COMPARED_LABELS = 200, 32  # keeps a comparison to a fraction of a second
SURVEYED_PREFIXES = 1 << 21  # enough to see which nodes are common, in bounded memory


class _Prefixes(NamedTuple):
    """Some sequences, and for each prefix what a node may know of it."""

    sequences: Sequences
    top: np.ndarray
    kind: np.ndarray  # its state and top label as one number, below `kinds`
    kinds: int
    history: np.ndarray

    def cells(self, clock: int) -> np.ndarray:
        return spans(self.sequences.depths, clock) * self.kinds + self.kind

    def nodes(self, clock: int, kept: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The keys of the nodes that occur, and each prefix's place among them."""
        cells = self.cells(clock)
        codes = self.history + cells.astype(np.uint64)
        place = np.searchsorted(kept, codes) % len(kept)
        keys = cells * (len(kept) + 1) + np.where(kept[place] == codes, place + 1, 0)
        found, node = np.unique(keys, return_inverse=True)
        return found, node.astype(np.int32)


def observed_chain(
    sample: Sequences, path: np.ndarray, top: np.ndarray, clock: int | None, deadline: Deadline
) -> tuple[Observed, int]:
    """The counts, from each prefix's state and top label, and the steps counted one by one."""
    labels = int(top.max()) + 1
    kinds, parts = (int(path.max()) + 1) * labels, 1 + sample.prefix_count // SURVEYED_PREFIXES

    def prefixes(rows: np.ndarray) -> _Prefixes:
        part = sample.select(rows)
        places = ranges(sample.empty_prefixes[rows], part.lengths + 1)
        kind = path[places] * np.int64(labels) + top[places]
        return _Prefixes(part, top[places], kind, kinds, _history(part, top[places]))

    survey = prefixes(np.arange(0, len(sample), parts))
    clock = clock or _clock(survey)
    kept = _kept_histories(survey, clock, deadline)
    chunks = map(prefixes, np.array_split(np.arange(len(sample)), parts)) if parts > 1 else [survey]
    numbered = [chunk.nodes(clock, kept) for chunk in chunks]
    keys = np.unique(np.concatenate([found for found, _ in numbered]))
    walk = [np.searchsorted(keys, found).astype(np.int32)[node] for found, node in numbered]
    state, label = np.divmod(keys // (len(kept) + 1) % kinds, labels)
    counts = count_steps(sample, np.concatenate(walk), len(keys))
    return replace(counts, state=state, top=label), clock


def spans(steps: np.ndarray, clock: int) -> np.ndarray:
    """The first `clock` steps have a span each. A later span has one step in `clock` of its own.

    >>> spans(np.arange(12), 2).tolist()
    [0, 1, 2, 3, 4, 4, 5, 5, 5, 6, 6, 6]
    """
    later = clock + np.ceil(clock * np.log(np.maximum(steps, clock) / clock))
    return np.minimum(steps, later.astype(np.int64))


def _clock(survey: _Prefixes) -> int:
    """The finest clock that is affordable."""
    lengths, width = survey.sequences.lengths, survey.kinds
    clock = max(int(lengths.max()), 1)
    steps, kinds = np.divmod(np.unique(survey.cells(clock)), width)
    while clock > 1:
        nodes, coarser = len(np.unique(spans(steps, clock) * width + kinds)), 2 * clock // 3
        needed = nodes <= LENGTH_NODES and _length_gap(lengths, coarser) > LENGTH_GAP
        if nodes <= CLOCK_NODES or needed:
            break
        clock = coarser
    return clock


def _length_gap(lengths: np.ndarray, clock: int) -> float:
    """A high estimate of the error in the chain's share of inputs up to a length.

    The stay in a span of w steps is geometric, with a variance of w(w - 1). That blurs lengths.
    """
    shares = np.cumsum(np.bincount(lengths)) / len(lengths)
    steps = np.arange(len(shares))
    span = spans(steps, clock)
    blur = np.sqrt(np.cumsum(np.bincount(span)[span] - 1))
    blurred = np.interp(steps - blur, steps, shares) + np.interp(steps + blur, steps, shares)
    return float(np.abs(blurred / 2 - shares).max())


def _history(sequences: Sequences, top: np.ndarray) -> np.ndarray:
    """Per prefix, a hash of the set of labels that have been on top after its tokens."""
    steps, labels = sequences.steps, int(top.max(initial=0)) + 1
    owners = np.repeat(np.arange(len(sequences)), sequences.lengths)
    firsts = steps[np.unique(owners * labels + top[steps], return_index=True)[1]]
    codes = np.zeros(sequences.prefix_count, np.uint64)
    codes[firsts] = np.random.default_rng(0).integers(2**64, size=labels, dtype="u8")[top[firsts]]
    sums = np.cumsum(codes)
    return sums - np.repeat(sums[sequences.empty_prefixes], sequences.lengths + 1)


def _kept_histories(survey: _Prefixes, clock: int, deadline: Deadline) -> np.ndarray:
    """The sorted codes of the commonest histories, which get a node. A cell's others share one."""
    cells = survey.cells(clock)
    codes, firsts, counts = np.unique(
        survey.history + cells.astype(np.uint64), return_index=True, return_counts=True
    )
    _, cell, histories = np.unique(cells[firsts], return_inverse=True, return_counts=True)
    order = np.argsort(-counts, kind="stable")
    wanted = codes[order[histories[cell[order]] > 1]]  # an only history needs no node of its own
    long = survey.sequences.lengths.max() > COMPARED_STEPS  # so a gap could go unseen
    for doubling in range(DOUBLINGS + 1):
        most = max(HISTORY_NODES, long * len(histories)) << doubling
        kept = np.unique(np.append(wanted[:most], np.uint64(0)))
        if long or most >= len(wanted) or deadline.passed:
            break
        if _label_gap(survey, survey.nodes(clock, kept)[1]) <= LABEL_GAP:
            break
    return kept


def _label_gap(survey: _Prefixes, node: np.ndarray) -> float:
    """The chain's worst error in the chance that a label has been on top by some step."""
    sequences, steps, size = survey.sequences, survey.sequences.steps, int(node.max()) + 1
    labels = np.argsort(-np.bincount(survey.top[steps]), kind="stable")[:COMPARED_LABELS]
    shares = 1 / np.bincount(node)[node[steps - 1]]
    onward = pair_counts(node[steps], node[steps - 1], (size, size), shares)
    arrives = np.zeros((size, len(labels)), bool)
    arrives[node] = survey.top[:, None] == labels
    firsts = steps[survey.history[steps] != survey.history[steps - 1]]
    depths, new = sequences.depths[firsts], survey.top[firsts, None] == labels
    waiting, gap, worst = np.zeros(arrives.shape), np.zeros(len(labels)), 0.0
    waiting[0] = 1
    for step in range(1, int(sequences.lengths.max()) + 1):
        waiting = onward @ waiting
        gap += (waiting * arrives).sum(axis=0) - new[depths == step].sum(axis=0) / len(sequences)
        waiting[arrives], worst = 0, max(worst, np.abs(gap).max())
    return worst
