"""`possible`, `certain`, `max_probability` and `min_probability`: is there such an input?"""

from __future__ import annotations

import logging
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from wfa2formal.automata import Automaton
from wfa2formal.checking import Estimate, Result
from wfa2formal.errors import LimitError
from wfa2formal.markov import Compiler
from wfa2formal.query import Query, judge
from wfa2formal.sequences import Sequences
from wfa2formal.verification.agreement import covering, differing, likeliest_path
from wfa2formal.verification.exhaustive import Census, fits, run_all
from wfa2formal.verification.guide import Guide
from wfa2formal.verification.inquiry import OUT_OF_TIME, PROGRESS, VERDICTS, Budget, Inquiry
from wfa2formal.verification.results import Attempt, Replay, VerifiedResult
from wfa2formal.verification.search import Search
from wfa2formal.verification.subject import Subject
from wfa2formal.verification.tally import upper_bound

_log = logging.getLogger(__name__)

WALK_STEPS = (24, 200)  # the least and most; between them, twice the sample's mean length
NEARLY_RIGHT = 0.01  # a share of the test inputs


@dataclass
class _Trial:
    """How an automaton fared on test inputs."""

    drawn: int = 0  # independent inputs, none of them a witness
    compared: int = 0
    wrong: list[Sequences] = field(default_factory=list)

    @property
    def mistakes(self) -> int:
        return sum(map(len, self.wrong))


