"""The two ways to run a network on many inputs: from stored states, or from the start each time.

Engines take alphabet ids, add the markers, cut work into batches and return raw outputs.
"""

import time
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from wfa2formal.networks.backend import Backend, Capability, Recurrence, States
from wfa2formal.networks.cost import Meter
from wfa2formal.networks.signature import Signature
from wfa2formal.sequences import Sequences, row_keys

# Large enough to hide the cost of a call; larger batches only fall out of the cache.
_BATCH_VALUES = 1 << 19  # rows times width
_CALL_VALUES = 1 << 20  # rows times steps times width
_LEAST_WIDTH = 128  # stands for the layers inside, whose sizes a black box does not show


@dataclass(eq=False)
class Engine:
    _backend: Backend
    _signature: Signature
    _table: np.ndarray  # the network's input for each alphabet id
    _blank: np.ndarray  # (values,) stands for the output that an empty input lacks
    _meter: Meter

    def __post_init__(self) -> None:
        self._width = max(_LEAST_WIDTH, len(self._blank), self._backend.input_width)  # per token

    def call(self, inputs: np.ndarray) -> np.ndarray:
        """Raw outputs from a plain call on whole inputs of one length."""
        inputs = self._signature.framed(inputs)
        if inputs.shape[1] or self._backend.takes_empty:
            return self._meter.call(self._backend.call, inputs)
        return np.tile(self._blank, (len(inputs), 1))

    def _inputs(self, sequences: Sequences, positions: np.ndarray) -> np.ndarray:
        if sequences.vectors is not None:
            return sequences.vectors[positions]
        return self._table[sequences.tokens[positions]]

    def _raw(self, *shape: int) -> np.ndarray:
        return np.empty((*shape, len(self._blank)), self._blank.dtype)


