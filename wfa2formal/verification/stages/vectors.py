"""Patterns over real vectors: attacking and bounding their inputs, one length at a time."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from wfa2formal.networks.bounds.graph import Unbounded
from wfa2formal.query.formulas import holds_on_empty
from wfa2formal.query.vector_inputs import VectorInputs
from wfa2formal.verification.boxes.attack import Attack, Hit
from wfa2formal.verification.boxes.deciding import Decider
from wfa2formal.verification.boxes.goals import Goal
from wfa2formal.verification.boxes.proving import Prover
from wfa2formal.verification.case import Case
from wfa2formal.verification.findings import Bounded, Cleared, Covered, Finding, Obstacle, Tried
from wfa2formal.verification.stages.stage import Stage

ATTACKED_LENGTHS, ATTACKED_PATHS, STARTS = 8, 16, 16
LONGEST_ATTACKED, LONGEST_BOUNDED = 32, 12  # steps past the shortest input, in an endless set
MOST_PATHS = 4096  # of one length, in a proof


class _OnVectors(Stage):
    def applies(self, case: Case) -> bool:
        return case.lacks_witness and isinstance(case.query.inputs, VectorInputs)


class VectorAttack(_OnVectors):
    name, share = "steps of an attack", 0.3

    def run(self, case: Case) -> Iterator[Finding]:
        inputs = case.query.inputs
        assert isinstance(inputs, VectorInputs)
        lengths = [length for length in _lengths(inputs, LONGEST_ATTACKED) if length]
        places = np.unique(np.geomspace(1, max(len(lengths), 1), ATTACKED_LENGTHS).round())
        calls = case.budget.left // len(places)
        for length in (lengths[int(place) - 1] for place in places if lengths):
            goal = Goal(case.runner, case.query.goals[0], length)
            boxes, _ = inputs.paths.of_length(length, ATTACKED_PATHS, case.rng)
            attack = Attack(goal, boxes, None, case.rng)
            found = (it for hit in attack.climb(STARTS, calls) for it in _witness(case, goal, hit))
            witness = next(found, None)
            yield Tried(attack.tried, witness is not None)
            if witness:
                yield witness
                return


class VectorBounds(_OnVectors):
    """Shortest first, until a length cannot be proved."""

    name = "bounds on the set"

    def applies(self, case: Case) -> bool:
        return super().applies(case) and case.query.question.seeks_witness

    def run(self, case: Case) -> Iterator[Finding]:
        inputs = case.query.inputs
        assert isinstance(inputs, VectorInputs)
        lengths, decider = _lengths(inputs, LONGEST_BOUNDED), Decider(case.rng)
        try:
            for length in lengths:
                goal = Goal(case.runner, case.query.goals[0], length)
                outcome = _decide(case, decider, goal, case.budget.left / len(lengths))
                if outcome is not True:
                    yield from _witness(case, goal, outcome) if outcome else ()
                    return
                yield Cleared(length)
        except Unbounded as error:
            yield Obstacle(str(error))
            return
        if inputs.with_others.longest is not None:
            yield from (Covered(), Bounded())


def _decide(case: Case, decider: Decider, goal: Goal, calls: float) -> Hit | bool:
    inputs = case.query.inputs
    assert isinstance(inputs, VectorInputs)
    if not goal.length:
        return not holds_on_empty(goal.formula)
    boxes, whole = inputs.paths.of_length(goal.length, MOST_PATHS, case.rng)
    if not whole:
        return False
    left = np.flatnonzero(~Prover(goal).refutes(boxes, None))
    outcomes = (decider.decide(goal, boxes.select([it]), None, calls / len(left)) for it in left)
    return next((outcome for outcome in outcomes if outcome is not True), True)


def _lengths(inputs: VectorInputs, beyond: int) -> list[int]:
    """Those of the set's inputs; in an endless set, only so far beyond the shortest."""
    paths, longest = inputs.paths, inputs.with_others.longest
    if longest is None:
        longest = beyond + next(filter(paths.has_length, range(len(inputs.with_others.accepting))))
    return list(filter(paths.has_length, range(longest + 1)))


def _witness(case: Case, goal: Goal, hit: Hit) -> Iterator[Finding]:
    """A box may hold a vector of the codebook that the set leaves out."""
    one, inputs = goal.encoded(hit.input[None]), case.query.inputs
    assert isinstance(inputs, VectorInputs)
    if inputs.members(one)[-1]:
        yield from filter(None, [case.runner.confirmed(case.query, one)])
