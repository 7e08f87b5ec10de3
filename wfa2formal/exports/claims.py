"""Queries to export in place of a claim that an automaton's mean scores would seem to settle."""

from contextlib import closing
from dataclasses import replace
from typing import NamedTuple

from wfa2formal.automata import Automaton
from wfa2formal.markov.extremes import extremes, lacks_lengths
from wfa2formal.query import Queries, Query
from wfa2formal.storm import Storm
from wfa2formal.storm.solver import meets_claim

NO_LENGTHS = (
    "The automaton's file is too old to hold the sample's lengths, so values under `observed` "
    "can be far off and settle nothing. Extract it again."
)
_UNKNOWN = (
    "The verdict is unknown, because the members of some states may differ in a condition. This "
    "property takes them at their {} for the claim. Extract again with `--queries`."
)


class Exported(NamedTuple):
    query: Query
    caveat: str = ""
    at_best_of: Query | None = None


def exported(automaton: Automaton, queries: Queries) -> list[Exported]:
    """Each query as it is or, if its verdict depends on members, at its worst and at its best."""
    found = []
    with closing(Storm()) as storm:  # it starts only if a number is needed
        for query in queries:
            readings = extremes(automaton, query) if query.makes_claim else None
            verdicts = {meets_claim(automaton, one, storm) for one in readings or ()}
            old = NO_LENGTHS if lacks_lengths(automaton, query) else ""
            if readings is None or verdicts in ({True}, {False}):
                found.append(Exported(query, old))
                continue
            worst, best = readings[0], replace(readings[1], name=f"{query.name} (at best)")
            found.append(Exported(worst, f"{_UNKNOWN.format('worst')} {old}".strip()))
            found.append(Exported(best, f"{_UNKNOWN.format('best')} {old}".strip(), worst))
    return found
