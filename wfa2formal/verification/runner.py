"""Running the network so that no answer depends on the size of a batch."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property, lru_cache, partial

import numpy as np

from wfa2formal.networks import Network, Outputs
from wfa2formal.query import Formula, Query, judge, tests
from wfa2formal.query.atoms import OfOne, Unchanged
from wfa2formal.query.formulas import horizon, is_about_last_step
from wfa2formal.results import Replay
from wfa2formal.sequences import Sequences
from wfa2formal.verification.findings import Witness
from wfa2formal.verification.memory import SampleMemory

# Batches round differently from single calls. A score s may move by this share of min(s, 1 - s).
LEAST_ROUNDING = 1e-4
ROUNDING_SAFETY = 8  # times the largest difference seen on the probes
PROBES, PROBE_LENGTH = 4, 24  # long enough for rounding to build up
REPLAY_COST = 200  # a plain call takes about as long as this many outputs of a batch
CONFIRMATIONS = 4  # replays for one batch; if so many fail, the rest are ties too
FULL_CALL = 32  # with so many inputs of each length, calls on whole inputs are faster than steps

_NUMBERS_PER_BATCH, _MOST_ROWS = 1 << 22, 1 << 15  # larger batches only fall out of the cache
_CALLS_REMEMBERED = 4096  # a few long witnesses
_SCORE_STEP = 2.0**-22  # a few units in the last place of a float32


class Runner:
    """A network, and the sample of typical inputs for it.

    If some query `asks_steps` before the last, a run of the sample for another keeps them too.
    """

    def __init__(self, network: Network, sample: Sequences, *, asks_steps: bool = False) -> None:
        self.network, self.sample = network, sample
        self.rows = int(np.clip(network.cost.rows(_NUMBERS_PER_BATCH), 64, _MOST_ROWS))
        # Of whole inputs, which leave no states behind.
        self.prefixes = int(np.clip(_NUMBERS_PER_BATCH // len(network.labels), 256, 8 * _MOST_ROWS))
        self._replayed = self._saved = 0
        self._memory = SampleMemory(sample, len(network.labels))
        self._keeps_steps = asks_steps and not network.cost.rereads  # then they come free
        self._plain_output = lru_cache(_CALLS_REMEMBERED)(self._call_plainly)

    @property
    def work(self) -> int:
        """The outputs asked for so far, with plain calls weighted by their cost."""
        return self.network.calls + self._saved + REPLAY_COST * self._replayed

    def plain_outputs(self, inputs: Sequences) -> Outputs:
        """The output on each whole input, by a plain call of its own."""
        steps = inputs.tokens.astype(np.int32) if inputs.vectors is None else inputs.vectors
        kind = steps.dtype, steps.shape[1:]
        rows = (
            self._plain_output(one.tobytes(), *kind)
            for one in np.split(steps, inputs.offsets[1:-1])
        )
        return Outputs(*map(np.concatenate, zip(*rows, strict=True)))

    def _call_plainly(self, steps: bytes, dtype: np.dtype, shape: tuple[int, ...]) -> Outputs:
        self._replayed += 1
        return self.network.plain_call(np.frombuffer(steps, dtype).reshape(-1, *shape))

    def replay(self, formula: Formula, one: Sequences) -> Replay:
        """One input, with a plain call on each of its prefixes."""
        outputs = self.plain_outputs(one.prefixes(np.arange(one.prefix_count)))
        judged = judge(formula, one, *outputs)
        return Replay(*outputs, bool(judged.holds[0]), int(judged.step[0]))

    def confirmed(self, query: Query, inputs: Sequences) -> Witness | None:
        """The shortest of some inputs of the set that plain calls show to be a witness."""
        for row in np.argsort(inputs.lengths, kind="stable")[:CONFIRMATIONS, None]:
            replay = self.replay(query.formula, one := inputs.select(row))
            if replay.holds != query.question.minimises:
                return Witness(one, replay)
        return None

    def outputs(
        self,
        batch: Sequences,
        *,
        ends_only: bool,
        steps: float = math.inf,
        rows: np.ndarray | None = None,
        plainly: bool = False,
    ) -> Outputs:
        """The outputs per prefix. If `ends_only`, each input's last stands for its earlier ones.

        The output after so many `steps` stands for the later ones. Inputs that begin the
        sample's `rows` are run once for all queries, as far as memory allows.
        """
        if not ends_only and steps < batch.lengths.max(initial=0):
            cut = batch.select(np.arange(len(batch)), np.minimum(batch.lengths, int(steps)))
            starts = np.repeat(cut.empty_prefixes, batch.lengths + 1)
            outputs = self.outputs(cut, ends_only=False, rows=rows, plainly=plainly)
            return outputs.at(starts + np.minimum(batch.depths, int(steps)))
        if rows is None:
            outputs = self._answers(batch, every_prefix=not ends_only, plainly=plainly)
        else:
            # A query's work must not depend on what others have run, as it sizes its estimate.
            cost = len(batch) if ends_only and self.network.cost.rereads else batch.prefix_count
            ends_only, calls = ends_only and not self._keeps_steps, self.network.calls
            run = partial(self._answers, every_prefix=not ends_only)
            outputs = self._memory.answers(batch, rows, not ends_only, run)
            self._saved += cost - (self.network.calls - calls)
        if ends_only:
            outputs = Outputs(*(np.repeat(part, batch.lengths + 1, axis=0) for part in outputs))
        return outputs

    def _answers(self, batch: Sequences, *, every_prefix: bool, plainly: bool = False) -> Outputs:
        if not every_prefix:
            plainly |= len(batch) >= FULL_CALL * len(np.unique(batch.lengths))
        return self.network.answers(batch, every_prefix=every_prefix, plainly=plainly)

    def exact_outputs(
        self,
        formulas: Sequence[Formula],
        batch: Sequences,
        *,
        rows: np.ndarray | None = None,
        plainly: bool = False,
    ) -> Outputs:
        """The outputs that the formulas look at. Those near a tie are run by plain calls.

        If `plainly`, as for inputs that are shown with their labels, each input's last one too.
        """
        ends_only = all(map(is_about_last_step, formulas))
        steps = math.inf if plainly else horizon(*formulas)
        outputs = self.outputs(
            batch, ends_only=ends_only, steps=steps, rows=rows, plainly=plainly and ends_only
        )
        read = batch.whole_prefixes[batch.lengths > 0] if ends_only else batch.steps
        self.settle(formulas, outputs, batch.prefixes, read[batch.depths[read] <= steps])
        return outputs

    def settle(
        self,
        formulas: Iterable[Formula],
        outputs: Outputs,
        inputs: Callable[[np.ndarray], Sequences],
        among: np.ndarray | None = None,
    ) -> bool:
        """Replace the outputs near a tie by plain calls on their `inputs`. Were there any?

        `among` is a mask or an index of the outputs that matter, by default all.
        """
        near = self.near_tie(formulas, outputs)
        places = np.arange(len(near)) if among is None else np.arange(len(near))[among]
        if len(unsure := places[near[places]]):
            outputs.scores[unsure], outputs.top[unsure] = self.plain_outputs(inputs(unsure))
        return len(unsure) > 0

    def top_labels(self, inputs: Sequences) -> np.ndarray:
        """(inputs, networks) on the whole inputs."""
        outputs = self._answers(inputs, every_prefix=False)
        sides = self.network.tops(*outputs).shape[1]
        on_top = (
            [Unchanged()] if sides == 1 else [OfOne(Unchanged(), side) for side in range(sides)]
        )
        self.settle(on_top, outputs, inputs.select)
        return self.network.tops(*outputs)

    def named(self, tops: np.ndarray) -> tuple[str, str | None]:
        """The name of a top label, and of a second network's if there is one."""
        own, *other = (self.network.labels[top] for top in tops.tolist())
        return own, other[0] if other else None

    def spelt(self, inputs: Sequences, row: int) -> list[str] | list[list[float]]:
        """One input as its user would write it: as tokens, or as vectors."""
        alphabet, tokens = self.network.alphabet, inputs[row]
        if inputs.vectors is not None:
            return inputs.vectors[inputs.offsets[row] : inputs.offsets[row + 1]].tolist()
        if alphabet.codebook is not None:
            return alphabet.codebook[tokens].tolist()
        return alphabet.decode(tokens.tolist())

    def near_tie(self, formulas: Iterable[Formula], outputs: Outputs) -> np.ndarray:
        """For each output, whether rounding could change a label or score test on it."""
        asked, (screened, unsure) = list(tests(*formulas)), np.zeros((2, len(outputs.top)), bool)
        for test in asked:
            screened |= test.may_tie(*outputs, self.score_error)
        scores = outputs.scores[screened]
        # Reducing over labels is faster along the longer axis.
        scores = np.ascontiguousarray(scores.T) if len(scores) > scores.shape[1] else scores.T
        slack = self._rounding * np.minimum(scores, 1 - scores) + _SCORE_STEP * scores + 1e-30
        for test in asked:
            unsure[screened] |= test.near_tie(scores, slack)
        return unsure

    @property
    def score_error(self) -> float:
        """The share of a score by which a batch may differ from a plain call."""
        return self._rounding + _SCORE_STEP

    @cached_property
    def _rounding(self) -> float:
        sample, replayed = Sequences(self.sample.tokens, self.sample.offsets), self._replayed
        longest = np.argsort(-sample.lengths, kind="stable")[:PROBES]
        probes = sample.select(longest, np.minimum(sample.lengths[longest], PROBE_LENGTH))
        batched = self.network.read(self.network.trace(probes)).scores
        plain = self.plain_outputs(probes.prefixes(np.arange(probes.prefix_count))).scores
        self._replayed = replayed  # this is no cost of the query that happens to ask first
        gaps = np.abs(batched - plain) - _SCORE_STEP * plain
        seen = float((gaps / np.maximum(np.minimum(plain, 1 - plain), 1e-3)).max())
        return max(LEAST_ROUNDING, ROUNDING_SAFETY * seen)
