"""Choosing how sweeps are steered and how wide they are, before those that count are drawn."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from wfa2formal.automata import Automaton
from wfa2formal.errors import LimitError
from wfa2formal.extraction.tracing import subsample
from wfa2formal.networks import Capability, States
from wfa2formal.query import Apply, Query, negation
from wfa2formal.sequences import Sequences
from wfa2formal.verification.runner import Runner
from wfa2formal.verification.statistics.chances import chances_of
from wfa2formal.verification.statistics.landmarks import Landmarks
from wfa2formal.verification.statistics.outcomes import HIT, Fates
from wfa2formal.verification.statistics.steering import (
    AutomatonSteering,
    LandmarkSteering,
    MarginSteering,
)
from wfa2formal.verification.statistics.sweep import LEAST_WIDTH, Steering, Sums, Sweeper
from wfa2formal.verification.statistics.values import FiniteModel, Values, most_states

PILOT_SHARE = 0.04  # of the calls, for each narrow sweep and for each set of landmarks
FRUITLESS_DEPTH = 200  # each length has an overhead, so many sweeps this deep take a minute
USUAL_DEPTH = 20  # of a sweep over texts, until a pilot has shown it
LEAST_LANDMARKS, MOST_LANDMARKS = 100, 2000  # fewer are too coarse, and more too slow to look up
MOST_ROUNDS = 6  # more would leave under half of the calls for the sweeps that count
MOST_BELIEFS = 2000  # states of an automaton; a belief about more costs more than the network


@dataclass(frozen=True)
class Plan:
    """A sweeper, and what a narrow sweep of it showed."""

    sweeper: Sweeper
    pilot: Sums
    width_per_call: float

    @classmethod
    def piloted(
        cls, sweeper: Sweeper, calls: int, rng: np.random.Generator | None, keeps: int = 0
    ) -> Plan:
        """`calls` is what there is for all sweeps."""
        calls, before = int(PILOT_SHARE * calls), sweeper.runner.work
        depth = sweeper.fates.pattern.longest or USUAL_DEPTH
        width = int(np.clip(calls // depth, LEAST_WIDTH, sweeper.widest))
        pilot = sweeper.sweep(width, 2 * calls, rng, keeps)
        return cls(sweeper, pilot, 1 / max((sweeper.runner.work - before) / width, pilot.load, 1))

    @property
    def fruitless(self) -> bool:
        """Whether the pilot went on and on, and found nothing."""
        found = self.pilot.weight[list(self.sweeper.sought)].all()
        return not found and self.pilot.depth > FRUITLESS_DEPTH

    def sweep(self, calls: int, rng: np.random.Generator | None) -> Sums:
        return self.sweeper.sweep(int(self.width_per_call * calls), calls * 3 // 2, rng)


def steered(
    runner: Runner, query: Query, automaton: Automaton | None, sought: tuple[int, ...]
) -> Sweeper:
    """A sweeper that follows the automaton, if it can, and the network's scores."""
    kind, fates, steerings = chances_of(query.inputs), Fates(query), list[Steering]()
    assert kind is not None
    chances = kind(query.inputs, runner)
    if automaton is not None and automaton.states <= min(most_states(fates), MOST_BELIEFS):
        model = FiniteModel.of(automaton, fates)
        for outcome in sought:
            steerings.append(AutomatonSteering(automaton, Values(model, chances, fates, outcome)))
    for outcome in sought:
        goal = query.formula if outcome == HIT else negation(query.formula)
        goal = Apply("and", (goal, query.given)) if query.given else goal
        with suppress(LimitError):  # its monitor is larger, having letters that no step makes
            steerings.append(MarginSteering(goal, fates.follower))
    return Sweeper(runner, chances, fates, sought, steerings)


def refined(sweeper: Sweeper, rounds: int, calls: int, rng: np.random.Generator) -> Plan:
    """A plan that also steers by landmarks, each round from where the pilots so far have been."""
    runner, fates = sweeper.runner, sweeper.fates
    count = min(int(PILOT_SHARE * calls) // len(fates.group), MOST_LANDMARKS, most_states(fates))
    resumes = runner.network.offers(Capability.RESUME)
    if (
        not (rounds and resumes and fates.free and count >= LEAST_LANDMARKS)
        or fates.letters is None
    ):
        return Plan.piloted(sweeper, calls, rng)
    keeps = 2 * count // USUAL_DEPTH
    plans = [Plan.piloted(sweeper, calls, rng, keeps)]
    while (
        len(plans) <= min(rounds, MOST_ROUNDS) and plans[-1].pilot.met and not plans[-1].fruitless
    ):
        landmarks = Landmarks(runner, _places_of_note(plans, count, rng), fates)
        solved = (Values(landmarks.model, sweeper.chances, fates, it) for it in sweeper.sought)
        steerings = [*sweeper.steerings, *(LandmarkSteering(landmarks, it) for it in solved)]
        plans.append(Plan.piloted(replace(sweeper, steerings=steerings), calls, rng, keeps))
    return plans[-1]


def _places_of_note(plans: list[Plan], count: int, rng: np.random.Generator) -> States:
    """Distinct states: up to half on the way to the pilots' hits, and others that they met."""
    hits = Sequences.of(tokens for plan in plans for _, tokens in plan.pilot.likeliest)
    hits = subsample(hits, count, rng) if len(hits) else hits
    network = plans[0].sweeper.runner.network
    on_the_way = np.unique(network.trace(hits), axis=0)[: count // 2]
    met = np.unique(np.concatenate([it for plan in plans for it in plan.pilot.met]), axis=0)
    return np.concatenate([on_the_way, rng.permutation(met)[: count - len(on_the_way)]])
