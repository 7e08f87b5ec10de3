"""The network under test, run so that no answer depends on the size of a batch."""

from __future__ import annotations

import time
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import lru_cache

import numpy as np

from wfa2formal.networks import Network, Outputs
from wfa2formal.query import Dominant, Formula, Score, Steps, holds_at, judge, tests
from wfa2formal.sequences import Sequences

# Batches round differently from single calls. A score s may move by this share of min(s, 1 - s).
LEAST_ROUNDING = 1e-4
ROUNDING_SAFETY = 8  # times the largest difference seen on the probes
PROBES, PROBE_LENGTH = 4, 24
REPLAY_COST = 200  # a plain call takes about as long as this many outputs of a batch

_NUMBERS_PER_BATCH = 1 << 22
_NUMBERS_REMEMBERED, _CALLS_REMEMBERED = 1 << 24, 4096
_MOST_ROWS = 1 << 15
_BLACK_BOX_ROWS = 1 << 12  # these may be slow, and the clock is read between batches
_SCORE_STEP = 2.0**-22  # a few units in the last place of a float32


class Subject:
    """A network, typical inputs for it, and the time by which work on it must stop."""

    def __init__(self, network: Network, sample: Sequences, deadline: float) -> None:
        self.network, self.sample, self.deadline = network, sample, deadline
        width = network.start().size + len(network.labels)
        most = _BLACK_BOX_ROWS if network.black_box else _MOST_ROWS
        self.rows = int(np.clip(_NUMBERS_PER_BATCH // width, 64, most))  # in one batch
        self._replayed = self._saved = 0
        self._plain_output = lru_cache(_CALLS_REMEMBERED)(self._call_plainly)
        self._remembered: dict[str, Outputs] = {}
        self._rounding = max(LEAST_ROUNDING, ROUNDING_SAFETY * self._measured_rounding())

    @property
    def out_of_time(self) -> bool:
        return time.monotonic() >= self.deadline

    @property
    def work(self) -> int:
        """The outputs asked for so far, with plain calls weighted by their cost."""
        return self.network.calls + self._saved + REPLAY_COST * self._replayed

    def plain_output(self, tokens: np.ndarray) -> tuple[np.ndarray, int]:
        """Scores and top label by a plain call. Those are slow, so the latest are remembered."""
        return self._plain_output(tokens.astype(np.int32).tobytes())

    def _call_plainly(self, tokens: bytes) -> tuple[np.ndarray, int]:
        self._replayed += 1
        scores, top = self.network.plain_call(np.frombuffer(tokens, np.int32))
        return scores[0], int(top[0])

    def replay(self, tokens: np.ndarray) -> Outputs:
        """Outputs on every prefix, by plain calls."""
        rows = [self.plain_output(tokens[:end]) for end in range(len(tokens) + 1)]
        return Outputs(*map(np.array, zip(*rows, strict=True)))

    def verdict(self, formula: Formula, tokens: np.ndarray) -> tuple[Outputs, bool, int]:
        """By plain calls: the outputs, whether the formula holds, and the step that settled it."""
        outputs = self.replay(tokens)
        holds, step = judge(formula, Sequences.of([tokens]), *outputs)
        return outputs, bool(holds[0]), int(step[0])

    def outputs(
        self, formulas: Sequence[Formula], batch: Sequences, *, shared: bool = False
    ) -> Outputs:
        """The outputs on every prefix. Those near a tie are run by plain calls.

        A batch that is `shared` with other queries is run once, as far as memory allows.
        """
        key = batch.digest() if shared and batch.vectors is None else ""
        if key in self._remembered:
            outputs = self._remembered[key]
            self._saved += batch.prefix_count
        else:
            outputs = self.network.answers(batch, every_prefix=True)
            held = sum(one.scores.size for one in self._remembered.values())
            if key and held < _NUMBERS_REMEMBERED:
                self._remembered[key] = outputs
        if batch.vectors is None:
            unsure = np.flatnonzero(self.near_tie(formulas, outputs) & (batch.depths > 0))
            for place, prefix in zip(unsure, batch.prefixes(unsure), strict=True):
                outputs.scores[place], outputs.top[place] = self.plain_output(prefix)
        return outputs

    def near_tie(self, formulas: Iterable[Formula], outputs: Outputs) -> np.ndarray:
        """For each output, whether rounding could change a label or score test on it."""
        scores = np.ascontiguousarray(outputs.scores.T)  # reducing over labels is faster this way
        slack = self._rounding * np.minimum(scores, 1 - scores) + _SCORE_STEP * scores + 1e-30
        unsure = np.zeros(len(outputs.top), bool)
        for test in tests(*formulas):
            if isinstance(test, Dominant | Score):
                push = -slack
                push[test.label] *= -1
                unsure |= _holds_on(test, scores + push) != _holds_on(test, scores - push)
        return unsure

    def _measured_rounding(self) -> float:
        sample = replace(self.sample, vectors=None)
        longest = np.argsort(-sample.lengths, kind="stable")[:PROBES]
        probes = sample.select(longest, np.minimum(sample.lengths[longest], PROBE_LENGTH))
        batched = self.network.read(self.network.trace(probes)).scores
        plain = np.concatenate([self.replay(tokens).scores for tokens in probes])
        gaps = np.abs(batched - plain) - _SCORE_STEP * plain
        return float((gaps / np.maximum(np.minimum(plain, 1 - plain), 1e-3)).max())


def _holds_on(test: Dominant | Score, scores: np.ndarray) -> np.ndarray:
    """`scores` is (labels, outputs), and may have strayed outside 0 to 1."""
    top = np.where(scores[test.label] == scores.max(axis=0), test.label, -1)
    return holds_at(test, Steps(np.clip(scores, 0, 1).T, top, np.zeros(1, np.int64)))