class Stepped(Engine):
    """A state is a row of numbers, and each token is read once."""

    def __post_init__(self) -> None:
        super().__post_init__()
        self._recurrence: Recurrence = self._backend.capabilities[Capability.RESUME]
        self._origin = self._recurrence.initial(self._blank)
        self._width = max(self._width, self._origin.size)
        self.batch_size = self._backend.max_batch or max(_BATCH_VALUES // self._width, 256)
        self._origin = self._feed(self._origin, self._signature.opening[None])

    def start(self, count: int) -> States:
        return np.repeat(self._origin, count, axis=0)

    def advance(self, states: States, tokens: np.ndarray) -> States:
        return self._feed(states, self._table[tokens])

    def hidden(self, states: States) -> np.ndarray:
        return self._recurrence.hidden(states)

    def read(self, states: States) -> np.ndarray:
        raw, closing = self._raw(len(states)), self._signature.closing
        for rows in _slices(len(states), self.batch_size):
            batch = states[rows]
            if len(closing):
                batch = self._feed(batch, np.tile(closing, (len(batch), 1)))
            raw[rows] = self._recurrence.output(batch)
        return raw

    def run(self, sequences: Sequences, origins: States | None) -> States:
        states = self.start(len(sequences)) if origins is None else origins.copy()
        for members in self._batches(sequences):
            states[members] = self._finish(sequences, members, states[members])
        return states

    def trace(self, sequences: Sequences) -> States:
        states = np.empty((sequences.prefix_count, *self._origin.shape[1:]), self._origin.dtype)
        for prefixes, batch in self._walk(sequences):
            states[prefixes] = batch
        return states

    def answers(self, sequences: Sequences, every_prefix: bool) -> np.ndarray:
        raw = self._raw(sequences.prefix_count if every_prefix else len(sequences))
        if not every_prefix:
            for members in self._batches(sequences):
                raw[members] = self.read(self._finish(sequences, members, self.start(len(members))))
        elif self._recurrence.shows_steps and not len(self._signature.closing):
            raw[sequences.empty_prefixes] = self.read(self._origin)
            for members in self._batches(sequences):
                self._finish(sequences, members, self.start(len(members)), raw)
        elif self._origin.size < len(self._blank):  # a wide output is read best in full batches
            return self.read(self.trace(sequences))
        else:
            for prefixes, batch in self._walk(sequences):
                raw[prefixes] = self.read(batch)
        return raw

    def _batches(self, sequences: Sequences) -> Iterator[np.ndarray]:
        """Sequences of similar length, longest first."""
        order = np.argsort(-sequences.lengths, kind="stable")
        return (order[rows] for rows in _slices(len(order), self.batch_size))

    def _finish(
        self,
        sequences: Sequences,
        members: np.ndarray,
        states: States,
        raw: np.ndarray | None = None,
    ) -> States:
        """Move `states` to the ends of a batch, in one stretch from each length to the next."""
        lengths, starts = sequences.lengths[members], sequences.offsets[members]
        for begin, end in pairwise(np.union1d(0, lengths)):
            alive = np.count_nonzero(lengths >= end)
            positions = starts[:alive, None] + np.arange(begin, end)
            steps = None if raw is None else self._raw(*positions.shape)
            states[:alive] = self._feed(states[:alive], self._inputs(sequences, positions), steps)
            if raw is not None:
                raw[positions + members[:alive, None] + 1] = steps
        return states

    def _walk(self, sequences: Sequences) -> Iterator[tuple[np.ndarray, States]]:
        """Positions in an array per prefix, and the states there."""
        for members in self._batches(sequences):
            lengths, starts = sequences.lengths[members], sequences.offsets[members]
            states = self.start(len(members))
            yield starts + members, states
            for step, alive in enumerate(len(members) - np.cumsum(np.bincount(lengths))[:-1]):
                positions = starts[:alive] + step
                states = self._feed(states[:alive], self._inputs(sequences, positions[:, None]))
                yield positions + members[:alive] + 1, states

    def _feed(self, states: States, inputs: np.ndarray, steps: np.ndarray | None = None) -> States:
        if 0 < len(states) <= self.batch_size and inputs.shape[1] == 1:  # a search's every step
            return self._fed(states, inputs, steps)
        result = np.empty(states.shape, self._origin.dtype)
        for rows in _slices(len(states), self.batch_size):
            batch = states[rows]
            for span in _slices(inputs.shape[1], max(_CALL_VALUES // self._width // len(batch), 1)):
                seen = None if steps is None else steps[rows, span]
                batch = self._fed(batch, inputs[rows, span], seen)
            result[rows] = batch
        return result

    def _fed(self, states: States, inputs: np.ndarray, steps: np.ndarray | None) -> States:
        self._meter.deadline.check()
        started = time.monotonic()
        states = self._recurrence.feed(states, inputs, steps)
        self._meter.record(len(inputs), inputs.shape[1], time.monotonic() - started)
        return states


class BlackBox(Engine):
    """A state is the prefix itself, as the bytes of its int32 ids. Inputs are never padded."""

    def start(self, count: int) -> States:
        return np.full(count, b"", object)

    def advance(self, states: States, tokens: np.ndarray) -> States:
        if not tokens.size:
            return states.copy()
        return states + row_keys(tokens.astype(np.int32)).astype(object)

    def read(self, states: States) -> np.ndarray:
        raw = self._raw(len(states))
        for members, inputs in self._inputs_of(states):
            raw[members] = self.call(inputs)
        return raw

    def summary(self, states: States) -> tuple[np.ndarray, np.ndarray]:
        """Raw outputs, and the vectors that the head read for them."""
        summarise, values = self._backend.capabilities[Capability.SUMMARY], len(self._blank)
        rows = np.zeros((len(states), values + summarise.size), self._blank.dtype)
        rows[:, :values] = self._blank
        for members, inputs in self._inputs_of(states):
            if (inputs := self._signature.framed(inputs)).shape[1]:
                rows[members] = self._meter.call(summarise, inputs)
        return rows[:, :values], rows[:, values:]

    def run(self, sequences: Sequences, origins: States | None) -> States:
        states = self._cut(sequences, sequences.offsets[:-1], sequences.lengths)
        return states if origins is None else origins + states

    def trace(self, sequences: Sequences) -> States:
        return self._cut(sequences, *self._prefixes(sequences))

    def answers(self, sequences: Sequences, every_prefix: bool) -> np.ndarray:
        whole = sequences.offsets[:-1], sequences.lengths
        starts, lengths = self._prefixes(sequences) if every_prefix else whole
        raw = self._raw(len(starts))
        for members, length in self._batches(lengths):
            positions = starts[members, None] + np.arange(length)
            raw[members] = self.call(self._inputs(sequences, positions))
        return raw

    def _inputs_of(self, states: States) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Places among the states, and the inputs there, in batches."""
        lengths = np.fromiter(map(len, states), np.int64, len(states)) // 4
        for members, length in self._batches(lengths):
            tokens = np.frombuffer(b"".join(states[members]), np.int32)
            yield members, self._table[tokens.reshape(len(members), length)]

    def _batches(self, lengths: np.ndarray) -> Iterator[tuple[np.ndarray, int]]:
        """Inputs of one length, and that length."""
        order = np.argsort(lengths, kind="stable")
        cuts = np.flatnonzero(np.diff(lengths[order], prepend=-1, append=-1))
        for begin, end in pairwise(cuts.tolist()):
            length = int(lengths[order[begin]])
            size = self._backend.max_batch or max(_CALL_VALUES // self._width // (length + 1), 1)
            for rows in _slices(end - begin, size):
                yield order[begin:end][rows], length

    @staticmethod
    def _prefixes(sequences: Sequences) -> tuple[np.ndarray, np.ndarray]:
        """Where each prefix starts among the tokens, and its length."""
        return np.repeat(sequences.offsets[:-1], sequences.lengths + 1), sequences.depths

    @staticmethod
    def _cut(sequences: Sequences, starts: np.ndarray, lengths: np.ndarray) -> States:
        content = sequences.tokens.astype(np.int32, copy=False).tobytes()
        spans = map(slice, (4 * starts).tolist(), (4 * (starts + lengths)).tolist())
        return np.fromiter(map(content.__getitem__, spans), object, len(starts))


def _slices(total: int, size: int) -> Iterator[slice]:
    return (slice(begin, begin + size) for begin in range(0, total, size))
