"""What the network itself shows about one query: bounds, intervals and replayed runs."""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np

from wfa2formal.loops.composition import Composition
from wfa2formal.loops.histories import Endings, Route
from wfa2formal.loops.referee import Referee
from wfa2formal.loops.simulation import Simulation, simulate
from wfa2formal.loops.unfolding import WANTED_WIDTH, HistoryTree, unfoldings
from wfa2formal.networks import Outputs
from wfa2formal.options import LOOP_CALLS, VerificationOptions
from wfa2formal.results import Attempt, Doubt, Estimate, Gathering, LoopRun, LoopStep, Replay
from wfa2formal.sequences import Sequences
from wfa2formal.storm import Bounds
from wfa2formal.verification.findings import Cleared, Covered, Findings, Interval, Witness
from wfa2formal.verification.stages.sampling import CLOSE_CALL, PILOT_SHARE
from wfa2formal.verification.statistics.outcomes import HIT, MISS, OPEN
from wfa2formal.verification.verdict import decide

SIMULATION_CALLS = 4  # times those of its unfoldings
HORIZON, REREAD_HORIZON = 2000, 200  # steps, unless the formula itself counts further
LONGEST_EXAMPLE = 300  # steps; a replay calls the network on each prefix
STATES_GATHERED = 8


class LoopCase:
    """One query, and the findings about it."""

    def __init__(self, referee: Referee, options: VerificationOptions, seed: int) -> None:
        self.referee, self.query, self.options = referee, referee.query, options
        self.rng, self.findings = np.random.default_rng([options.seed, seed]), Findings()
        self.calls = options.calls or LOOP_CALLS
        rereads, counted = referee.policy.network.cost.rereads, len(referee.monitor.successor)
        self.horizon = max(REREAD_HORIZON if rereads else HORIZON, counted)
        self.attempts: list[Attempt] = []
        self.unfolding: HistoryTree | None = None  # that left least open
        self.simulation: Simulation | None = None
        self.run: LoopRun | None = None
        self.route: Route | None = None  # of `run`

    @property
    def answered(self) -> bool:
        """Whether more work would add nothing."""
        if self.query.question.seeks_witness:
            return decide(self.query, self.findings)[1] == "proved"
        if decide(self.query, self.findings)[0] == "unknown":
            return False
        proved = (it.estimate for it in self.findings.intervals if it.evidence == "proved")
        return any(it.low == it.high or it.high - it.low <= WANTED_WIDTH for it in proved)

    @property
    def target(self) -> tuple[float, float] | None:
        """Where a good controller's number lies. It steers refinement, and proves nothing."""
        found = self.unfolding
        nearly_whole = found and not found.most[MISS] and found.most[OPEN] <= WANTED_WIDTH
        if self.query.question.counts_steps and found and nearly_whole:
            return found.gathered
        if not (ends := [(it.estimate.low, it.estimate.high) for it in self.findings.intervals]):
            return None
        return max(low for low, _ in ends), min(high for _, high in ends)

    def take_exact(self, composition: Composition, bounds: Bounds | None) -> None:
        """Findings from a controller that is the network itself."""
        if not self.query.question.seeks_witness:
            if bounds is not None:
                self.findings.append(
                    Interval(Estimate(*bounds, composition.model.states), "proved")
                )
        elif (route := composition.route_to_goal()) is not None:
            self._offer(route, endless=True)
            self.findings.append(Cleared(len(route.actions) - 1))
        elif not composition.lingers:
            self.findings.append(Covered())
        self._tried("states of the network in its environment", composition.model.states, 0)

    def take_candidate(self, composition: Composition) -> None:
        """Replay the controller's witness, which may be too rare for anything else to find."""
        lacking = self.query.question.seeks_witness and not self.answered
        if lacking and (route := composition.route_to_goal()) is not None:
            self._offer(route)
            self._tried("runs of the controller", 1, len(route.actions))

    def unfold(self) -> None:
        query, histories, before = self.query, 0, self.referee.policy.network.calls
        solved = bool(self.findings.intervals)  # by an exact controller, and more narrowly
        if query.question.seeks_witness and self.answered:
            return
        for found in unfoldings(self.referee, self.calls, self.horizon):
            histories += found.histories
            if self.unfolding is None or found.most[OPEN] <= self.unfolding.most[OPEN]:
                self.unfolding = found
                if not query.question.seeks_witness and not solved:
                    self.findings += filter(None, [found.interval(query.question.counts_steps)])
            if not query.question.seeks_witness:
                continue
            route = found.endings.routes.get(HIT)
            longest = found.whole_to if route is None else len(route.actions) - 1
            self.findings.append(Cleared(min(found.whole_to, longest)))
            if route is not None:
                self._offer_seen(route)
            elif found.complete:
                self.findings.append(Covered())
            if route is not None or found.complete:
                break
        self._tried("unfolded histories", histories, self.referee.policy.network.calls - before)

    def simulate(self) -> None:
        query, runs, calls = self.query, self.options.samples, self.calls * SIMULATION_CALLS
        before = self.referee.policy.network.calls
        if query.bound and decide(query, self.findings)[0] == "unknown":
            *_, pilot = self._simulated(max(runs // PILOT_SHARE, 1), calls // PILOT_SHARE)
            intervals = pilot.intervals(query.question.counts_steps)
            if not pilot.cut and all(query.bound.decide(*it.ends) is None for it in intervals):
                runs *= CLOSE_CALL
        for self.simulation in self._simulated(runs, calls):  # noqa: B020
            if not query.question.seeks_witness:
                self.findings += self.simulation.intervals(query.question.counts_steps)
        assert self.simulation is not None
        if not query.question.seeks_witness:
            self.findings += [Doubt.CUT_RUNS] * bool(self.simulation.cut)
            self.findings += [Doubt.GIVEN_IMPOSSIBLE] * (not self.findings.intervals)
        elif not self.answered and HIT in self.simulation.endings.routes:
            self._offer_seen(self.simulation.endings.routes[HIT])
        calls = self.referee.policy.network.calls - before
        self._tried("simulated runs", len(self.simulation.outcomes), calls)

    def illustrate(self) -> None:
        """Replay a run on the wrong side of a violated comparison."""
        if self.query.bound is None or decide(self.query, self.findings)[0] != "violated":
            return
        for endings in self._endings():
            route = endings.routes.get(failure := self._failure(endings))
            if route is not None and len(route.actions) <= LONGEST_EXAMPLE:
                self._replay(route, failure)
                return

    def gathering(self) -> Gathering | None:
        """Where failures gather; with no claim, runs with the rarer outcome."""
        question = self.query.question
        if question.seeks_witness and not (question.minimises and self.findings.witness):
            return None
        for endings in self._endings():
            weights, arena = endings.weights[failure := self._failure(endings)], self.referee.arena
            if weights.any():
                shares = np.bincount(arena.state, weights) / weights.sum()
                ranked = np.argsort(-shares, kind="stable")[:STATES_GATHERED].tolist()
                states = [(arena.environment.valuation(it), float(shares[it])) for it in ranked]
                holds = (failure == HIT) != question.minimises
                return Gathering(holds, tuple(pair for pair in states if pair[1]))
        return None

    def _endings(self) -> list[Endings]:
        """The more telling first."""
        found = [it.endings for it in (self.simulation, self.unfolding) if it]
        return found[::-1] if self.unfolding and self.unfolding.most[OPEN] < 0.001 else found

    def _failure(self, endings: Endings) -> int:
        question, bound = self.query.question, self.query.bound
        if question.seeks_witness or question.counts_steps:
            return HIT if question.seeks_witness else MISS
        if bound is not None:
            return HIT if bound.relation[0] == "<" else MISS
        return HIT if endings.weights[HIT].sum() < endings.weights[MISS].sum() else MISS

    def _simulated(self, runs: int, calls: int) -> Iterator[Simulation]:
        return simulate(self.referee, runs, calls, self.horizon, self.rng)

    def _tried(self, method: str, inputs: int, calls: int) -> None:
        credited = any(attempt.witnesses for attempt in self.attempts)
        witnesses = int(bool(self.findings.witness) and not credited)
        self.attempts.append(Attempt(method, max(inputs, witnesses), calls, witnesses))

    def _offer_seen(self, route: Route) -> None:
        self._offer(route)
        self.findings += [Doubt.UNCONFIRMED] * (self.findings.witness is None)

    def _offer(self, route: Route, *, endless: bool = False) -> None:
        if (outputs := self._replay(route, HIT, endless)) is not None:
            tokens = Sequences.single(self.referee.policy.token[route.places[:-1]])
            holds = not self.query.question.minimises
            self.findings.append(Witness(tokens, Replay(*outputs, holds, len(route.actions))))

    def _replay(self, route: Route, outcome: int, endless: bool = False) -> Outputs | None:
        """Keep the run if plain calls take its actions, and it has the outcome.

        An `endless` one may instead have come to where it is known to go on for ever.
        """
        referee, policy, (places, actions) = self.referee, self.referee.policy, route
        tokens, steps = policy.token[places[:-1]], np.arange(len(actions))
        outputs = policy.network.replay(tokens)
        if not policy.chances(outputs.at(steps + 1), places[:-1])[steps, actions].all():
            return None
        monitor = np.zeros(1, np.int64)
        for step in steps[:, None]:
            read = outputs.at(step + 1)
            monitor = referee.after(monitor, places[step], read, actions[step], places[step + 1])
        if referee.outcomes(places[-1:], monitor)[0] not in (outcome, *[OPEN] * endless):
            return None
        arena, network = referee.arena, policy.network
        states = [arena.environment.valuation(state) for state in arena.state[places]]
        taken = (
            LoopStep(
                state=states[step],
                observation=network.alphabet.tokens[tokens[step]],
                action=network.labels[action],
                score=float(outputs.scores[step + 1, action]),
                labels=tuple(name for name, has in arena.labels.items() if has[places[step + 1]]),
            )
            for step, action in enumerate(actions)
        )
        holds = (outcome == HIT) != self.query.question.minimises
        goes_on = not (referee.monitor.settled[monitor].all() or arena.halted[places[-1]])
        self.run, self.route = LoopRun(tuple(taken), states[-1], holds, goes_on), route
        return outputs


def gap(case: LoopCase, value: float | None) -> float:
    """How far a controller's number lies outside the network's, in units of what is tolerated."""
    if (target := case.target) is None or case.query.question.seeks_witness:
        return 0.0
    low, high = target
    if value is None or (math.isinf(value) and math.isfinite(high)) or value < low == math.inf:
        return math.inf
    if low <= value <= high:
        return 0.0
    tolerated = 0.005 * low if case.query.question.counts_steps else min(0.002, 0.1 * high)
    return max(low - value, value - high) / max(tolerated, 1e-9)
