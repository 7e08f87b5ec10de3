"""Searches for a witness among the inputs of a pattern."""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np

from wfa2formal.extraction.tracing import subsample
from wfa2formal.query import judge
from wfa2formal.results import Estimate
from wfa2formal.sequences import Sequences
from wfa2formal.verification.case import Case
from wfa2formal.verification.findings import Finding, Interval, Tried
from wfa2formal.verification.search.beam import Beam
from wfa2formal.verification.search.candidates import LEAST_BATCH
from wfa2formal.verification.search.guide import guide_for
from wfa2formal.verification.stages.stage import Stage
from wfa2formal.verification.statistics.tally import upper_bound

WALK_STEPS = (24, 200)  # the least and most; between them, twice the sample's mean length
LONGEST_MOTIF, LONGEST_REPETITION = 4, 200  # enough to saturate a gate or a counter
BEAM_DEPTHS = (6, 24, 160)  # tokens past the pattern's shortest input: wide, middling and deep
LEAST_ROWS = 512  # with fewer, a step costs more in overhead than in arithmetic


class Search(Stage):
    shortens = False  # with a witness in hand, it looks for a shorter one

    def applies(self, case: Case) -> bool:
        witness = case.findings.witness
        if self.shortens and witness:
            least = max(case.findings.cleared + 1, case.walker.to_go[0])
            return witness.length > least and witness.input.vectors is None
        return case.lacks_witness and not case.pattern.empty


def shortest_known(case: Case) -> float:
    """The length of the shortest witness so far."""
    witness = case.findings.witness
    return witness.length if witness else math.inf


class RandomInputs(Search):
    """Independent inputs, so that finding none bounds the share of witnesses."""

    name, share = "random inputs", 0.05

    def run(self, case: Case) -> Iterator[Finding]:
        runner, pattern, goals = case.runner, case.pattern, case.query.goals
        steps = int(np.clip(2 * runner.sample.lengths.mean(), *WALK_STEPS))
        length = pattern.longest or steps // 2 + int(case.walker.to_go[0])
        count = int(np.clip(case.budget.left // (length + 1), 1, case.options.samples))
        drawn = (
            pattern.draw(count, case.rng)
            if pattern.count
            else case.walker.walks(count, steps, case.rng)
        )
        for batch in drawn.chunks(runner.rows):
            hits = np.flatnonzero(judge(goals[0], batch, *runner.exact_outputs(goals, batch)).holds)
            yield Tried(len(batch), len(hits))
            if len(hits):
                yield from filter(None, [runner.confirmed(case.query, batch.select(hits))])
                return
        if case.query.inputs.listed:
            rate = upper_bound(0, count)
            ends = (1.0, 1 - rate, 1.0) if case.query.question.minimises else (0.0, 0.0, rate)
            yield Interval(Estimate(*ends, count), "tested")


class Repetitions(Search):
    """Short motifs, repeated, drive a state further than varied inputs do."""

    name, share = "typical and repetitive inputs", 0.08

    def run(self, case: Case) -> Iterator[Finding]:
        rng, calls = case.rng, case.budget.left // 2
        longest = min(LONGEST_REPETITION, case.pattern.longest or LONGEST_REPETITION)
        count = 1 + min(calls // longest, LEAST_BATCH)
        motifs = rng.integers(len(case.pattern.group), size=(count, LONGEST_MOTIF))
        places = np.arange(longest) % rng.integers(1, LONGEST_MOTIF + 1, (count, 1))
        repeated = Sequences.from_matrix(np.take_along_axis(motifs, places, 1))
        for wishes in subsample(case.runner.sample, calls, rng), repeated:
            if case.lacks_witness:
                yield from case.candidates.run(case.walker.fit(wishes, rng), calls)


class BeamSearch(Search):
    name, share, needs_automaton = "runs of a beam search", 0.35, True

    def run(self, case: Case) -> Iterator[Finding]:
        network, automaton, calls = case.runner.network, case.surrogate.automaton, case.budget.left
        guide = guide_for(automaton, case.query)
        beam = Beam(case.runner, case.candidates.robustness, case.walker, guide, case.rng)
        singly = np.arange(len(network.alphabet))
        longest = np.inf if case.pattern.longest is None else case.pattern.longest
        depths = sorted({int(min(case.walker.to_go[0] + more, longest)) for more in BEAM_DEPTHS})
        passes = [(depth, singly) for depth in depths]
        if automaton is not None and automaton.classes < len(singly):
            passes = [(depths[0], automaton.token_class), (depths[0], singly)]
        for depth, token_class in passes:
            if case.lacks_witness and case.budget.left:
                before = network.calls
                prefixes = beam.search(calls * 9 // 10 // len(passes), depth, token_class)
                yield Tried(network.calls - before)
                yield from case.candidates.run(case.walker.fit(prefixes, case.rng), calls // 25)


class TokenEdits(Search):
    """Edits the closest input that has untried edits. The end comes first, being cheapest."""

    name, share = "edits of the closest inputs", 0.25

    def run(self, case: Case) -> Iterator[Finding]:
        edited: dict[bytes, int] = {}  # how many of an input's positions
        from_end = 0
        while case.lacks_witness and case.budget.left:
            open_ones = (
                it for it in case.candidates.closest if edited.get(it.tobytes(), 0) <= len(it)
            )
            if (tokens := next(open_ones, None)) is None:
                return
            key, edits = tokens.tobytes(), list[Sequences]()
            while edited.setdefault(key, 0) <= len(tokens) and not _fills_a_batch(edits):
                from_end = from_end + 1 if from_end < len(tokens) else 0
                edits += _edits(case, tokens, len(tokens) - from_end)
                edited[key] += 1
            fitted = case.walker.fit(Sequences.chain(*edits), case.rng)
            yield from case.candidates.run(fitted, case.budget.left)


def _edits(case: Case, tokens: np.ndarray, position: int) -> list[Sequences]:
    """The input with the token there deleted, or with each allowed token put in its place."""
    place = np.zeros(1, np.int64)
    for token in tokens[:position]:
        place = case.walker.after(place, token)
    options = case.walker.every(place)[1][:, None]
    tails = [tokens[position + 1 :]]
    if len(options) * len(tokens) < LEAST_BATCH and position < len(tokens):
        tails.append(tokens[position:])  # insertions, while they are cheap
    head = np.tile(tokens[:position], (len(options), 1))
    changed = (np.hstack([head, options, np.tile(tail, (len(head), 1))]) for tail in tails)
    return [
        Sequences.of([np.append(tokens[:position], tails[0])]),
        *map(Sequences.from_matrix, changed),
    ]


def _fills_a_batch(parts: list[Sequences]) -> bool:
    tokens = sum(len(part.tokens) for part in parts)
    return tokens >= 4 * LEAST_BATCH and sum(map(len, parts)) >= LEAST_ROWS
