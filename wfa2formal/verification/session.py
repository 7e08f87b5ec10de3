"""A run of `verify`: each stage in turn on the queries that need it, and then the results."""

from __future__ import annotations

import logging
import math
from dataclasses import replace

import numpy as np

from wfa2formal.alphabet import Sample
from wfa2formal.automata import Automaton
from wfa2formal.deadline import Deadline, OutOfTime
from wfa2formal.files import FilePath
from wfa2formal.networks import Network
from wfa2formal.options import VerificationOptions
from wfa2formal.query import parse
from wfa2formal.results import Attempt, Doubt, Result, ResultSet, Verification
from wfa2formal.verification.budget import Budget
from wfa2formal.verification.case import Case
from wfa2formal.verification.findings import Covered, Findings, NearMiss, Tried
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
    ) -> None:
        deadline = Deadline.after(options.time_budget)
        alphabet = None if automaton is None else automaton.alphabet
        network, self._sample = network.bind(sample, seed=options.seed, alphabet=alphabet)
        self._network, self._options, self._given = network, options, automaton is not None
        self.queries = parse(queries, network.alphabet, network.labels)
        for query in self.queries:
            with query.named_in_errors():
                query.inputs.require_from(network)
        runner, self._budget = Runner(network, self._sample), Budget(network, options, deadline)
        self.surrogate = Surrogate(runner, self.queries, automaton, options, deadline)
        shared = runner, self.surrogate, self._budget, options
        self._attempts: dict[Case, list[Attempt]] = {Case(q, *shared): [] for q in self.queries}

    def run(self) -> ResultSet:
        network, calls = self._network, self._network.calls
        # Small sets go first, and leave the time that they do not need to the others.
        cases = sorted(self._attempts, key=lambda case: case.pattern.count or math.inf)
        for stage in STAGES:
            waiting = list(filter(stage.applies, cases))
            if waiting and stage.needs_automaton:
                self.surrogate.require()
            for place, case in enumerate(waiting):
                with case.query.named_in_errors():
                    self._try(stage, case, len(waiting) - place)
        if any(decide(case.query, case.findings)[1] != "proved" for case in cases):
            self.surrogate.require()  # for its number, beside an answer that is not exact
        return ResultSet(
            results=tuple(map(self._result, self._attempts, self.surrogate.values())),
            text=self.queries.text,
            alphabet=network.alphabet,
            labels=network.labels,
            token_counts=np.bincount(self._sample.tokens, minlength=len(network.alphabet)),
            surrogate=self.surrogate.automaton,
            verification=Verification(
                options=self._options,
                network_digest=network.digest,
                network_description=network.description,
                sample_digest=self._sample.digest(),
                calls=network.calls - calls,
                automaton_given=self._given,
                refinements=tuple(self.surrogate.refinements),
            ),
        )

    def _try(self, stage: Stage, case: Case, waiting: int) -> None:
        _log.info("%s: trying %s", case.query.name, stage.name)
        known, calls = len(case.findings), self._network.calls
        try:
            with self._budget.portion(stage.share, waiting):
                for finding in stage.run(case):
                    case.findings.append(finding)
        except OutOfTime:
            case.findings.append(Doubt.OUT_OF_TIME)
        tried = Findings(case.findings[known:]).of(Tried)
        if inputs := sum(one.inputs for one in tried):
            spent, witnesses = self._network.calls - calls, sum(one.witnesses for one in tried)
            self._attempts[case].append(Attempt(stage.name, inputs, spent, witnesses))

    def _result(self, case: Case, checked: Result) -> Result:
        """The automaton's number and what the network showed. Only the latter gives the verdict."""
        query, findings = case.query, case.findings
        verdict, evidence = decide(query, findings)
        interval, witness = telling_interval(query, findings), findings.witness
        exhaustive = bool(findings.of(Covered))
        result = replace(
            checked,
            query=query,
            verdict=verdict,
            evidence=evidence,
            network=interval.estimate if interval and (exhaustive or not witness) else None,
            doubts=findings.doubts | (checked.doubts & Doubt.NO_LENGTHS),
            exhaustive=exhaustive,
            proved_to_length=findings.cleared if findings.cleared >= 0 else None,
            shortest=witness is not None and witness.length == findings.cleared + 1,
            likeliest=findings.likeliest,
            attempts=tuple(self._attempts[case]),
        )
        shown = witness or next(iter(findings.of(NearMiss)), None)
        if shown is None:
            return result
        path, probability = self.surrogate.likeliest_path(shown.input.tokens)
        alphabet, tokens = self._network.alphabet, shown.input.tokens
        vectors = shown.input.vectors
        if vectors is None and alphabet.codebook is not None:
            vectors = alphabet.codebook[tokens]
        return replace(
            result,
            witness=alphabet.decode(tokens) if vectors is None else vectors.tolist(),
            replay=shown.replay,
            witness_path=path,
            witness_probability=probability,
        )
