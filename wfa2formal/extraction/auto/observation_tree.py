"""The prefixes that the network has been run on, as a tree of distinct nodes."""

from collections.abc import Iterator

import numpy as np

from wfa2formal.extraction.auto.outcomes import Outcomes
from wfa2formal.extraction.auto.variants import Supply
from wfa2formal.extraction.counting import first_in_groups, normalised, pair_counts
from wfa2formal.extraction.job import Job
from wfa2formal.extraction.tracing import prefixes_per_trace
from wfa2formal.networks import States
from wfa2formal.sequences import Sequences

ROOT = 0
MOST_NODES = 400_000  # every round of splitting sorts them all
MOST_NUMBERS = 1 << 27  # 512 MB in all nodes' states and scores
LEAST_ROOM = 30_000  # nodes; where scores would crowd them out, scores are read again instead
SCORES_AT_ONCE = 1 << 22  # they stay in the processor's outer cache
MOST_REREAD_TOKENS = 2_500_000  # a black box rereads a node's whole prefix on every call
VARIANT_WEIGHT, ASKED_WEIGHT = 0.3, 0.1  # the sample outvotes inputs that were made up
COUNTEREXAMPLE_SHARE = 0.2  # enough for them to win their rows, and not to spoil the others
END_DECAY = 0.8  # so a classifier's last five steps or so count most
LEAST_NOVELTY = 0.05  # with fewer new prefixes, more inputs only repeat the old
TIME_SHARE = 0.2  # each node is run again for every test above its leaf
RARE = 1e-3  # an outcome of fewer prefixes may be missing from the first nodes


