"""A run of `closed_loop`: try each query on the network, then fit a controller for Storm."""

from __future__ import annotations

import logging
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from wfa2formal import __version__
from wfa2formal.automata import Provenance
from wfa2formal.deadline import Deadline, OutOfTime
from wfa2formal.errors import LimitError
from wfa2formal.files import FilePath
from wfa2formal.loops.arena import arena_of
from wfa2formal.loops.composition import compose
from wfa2formal.loops.controller import Controller, clustered_controller, exact_controller
from wfa2formal.loops.environment import read_environment
from wfa2formal.loops.evidence import LoopCase, gap
from wfa2formal.loops.policy import Policy, observing
from wfa2formal.loops.referee import Referee
from wfa2formal.loops.rollouts import MooreView, Rollouts, roll_out
from wfa2formal.networks import Network
from wfa2formal.options import VerificationOptions
from wfa2formal.query import parse
from wfa2formal.query.loops import Env, EnvironmentNames, ExpectedReward
from wfa2formal.results import Doubt, Loop, ModelSize, Result, ResultSet, Verification
from wfa2formal.storm import NoAnswer, Storm
from wfa2formal.verification.findings import Covered
from wfa2formal.verification.verdict import decide, telling_interval

FIRST_NODES, GROWTH = 8, 4
MOST_ENTRIES, ROLLOUT_STEPS = 500_000, 40_000  # of a controller, and for each round
REREAD_COST = 20  # a black box gets so many times fewer of both
WANTED_AGREEMENT = 0.99
STORM_SECONDS = 20.0  # for one query; the network's number does not depend on it
NETWORK_SHARE = 0.7  # of the time; the rest is for the controller

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Round:
    controller: Controller
    answers: list[Result]  # Storm's, in the order of the queries
    rollouts: Rollouts
    gap: float = 0.0  # the largest; up to 1 is tolerated

    @property
    def agreement(self) -> float:
        return self.rollouts.agreeing / self.rollouts.steps if self.rollouts.steps else 1.0

    @property
    def flaws(self) -> tuple[int, float, float]:
        return sum(it.value is None for it in self.answers), max(self.gap, 1), -self.agreement


