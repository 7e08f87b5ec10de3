"""A run of `verify`: each stage in turn on the queries that need it, and then the results."""

from __future__ import annotations

import logging
import math
import time
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from wfa2formal.alphabet import Sample
from wfa2formal.automata import Automaton
from wfa2formal.deadline import Deadline, OutOfTime
from wfa2formal.files import FilePath
from wfa2formal.networks import Network
from wfa2formal.networks.pair import NetworkPair
from wfa2formal.options import VerificationOptions
from wfa2formal.query import is_about_last_step, parse
from wfa2formal.results import (
    Attempt,
    Comparison,
    Counterexample,
    Doubt,
    Result,
    ResultSet,
    Verification,
)
from wfa2formal.verification.budget import Budget
from wfa2formal.verification.case import Case
from wfa2formal.verification.findings import Bounded, Covered, Findings, NearMiss, Obstacle, Tried
from wfa2formal.verification.rows.reading import RowReader
from wfa2formal.verification.rows.summary import with_rows
from wfa2formal.verification.runner import Runner
from wfa2formal.verification.stages import STAGES, Stage
from wfa2formal.verification.surrogate import Surrogate
from wfa2formal.verification.verdict import decide, telling_interval

_log = logging.getLogger(__name__)


class Session:
    def __init__(
        self,
        network: Network,
        sample: Sample,
        queries: FilePath,
        automaton: Automaton | None,
        options: VerificationOptions,
        *,
        by_label: bool = True,
    ) -> None:
        """Unless `by_label`, the queries name no label, so none can hide a word of the language."""
        sample = list(sample) if isinstance(sample, Iterator) else sample  # rows are read twice
        deadline = Deadline.after(options.time_budget)
        alphabet = None if automaton is None else automaton.alphabet
        network, self._sample = network.bind(sample, seed=options.seed, alphabet=alphabet)
        self._network, self._options, self._given = network, options, automaton is not None
        labels = network.own_labels if isinstance(network, NetworkPair) else network.labels
        self._paired = isinstance(network, NetworkPair)
        real = network.features is not None
        self.queries = parse(
            queries,
            network.alphabet,
            labels * by_label,
            of=network,
            paired=self._paired,
            limits=network.limits() if real else None,
            span=network.limits(self._sample) if real else None,
        )
        for query in self.queries:
            with query.named_in_errors():
                query.inputs.require_from(network)
        asks_steps = not all(is_about_last_step(goal) for it in self.queries for goal in it.goals)
        runner = Runner(network, self._sample, asks_steps=asks_steps)
        self._budget = Budget(network, options, deadline)
        self.surrogate = Surrogate(runner, self.queries, automaton, options, deadline)
        shared = runner, self.surrogate, self._budget, options
        rows = RowReader(network, sample, self._sample).rows
        self._attempts = {
            Case(query, *shared, rows(query)): list[Attempt]() for query in self.queries
        }

    def extract(self) -> Automaton:
        """An automaton for a run that needed none, with a time budget of its own."""
        return self.surrogate.extract(Deadline.after(self._options.time_budget))

    def run(self, *first: Stage) -> ResultSet:
        network, calls = self._network, self._network.calls
        # Small sets go first, and leave the time that they do not need to the others.
        cases = sorted(self._attempts, key=lambda case: case.pattern.count or math.inf)
        for stage in *first, *STAGES:
            waiting = list(filter(stage.applies, cases))
            if waiting and stage.needs_automaton:
                self.surrogate.require()
            for place, case in enumerate(waiting):
                with case.query.named_in_errors():
                    self._try(stage, case, len(waiting) - place)
        evidence = {decide(it.query, it.findings)[1] for it in cases if not it.rows}
        if "automaton" in evidence or (self.surrogate.asked_for and evidence - {"proved"}):
            self.surrogate.require()  # for its number
        return ResultSet(
            results=tuple(map(self._result, self._attempts, self.surrogate.values())),
            text=self.queries.text,
            alphabet=network.alphabet,
            labels=network.labels,
            token_counts=np.bincount(self._sample.tokens, minlength=len(network.alphabet)),
            surrogate=self.surrogate.automaton,
            comparison=next((it for case in cases for it in case.findings.of(Comparison)), None),
            verification=Verification(
                options=self._options,
                network_digest=network.digest,
                network_description=network.description,
                sample_digest=self._sample.digest(),
                calls=network.calls - calls,
                paired=self._paired,
                automaton_given=self._given,
                refinements=tuple(self.surrogate.refinements),
            ),
        )

    def _try(self, stage: Stage, case: Case, waiting: int) -> None:
        _log.info("%s: trying %s", case.query.name, stage.name)
        known, calls, started = len(case.findings), self._network.calls, time.monotonic()
        try:
            with self._budget.portion(stage.share, waiting):
                for finding in stage.run(case):
                    case.findings.append(finding)
        except OutOfTime:
            case.findings.append(Doubt.OUT_OF_TIME)
        case.seconds += time.monotonic() - started
        tried = Findings(case.findings[known:]).of(Tried)
        if inputs := sum(one.inputs for one in tried):
            spent, witnesses = self._network.calls - calls, sum(one.witnesses for one in tried)
            self._attempts[case].append(Attempt(stage.name, inputs, spent, witnesses))

    def _result(self, case: Case, checked: Result) -> Result:
        """The automaton's number and what the network showed. Only the latter gives the verdict."""
        query, findings = case.query, case.findings
        verdict, evidence = decide(query, findings)
        interval, witness = telling_interval(query, findings), findings.witness
        exhaustive = bool(findings.of(Covered)) and not findings.of(Bounded)
        result = replace(
            checked,
            query=query,
            verdict=verdict,
            evidence=evidence,
            network=interval.estimate if interval and (exhaustive or not witness) else None,
            doubts=findings.doubts | (checked.doubts & Doubt.NO_LENGTHS),
            seconds=case.seconds,
            exhaustive=exhaustive,
            proved_to_length=findings.cleared if findings.cleared >= 0 else None,
            shortest=witness is not None and witness.length == findings.cleared + 1,
            obstacle=next((one.reason for one in findings.of(Obstacle)), None),
            likeliest=findings.likeliest,
            attempts=tuple(self._attempts[case]),
            counterexamples=tuple(findings.of(Counterexample)),
        )
        if case.rows:
            return with_rows(result, findings)
        shown = witness or next(iter(findings.of(NearMiss)), None)
        if shown is None:
            return result
        path, probability = self.surrogate.likeliest_path(shown.input.tokens)
        return replace(
            result,
            witness=case.runner.spelt(shown.input, 0),
            replay=shown.replay,
            witness_path=path,
            witness_probability=probability,
        )