class Existence(Inquiry):
    def __init__(self, subject: Subject, query: Query, budget: Budget, seed: int) -> None:
        super().__init__(subject, query, budget, seed)
        assert query.inputs.is_set
        self._pattern, self._sought = query.inputs.pattern, query.goals[0]
        self._search = Search(subject, self._sought, self._pattern, self.rng)
        self._decides = query.question.seeks_witness
        self._walk_steps = int(np.clip(2 * subject.sample.lengths.mean(), *WALK_STEPS))
        self._census, self._trial, self._rounds = Census(), _Trial(), 0
        self._doubt = ""  # why the absence of a witness shows nothing
        self._hopeful = True  # whether the next automaton is worth a search
        self._hurried, self._error = False, np.inf
        if fits(self._pattern, budget.exhaustive):
            self._run_all()

    def _run_all(self) -> None:
        subject, search = self.subject, self._search
        before = subject.network.calls
        self._census = census = run_all(
            subject, self.query, self._pattern, patience=self.budget.calls
        )
        if census.witness is not None:
            completed = search.choices.fit(Sequences.of([census.witness]), self.rng)
            census.complete &= search.confirm(completed[0])
        spent, found = subject.network.calls - before, search.witness is not None
        search.attempts.append(
            Attempt("inputs of the set in turn", census.tally.inputs, spent, found)
        )
        search.shrink()

    def examine(
        self, automaton: Automaton, value: float | None, *, given: bool
    ) -> Sequences | None:
        search, settled = self._search, self._census.complete
        if search.witness is not None or self._pattern.empty or (settled and self._decides):
            return None
        # A later round has only a better guide to offer, and a census leaves only near misses.
        calls = self.budget.calls // (4 if self._rounds or settled else 1)
        self._rounds += 1
        _log.info("Searching the network for %s", self.query.name)
        try:
            guide = Guide(Compiler(automaton), self.query, self._pattern)
        except LimitError:
            guide = None
        spurious = Sequences.of([])
        if guide and guide.has_path:
            spurious = search.follow(guide, calls // 10)
        self._trial = _Trial()
        if search.witness is None:
            self._test(automaton, guide, calls // 10)
        if search.witness is None and self._hopeful:
            search.explore(automaton, guide, calls * 8 // 10)
        search.shrink()
        self._hurried = self.subject.out_of_time
        undecided = search.witness is None and self._decides and bool(guide and self._doubt)
        self._hopeful = undecided and (self._may_become_exact(automaton) or given)
        return Sequences.chain(spurious, *self._trial.wrong) if self._hopeful else None

    def _may_become_exact(self, automaton: Automaton) -> bool:
        """Only an exact automaton can support a verdict, and extraction costs more than search."""
        earlier, self._error = self._error, self._trial.mistakes / self._trial.compared
        if automaton.deterministic and self._error <= NEARLY_RIGHT:
            return True
        tokens_are_grouped = automaton.classes < len(automaton.alphabet)
        return not tokens_are_grouped and self._error < PROGRESS * earlier

    def _test(self, automaton: Automaton, guide: Guide | None, calls: int) -> None:
        """Compare automaton and network on fresh inputs, and set down any doubt that remains."""
        trial, pattern = self._trial, self._pattern
        length = pattern.longest
        if length is None:
            length = self._walk_steps // 2 + int(self._search.choices.to_go[0])
        count = int(np.clip(calls // (length + 1), 1, self.budget.samples))
        if pattern.count:
            drawn = pattern.draw(count, self.rng)
        else:
            drawn = self._search.choices.walks(count, self._walk_steps, self.rng)
        trial.drawn = self._compare(automaton, drawn, "random inputs")
        if guide is None:
            self._doubt = "its product with the automaton is too large to search"
        elif guide.has_path:
            self._doubt = "the automaton has a path to one, which the network did not follow"
        elif not trial.mistakes and self._search.witness is None:
            inputs = covering(automaton, self.rng)
            covered = inputs is not None and len(inputs) == self._compare(
                automaton, inputs, "transition-covering inputs"
            )
            complete = covered and trial.drawn == count
            self._doubt = "" if complete else "not all the automaton's transitions could be tested"
        if trial.mistakes and guide and not guide.has_path:
            self._doubt = (
                f"the automaton differs from the network on {trial.mistakes:,} of "
                f"{trial.compared:,} test inputs"
            )

    def _compare(self, automaton: Automaton, inputs: Sequences, method: str) -> int:
        """Run inputs until one of the pattern is a witness. Returns how many were not."""
        subject, search, formulas = self.subject, self._search, [self._sought]
        before, ran, cleared = subject.network.calls, 0, 0
        for batch in inputs.chunks(subject.rows):
            outputs = subject.outputs(formulas, batch)
            wrong = differing(automaton, formulas, batch, outputs)
            self._trial.wrong.append(batch.select(np.flatnonzero(wrong)))
            hits = judge(self._sought, batch, *outputs).holds & self._pattern.matches(batch)
            rows = np.flatnonzero(hits)[np.argsort(batch.lengths[hits], kind="stable")]
            ran, cleared = ran + len(batch), cleared + len(batch) - len(rows)
            if any(search.confirm(batch[row]) for row in rows[:4]) or subject.out_of_time:
                break
        self._trial.compared += ran
        spent = subject.network.calls - before
        search.attempts.append(Attempt(method, ran, spent, search.witness is not None))
        return cleared

    def conclude(self, automaton: Automaton, checked: Result) -> VerifiedResult:
        query, search, census = self.query, self._search, self._census
        found: dict[str, Any] = {"attempts": tuple(search.attempts), "exhaustive": census.complete}
        if census.complete:
            found |= {
                "network": census.tally.exact_estimate(query),
                "distribution": query.inputs.description,
            }
        shown = search.witness if self._decides else search.best
        if shown is not None:
            found |= self._replayed(automaton, shown)
        if not self._decides:
            verdict = "unknown" if query.bound else None
            return self._result(checked, self._about_best(), verdict=verdict, **found)
        if search.witness is not None or census.complete:
            verdict = VERDICTS[(search.witness is None) == query.question.minimises]
            return self._result(checked, verdict=verdict, evidence="proved", **found)
        return self._unproved(checked, found)

    def _unproved(self, checked: Result, found: dict[str, Any]) -> VerifiedResult:
        query, drawn = self.query, self._trial.drawn
        role = "counterexample" if query.question.minimises else "witness"
        rate = upper_bound(0, drawn)
        share = (
            Estimate(1.0, 1 - rate, 1.0, drawn)
            if query.question.minimises
            else Estimate(0.0, 0.0, rate, drawn)
        )
        found |= {"network": share, "rate_bound": rate, "distribution": self._distribution()}
        if self._doubt or self._hurried or self._census.witness is not None:
            doubt = self._doubt and f"No {role} was found, but {self._doubt}."
            if self._census.witness is not None:
                doubt = f"A batch gave a {role}, and a plain call on it did not confirm that."
            notes = doubt, OUT_OF_TIME * self._hurried
            return self._result(
                checked, *notes, verdict="unknown", evidence="inconclusive", **found
            )
        support = (
            f"The automaton has no {role}, and matched the network on all "
            f"{self._trial.compared:,} test inputs."
        )
        verdict = VERDICTS[query.question.minimises]
        return self._result(checked, support, verdict=verdict, evidence="tested", **found)

    def _distribution(self) -> str:
        if self._pattern.count:
            return f"uniform draws from {self.query.inputs.description}"
        return f"random walks through the pattern, of up to {self._walk_steps} free steps"

    def _replayed(self, automaton: Automaton, tokens: np.ndarray) -> dict[str, Any]:
        outputs, holds, step = self.subject.verdict(self.query.formula, tokens)
        text = automaton.alphabet.decode(tokens)
        path, probability = likeliest_path(automaton, tokens)
        return {
            "witness": text,
            "replay": Replay(text, *outputs, holds, step),
            "witness_path": path,
            "witness_probability": probability,
        }

    def _about_best(self) -> str:
        found = self._search.witness is not None
        outcome = "holds" if found != self.query.question.minimises else "does not hold"
        note = f"On the best input found, the formula {outcome}. " * (self._search.best is not None)
        return note + (
            "The network is deterministic, so this probability is the automaton's alone. For a "
            "verdict about the network, ask `possible` or `certain`."
        )