class LoopSession:
    def __init__(
        self,
        network: Network,
        path: Path,
        queries: FilePath,
        constants: Mapping[str, object],
        samples_actions: bool,
        options: VerificationOptions,
    ) -> None:
        self.options, self.deadline = options, Deadline.after(options.time_budget)
        self.environment = environment = read_environment(path, constants, self.deadline.left)
        runner, token = observing(network, environment)
        self.network, self._calls = runner.network, runner.network.calls
        names = EnvironmentNames(tuple(environment.labels), tuple(environment.rewards))
        self.queries = parse(queries, self.network.alphabet, network.labels, environment=names)
        labels = {test.name for it in self.queries for test in it.tests if isinstance(test, Env)}
        questions = [query.question for query in self.queries]
        rewards = {it.reward for it in questions if isinstance(it, ExpectedReward)}
        arena = arena_of(environment, network.labels, sorted(labels), sorted(rewards))
        self.policy, self.cases = Policy(runner, arena, token[arena.state], samples_actions), []
        for number, query in enumerate(self.queries):
            with query.named_in_errors():
                self.cases.append(LoopCase(Referee(query, self.policy), options, number))
        self.referees = [case.referee for case in self.cases]
        self._rng, self._rounds = np.random.default_rng(options.seed), list[_Round]()
        self._thrift = REREAD_COST if self.network.cost.rereads else 1

    @property
    def controller(self) -> Controller | None:
        """The best one that `run` made."""
        return self._best.controller if self._rounds else None

    @property
    def _best(self) -> _Round:
        return min(self._rounds, key=lambda one: one.flaws)

    def run(self) -> ResultSet:
        with Storm() as storm:
            with suppress(OutOfTime), self.network.until(self.deadline.share(0.5)):
                most = self.options.states or MOST_ENTRIES
                if exact := exact_controller(self.policy, most):
                    self._rounds.append(self._round(exact, storm))
            for number, case in enumerate(self.cases):
                _log.info("Trying %s on the network", case.query.name)
                self._try(case, self.deadline.share(NETWORK_SHARE / (len(self.cases) - number)))
            if not self._rounds:
                with suppress(OutOfTime), self.network.until(self.deadline):
                    self._refine(storm)
        return self._results()

    def _try(self, case: LoopCase, deadline: Deadline) -> None:
        with self._until(deadline.share(0.5), case):
            case.unfold()
        with self._until(deadline, case):
            # A search stops at its first witness, and does not show where the others gather.
            if not case.answered or (case.query.question.minimises and case.findings.witness):
                case.simulate()
            case.illustrate()

    @contextmanager
    def _until(self, deadline: Deadline, case: LoopCase) -> Iterator[None]:
        try:
            with self.network.until(deadline):
                yield
        except OutOfTime:
            case.findings.append(Doubt.OUT_OF_TIME)

    def _refine(self, storm: Storm) -> None:
        """Each controller is made from the network's rollouts and those of the ones before it."""
        affordable = MOST_ENTRIES // self._thrift // len(self.policy.observations)
        most = min(self.options.states or affordable, max(affordable, 1))
        nodes, seen = min(FIRST_NODES, most), [self._roll_out(None)]
        for _ in range(self.options.rounds + 1):
            _log.info("Solving the loop with a controller of up to %d nodes", nodes)
            states = np.concatenate(
                [self.network.start(0), *(it for one in seen for it in one.states)]
            )
            weights = np.concatenate([[], *(it for one in seen for it in one.weights)])
            controller = clustered_controller(self.policy, states, weights, nodes, self._rng)
            self._rounds.append(latest := self._round(controller, storm))
            good = latest.gap <= 1 and latest.agreement >= WANTED_AGREEMENT
            if good or nodes == most or any(answer.failure for answer in latest.answers):
                return
            nodes, seen = min(nodes * GROWTH, most), [*seen, latest.rollouts]

    def _roll_out(self, controller: Controller | None) -> Rollouts:
        horizon = max(case.horizon for case in self.cases)
        steps = ROLLOUT_STEPS // self._thrift
        return roll_out(self.referees, controller, steps, horizon, self._rng)

    def _round(self, controller: Controller, storm: Storm) -> _Round:
        answers = [self._solved(case, controller, storm) for case in self.cases]
        gaps = (gap(case, it.value) for case, it in zip(self.cases, answers, strict=True))
        return _Round(controller, answers, self._roll_out(controller), max(gaps))

    def _solved(self, case: LoopCase, controller: Controller, storm: Storm) -> Result:
        answer, bounds = Result(name=case.query.name, query=case.query), None
        try:
            composition = compose(case.referee, controller, self.deadline)
        except LimitError as error:
            return replace(answer, failure=str(error))
        model = composition.model
        size = ModelSize("dtmc", model.states, model.choices, model.transitions.nnz)
        answer = replace(answer, property=composition.text, model=size)
        try:
            bounds = composition.solve(storm, min(STORM_SECONDS, self.deadline.left))
        except NoAnswer as error:
            answer = replace(answer, failure=str(error))
        if controller.exact:
            case.take_exact(composition, bounds)
        else:
            case.take_candidate(composition)
        return replace(answer, value=bounds.value, bounds=bounds[1:]) if bounds else answer

    def _results(self) -> ResultSet:
        best, network = self._best if self._rounds else None, self.network
        view = MooreView(best.controller) if best else None
        failure = "The time budget ran out before a controller was made."
        unsolved = [Result(name=it.name, query=it, failure=failure) for it in self.queries]
        answers = zip(self.cases, best.answers if best else unsolved, strict=True)
        provenance = Provenance(
            "closed loop", __version__, self.options.seed, network_digest=network.digest
        )
        return ResultSet(
            results=tuple(self._result(case, answer, view) for case, answer in answers),
            text=self.queries.text,
            alphabet=network.alphabet,
            labels=network.labels,
            token_counts=np.zeros(len(network.alphabet)),
            surrogate=view.automaton(best.rollouts, provenance) if best and view else None,
            verification=Verification(
                options=self.options,
                network_digest=network.digest,
                network_description=network.description,
                sample_digest="",
                calls=network.calls - self._calls,
            ),
            loop=Loop(
                environment=str(self.environment.path),
                digest=self.environment.digest,
                constants=dict(self.environment.constants),
                states=self.environment.states,
                samples_actions=self.policy.samples_actions,
                passing=tuple(sorted(self.policy.arena.passing)),
                tried=tuple(one.controller.nodes for one in self._rounds),
                nodes=best.controller.nodes if best else 0,
                exact=bool(best and best.controller.exact),
                agreement=best.agreement if best else 0.0,
                steps=best.rollouts.steps if best else 0,
            ),
        )

    def _result(self, case: LoopCase, answer: Result, view: MooreView | None) -> Result:
        findings, witness = case.findings, case.findings.witness
        verdict, evidence = decide(case.query, findings)
        interval, covered = telling_interval(case.query, findings), bool(findings.of(Covered))
        return replace(
            answer,
            verdict=verdict,
            evidence=evidence,
            witness=self.policy.runner.spelt(witness.input, 0) if witness else None,
            witness_path=view.path(case.route) if view and witness and case.route else None,
            replay=witness.replay if witness else None,
            network=interval.estimate if interval else None,
            doubts=findings.doubts,
            exhaustive=covered,
            proved_to_length=None if covered or findings.cleared < 0 else findings.cleared,
            shortest=bool(witness and witness.length <= findings.cleared + 1),
            attempts=tuple(case.attempts),
            run=case.run,
            gathering=case.gathering(),
        )
