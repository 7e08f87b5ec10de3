"""Running every input of a finite set, with each shared prefix run once."""

from __future__ import annotations

import logging
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from wfa2formal.query import Follower, Pattern, Query, is_about_last_step
from wfa2formal.verification.inputs import Choices
from wfa2formal.verification.runs import Runs
from wfa2formal.verification.subject import Subject
from wfa2formal.verification.tally import Tally, followed

_log = logging.getLogger(__name__)

PREFIXES_PER_INPUT = 10  # a set of few inputs can still be too large, if they are long


@dataclass
class Census:
    tally: Tally = field(default_factory=Tally)
    complete: bool = False
    # The shortest prefix seen that settles `possible` or `certain`, whichever way it is completed.
    witness: np.ndarray | None = None


def fits(pattern: Pattern, most_inputs: int) -> bool:
    if pattern.count is None or pattern.count > most_inputs:
        return False
    prefixes = sum(counts.sum() for _, counts in Choices(pattern).layers())
    return pattern.empty or prefixes <= PREFIXES_PER_INPUT * most_inputs


def run_all(subject: Subject, query: Query, pattern: Pattern, *, patience: int = 0) -> Census:
    """Count the outcomes, depth first. With a witness in hand, stop after `patience` steps."""
    _log.info("Running all %s inputs of %s", f"{pattern.count:,}", query.name)
    census, follower, choices = Census(), Follower(followed(query)), Choices(pattern)
    completions = np.array(pattern.completions)
    # Reading a black box costs a run of the whole prefix, so prefixes that say nothing are skipped.
    ends_only = all(map(is_about_last_step, follower.formulas))

    def visit(runs: Runs, places: np.ndarray) -> Iterator[tuple[Runs, np.ndarray]]:
        """Count the inputs that are decided here, and give the runs one token further."""
        holds = follower.monitor.accepting[runs.monitor]
        settled = follower.monitor.settled[runs.monitor].all(axis=1)
        decided = np.where(settled, completions[places], pattern.accepting[places])
        census.tally.add(holds, runs.trail.depth, decided)
        wanted = np.flatnonzero((decided > 0) & (holds[:, 0] != query.question.minimises))
        shorter = census.witness is None or runs.trail.depth < len(census.witness)
        if len(wanted) and shorter and query.question.chooses:
            census.witness = runs.trail.inputs(wanted[:1])[0]
        going = np.flatnonzero(~settled)
        for rows, tokens in choices.batches(places[going], subject.rows):
            parents = going[rows]
            after = choices.after(places[parents], tokens)
            read = pattern.accepting[after] if ends_only else None
            yield runs.extended(subject, follower, parents, tokens, wanted=read), after

    stack = [visit(Runs.start(subject), np.zeros(1, np.int64))]
    while stack and (census.witness is None or patience > 0):
        if batch := next(stack[-1], None):
            stack.append(visit(*batch))
            patience -= len(batch[1])
        else:
            stack.pop()
        if subject.out_of_time:
            break
    census.complete = census.tally.inputs == pattern.count
    return census
