"""Looking for an input on which the network satisfies a formula, and shortening it."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from wfa2formal.automata import Automaton
from wfa2formal.extraction.tracing import subsample
from wfa2formal.query import Formula, Pattern
from wfa2formal.sequences import Sequences
from wfa2formal.verification.beam import Beam
from wfa2formal.verification.closeness import Gauge
from wfa2formal.verification.guide import Guide
from wfa2formal.verification.inputs import Choices
from wfa2formal.verification.results import Attempt
from wfa2formal.verification.shrinking import shortenings
from wfa2formal.verification.subject import Subject

CANDIDATES = 256
BEAM_DEPTHS = (6, 24, 160)  # tokens past the pattern's shortest input
LONGEST_MOTIF, LONGEST_REPETITION = 4, 200
ELITE = 16  # inputs that are kept for editing
LEAST_BATCH = 4096  # prefixes
LEAST_ROWS = 512  # with fewer, a step costs more in overhead than in arithmetic
CONFIRMATIONS = 4  # replays that one batch may ask for
SHRINKING_CALLS = 500_000


class Search:
    """One formula over one pattern. A `witness` has been confirmed by plain calls."""

    def __init__(
        self, subject: Subject, formula: Formula, pattern: Pattern, rng: np.random.Generator
    ) -> None:
        self._subject, self._formula, self._pattern, self._rng = subject, formula, pattern, rng
        self._gauge, self.choices = Gauge(formula), Choices(pattern)
        self._elite: dict[bytes, float] = {}  # the closest inputs and their distances, best first
        self._tried = 0
        self.witness: np.ndarray | None = None
        self.attempts: list[Attempt] = []

    @property
    def best(self) -> np.ndarray | None:
        """The witness or, failing that, the input that came closest."""
        if self.witness is not None or not self._elite:
            return self.witness
        return np.frombuffer(next(iter(self._elite)), np.int32)

    def follow(self, guide: Guide, calls: int) -> Sequences:
        """Try the automaton's candidates, and return them."""
        candidates = self.choices.fit(guide.candidates(CANDIDATES, self._rng), self._rng)
        distinct = {tokens.tobytes(): tokens for tokens in candidates}
        candidates = Sequences.of(distinct.values())
        with self.attempt("candidates from the automaton"):
            self.run(candidates, calls)
        return candidates

    def explore(self, automaton: Automaton, guide: Guide | None, calls: int) -> None:
        """Spend about that many calls on the network, or stop at a witness."""
        network, rng = self._subject.network, self._rng
        limit = network.calls + calls
        with self.attempt("inputs like the sample's"):
            typical = subsample(self._subject.sample, calls // 25, rng)
            self.run(self.choices.fit(typical, rng), calls // 25)
        if self._over(limit):
            return
        with self.attempt("repetitions of a few tokens"):
            self.run(self.choices.fit(self._repetitions(calls // 25), rng), calls // 25)
        if self._over(limit):
            return
        beam = Beam(self._subject, self._gauge, self.choices, guide, rng)
        passes = self._beam_passes(automaton.token_class)
        with self.attempt("runs of a beam search"):
            for depth, token_class in passes:
                if not self._over(limit):
                    before = network.calls
                    prefixes = beam.search(calls // 2 // len(passes), depth, token_class)
                    self._tried += network.calls - before
                    self.run(self.choices.fit(prefixes, rng), calls // 50)
        if not self._over(limit):
            with self.attempt("edits of the closest inputs"):
                self._climb(limit)

    def run(self, inputs: Sequences, calls: int) -> None:
        """Run inputs of the pattern, in order, until one is a witness or the calls are spent."""
        subject = self._subject
        limit, done = subject.network.calls + calls, 0
        while done < len(inputs) and self.witness is None:
            room = max(limit - subject.network.calls, min(LEAST_BATCH, calls))
            sizes = np.cumsum(inputs.lengths[done : done + subject.rows])
            batch = inputs.select(done + np.arange(max(int((sizes <= room).sum()), 1)))
            distances = self._gauge.distances(subject.network, batch)
            done, self._tried = done + len(batch), self._tried + len(batch)
            closest = np.lexsort((batch.lengths, distances))[:ELITE]
            self._elite |= {batch[row].tobytes(): float(distances[row]) for row in closest}
            ranked = sorted(self._elite.items(), key=lambda entry: (entry[1], len(entry[0])))
            self._elite = dict(ranked[:ELITE])
            for row in closest[distances[closest] == 0][:CONFIRMATIONS]:
                if self.confirm(batch[row]):
                    break
            if self._over(limit):
                break

    def confirm(self, tokens: np.ndarray) -> bool:
        """Take an input of the pattern as the witness, if plain calls show that it is one."""
        confirmed = self._subject.verdict(self._formula, tokens)[1]
        if confirmed:
            self.witness = tokens
        return confirmed

    def shrink(self) -> None:
        """Delete runs of tokens from the witness for as long as it stays one."""
        if self.witness is None:
            return
        subject = self._subject
        limit = subject.network.calls + SHRINKING_CALLS

        def works(inputs: Sequences) -> np.ndarray:
            affordable = subject.network.calls < limit and not subject.out_of_time
            good = self._pattern.matches(inputs) & affordable
            matching = inputs.select(np.flatnonzero(good))
            good[good] = self._gauge.distances(subject.network, matching) == 0
            return good

        for shorter in reversed(list(shortenings(self.witness, works, int(self.choices.to_go[0])))):
            if self.confirm(shorter):
                return

    @contextmanager
    def attempt(self, method: str) -> Iterator[None]:
        """Record what the block tried."""
        tried, calls = self._tried, self._subject.network.calls
        yield
        if self._tried > tried:
            spent = self._subject.network.calls - calls
            found = self.witness is not None
            self.attempts.append(Attempt(method, self._tried - tried, spent, found))

    def _over(self, limit: int) -> bool:
        spent = self._subject.network.calls >= limit or self._subject.out_of_time
        return spent or self.witness is not None

    def _repetitions(self, prefixes: int) -> Sequences:
        """Short motifs, repeated: they drive a state further than varied inputs do."""
        longest = min(LONGEST_REPETITION, self._pattern.longest or LONGEST_REPETITION)
        count = 1 + min(prefixes // longest, LEAST_BATCH)
        motifs = self._rng.integers(len(self._pattern.group), size=(count, LONGEST_MOTIF))
        periods = self._rng.integers(1, LONGEST_MOTIF + 1, (count, 1))
        return Sequences.from_matrix(np.take_along_axis(motifs, np.arange(longest) % periods, 1))

    def _beam_passes(self, token_class: np.ndarray) -> list[tuple[int, np.ndarray]]:
        """Depths, from shallow and wide to deep and narrow, and the classes of tokens for each."""
        longest = np.inf if self._pattern.longest is None else self._pattern.longest
        depths = sorted({int(min(self.choices.to_go[0] + more, longest)) for more in BEAM_DEPTHS})
        singly = np.arange(len(token_class))
        if token_class.max() + 1 == len(token_class):
            return [(depth, singly) for depth in depths]
        return [(depths[0], token_class), (depths[0], singly)]

    def _climb(self, limit: int) -> None:
        """Edit the closest input that has untried edits. The end comes first, being cheapest."""
        turns: dict[bytes, int] = {}  # how many of an input's positions have been edited
        from_end = 0
        while not self._over(limit):
            key = next((key for key in self._elite if 4 * turns.get(key, 0) <= len(key)), None)
            if key is None:
                return
            tokens = np.frombuffer(key, np.int32)
            edits: list[Sequences] = []
            while 4 * turns.get(key, 0) <= len(key) and not _fills_a_batch(edits):
                from_end = from_end + 1 if from_end < len(tokens) else 0
                edits += self._edits(tokens, len(tokens) - from_end)
                turns[key] = turns.get(key, 0) + 1
            fitted = self.choices.fit(Sequences.chain(*edits), self._rng)
            self.run(fitted, limit - self._subject.network.calls)

    def _edits(self, tokens: np.ndarray, position: int) -> list[Sequences]:
        """The input with the token there deleted, or with each allowed token put in its place."""
        place = np.zeros(1, np.int64)
        for token in tokens[:position]:
            place = self.choices.after(place, token)
        options = self.choices.every(place)[1][:, None]
        tails = [tokens[position + 1 :]]
        if len(options) * len(tokens) < LEAST_BATCH and position < len(tokens):
            tails.append(tokens[position:])  # insertions, while they are cheap
        head = np.tile(tokens[:position], (len(options), 1))
        return [
            Sequences.of([np.append(tokens[:position], tails[0])]),
            *(
                Sequences.from_matrix(np.hstack([head, options, np.tile(tail, (len(head), 1))]))
                for tail in tails
            ),
        ]


def _fills_a_batch(parts: list[Sequences]) -> bool:
    tokens = sum(len(part.tokens) for part in parts)
    return tokens >= 4 * LEAST_BATCH and sum(map(len, parts)) >= LEAST_ROWS