class ObservationTree:
    """Node 0 is the empty prefix; any other is its parent and one token. Nodes are only added.

    `visits` counts the inputs that pass through each node, those not from the sample for less.
    """

    def __init__(self, job: Job, supply: Supply) -> None:
        network = job.network
        self.network, self.supply = network, supply
        self.outcome_of = Outcomes(job.focus, len(network.labels))
        start = network.start()
        self.room = min(MOST_NODES, network.cost.rows(MOST_NUMBERS))
        crowded = len(network.labels) * LEAST_ROOM > MOST_NUMBERS and not network.cost.rereads
        if crowded:
            self.room = min(LEAST_ROOM, max(MOST_NUMBERS // start.size, 1))
        affordable = 2 + int(MOST_REREAD_TOKENS / supply.mean_prefixes)
        capacity = min(self.room, affordable) if network.cost.rereads else self.room
        self._budget, self._capacity = job.budget, job.budget.outputs(capacity, TIME_SHARE)
        outputs = network.read(start)
        self._states, self._scores = start, None if crowded else outputs.scores
        self.outcome = self.outcome_of(outputs)
        self.parent, self.token, self.depth = np.zeros((3, 1), np.int64)
        self.visits, self._endings = np.zeros((2, 1))
        self.in_sample = np.ones(1, bool)
        self._novelty = 1.0  # the share of the latest inputs' prefixes that were new
        self._counterexample_nodes = self.add(
            job.budget.part(job.focus.inputs, TIME_SHARE), weight=0
        )
        if job.focus.ranges:
            self.add(self._rare_prefixes(job.budget.part(job.building, TIME_SHARE / 2)))
        self._reserved = len(self)

    def __len__(self) -> int:
        return len(self.parent)

    @property
    def states(self) -> States:
        return self._states[: len(self)]

    @property
    def weight(self) -> np.ndarray:
        """What an error at each node costs. A classifier is judged at the end of its input."""
        return self.visits + self._endings

    def scores(self, count: int) -> Iterator[tuple[slice, np.ndarray]]:
        """The first `count` nodes, some at a time, and their scores."""
        for nodes in self._blocks(0, count):
            if self._scores is None:
                yield nodes, self.network.read(self._states[nodes]).scores
            else:
                yield nodes, self._scores[nodes]

    def mean_scores(
        self, groups: np.ndarray, weights: np.ndarray, around: np.ndarray | None = None
    ) -> np.ndarray:
        """Per group of the first nodes, the mean scores or their mean distance from `around`."""
        shares = normalised(
            pair_counts(groups, np.arange(len(groups)), (groups.max() + 1, len(groups)), weights)
        )
        columns = shares.astype(np.float32).tocsc()
        means = np.zeros((shares.shape[0], len(self.network.labels)), np.float32)
        for nodes, scores in self.scores(len(groups)):
            values = scores if around is None else np.abs(scores - around[groups[nodes]])
            if around is not None and nodes.start == ROOT:
                values[ROOT] *= self.network.answers_empty
            present = np.flatnonzero(np.bincount(groups[nodes]))
            means[present] += columns[:, nodes][present] @ values
        return means

    def fill(self, nodes: int) -> int:
        """Take inputs until about that many nodes follow the counterexamples'; returns that total.

        It gives up early where the inputs keep repeating themselves.
        """
        nodes = min(nodes, self._capacity)
        for _ in range(3):
            known = len(self)
            if known - self._reserved >= 0.8 * nodes or self._novelty < LEAST_NOVELTY:
                break
            in_sample = not self.supply.exhausted
            inputs = self.supply.take(int((nodes + self._reserved - known) / self._novelty))
            inputs = self._budget.part(inputs, 2 * TIME_SHARE)
            self.add(inputs, weight=1 if in_sample else VARIANT_WEIGHT, in_sample=in_sample)
            if inputs.prefix_count > 1000:
                self._novelty = (len(self) - known) / inputs.prefix_count
            # Counterexamples keep a fixed share of the weight, so that they win their rows.
            if len(stressed := self._counterexample_nodes):
                share = COUNTEREXAMPLE_SHARE * inputs.prefix_count / len(stressed)
                np.add.at(self.visits, stressed, share)
        return nodes + self._reserved

    def add(self, inputs: Sequences, *, weight: float = 1, in_sample: bool = False) -> np.ndarray:
        """Add every prefix of the inputs, and return the node of each."""
        network, tokens, count = self.network, len(self.network.alphabet), len(self)
        by_key = 1 + np.argsort(known := self.parent[1:] * tokens + self.token[1:])
        known, by_key = np.append(known[by_key - 1], np.iinfo(np.int64).max), np.append(by_key, 0)
        path, added = np.full(inputs.prefix_count, ROOT), []
        order, columns = inputs.columns()
        starts = inputs.empty_prefixes[order]
        for depth, column in enumerate(columns, 1):
            places = starts[: len(column)] + depth
            keys = path[places - 1] * tokens + column
            found = np.searchsorted(known, keys)
            missing = known[found] != keys
            fresh, which = np.unique(keys[missing], return_inverse=True)
            path[places] = by_key[found]
            path[places[missing]] = count + which
            if len(fresh):
                parents, last = np.divmod(fresh, tokens)
                states = network.advance(self._states[parents], last)
                self._states, count = _stored(self._states, count, states), count + len(fresh)
                added.append((parents, last, np.full(len(fresh), depth)))
        if added:
            self._register(*map(np.concatenate, zip(*added, strict=True)))
        self.visits += weight * np.bincount(path, minlength=count)
        if network.task == "classifier":
            self._endings += weight * np.bincount(path, self._end_emphasis(inputs), count)
        self.in_sample[path] |= in_sample
        return path

    def ask(self, parents: np.ndarray, tokens: np.ndarray) -> None:
        """Add these children, none of which is a node yet."""
        states = self.network.advance(self.states[parents], tokens)
        self._states = _stored(self._states, len(self), states)
        self._register(parents, tokens, self.depth[parents] + 1)
        self.visits[-len(parents) :] = ASKED_WEIGHT

    def prefixes(self, nodes: np.ndarray) -> Sequences:
        result = Sequences.from_lengths(np.zeros(self.depth[nodes].sum()), self.depth[nodes])
        starts = result.offsets[:-1]
        while (deep := nodes != ROOT).any():
            nodes, starts = nodes[deep], starts[deep]
            result.tokens[starts + self.depth[nodes] - 1] = self.token[nodes]
            nodes = self.parent[nodes]
        return result

    def _blocks(self, first: int, past: int) -> Iterator[slice]:
        size = max(SCORES_AT_ONCE // len(self.network.labels), 1)
        return (slice(begin, min(begin + size, past)) for begin in range(first, past, size))

    def _rare_prefixes(self, sample: Sequences) -> Sequences:
        """The shortest prefix with each rare outcome, so that it gets a state of its own."""
        chunks = sample.chunks(prefixes_per_trace(self.network))
        answers = (self.network.answers(chunk, every_prefix=True) for chunk in chunks)
        outcomes = np.concatenate(list(map(self.outcome_of, answers)))[sample.steps]
        firsts = first_in_groups(outcomes, sample.depths[sample.steps])
        rare = np.bincount(outcomes)[outcomes[firsts]] < RARE * len(outcomes)
        return sample.prefixes(sample.steps[firsts[rare]])

    def _end_emphasis(self, inputs: Sequences) -> np.ndarray:
        """Per prefix: as much weight again as the input has, spread over its last steps."""
        lengths = np.repeat(inputs.lengths, inputs.lengths + 1)
        return lengths * (1 - END_DECAY) * END_DECAY ** (lengths - inputs.depths)

    def _register(self, parents: np.ndarray, tokens: np.ndarray, depths: np.ndarray) -> None:
        """Make nodes of the states that were stored last."""
        for nodes in self._blocks(len(self), len(self) + len(parents)):
            outputs = self.network.read(self._states[nodes])
            if self._scores is not None:
                self._scores = _stored(self._scores, nodes.start, outputs.scores)
            self.outcome = np.append(self.outcome, self.outcome_of(outputs))
        self.parent, self.token = np.append(self.parent, parents), np.append(self.token, tokens)
        self.depth = np.append(self.depth, depths)
        self.visits = np.append(self.visits, np.zeros(len(parents)))
        self._endings = np.append(self._endings, np.zeros(len(parents)))
        self.in_sample = np.append(self.in_sample, np.zeros(len(parents), bool))


def _stored(buffer: np.ndarray, used: int, rows: np.ndarray) -> np.ndarray:
    """The buffer with `rows` after its used part. It grows by doubling, as states are bulky."""
    if used + len(rows) > len(buffer):
        larger = np.empty((2 * (used + len(rows)), *buffer.shape[1:]), buffer.dtype)
        larger[:used] = buffer[:used]
        buffer = larger
    buffer[used : used + len(rows)] = rows
    return buffer
