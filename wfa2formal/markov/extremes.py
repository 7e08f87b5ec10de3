"""What a query's answer owes to things that the automaton does not know exactly."""

from dataclasses import replace

from wfa2formal.automata import Automaton
from wfa2formal.query import (
    Apply,
    ObservedInputs,
    Query,
    Steps,
    holds_at,
    is_about_last_step,
    negation,
)
from wfa2formal.query.formulas import Formula, about_members, tests
from wfa2formal.query.steps import Members


def extremes(automaton: Automaton, query: Query) -> tuple[Query, Query] | None:
    """The query at its worst and at its best for its claim, over the members of states.

    None if no state has members that differ in one of its tests.
    """
    steps = Steps.of(automaton, automaton.nodes(observed=isinstance(query.inputs, ObservedInputs)))

    def mixed(formula: Formula) -> bool:
        parts = (part for test in tests(formula) for part in test.on_outputs)
        pairs = ([about_members(part, it) for it in (Members.SOME, Members.ALL)] for part in parts)
        return any((holds_at(some, steps) != holds_at(every, steps)).any() for some, every in pairs)

    def reading(members: Members) -> Query:
        formula, given = about_members(query.formula, members), query.given
        if given is not None and mixed(given):
            # The number is a / (a + b), so inputs in doubt join one term and leave the other.
            met = Apply("and", (formula, about_members(given, members)))
            failed = Apply("and", (negation(formula), about_members(given, members.opposite)))
            given = Apply("or", (met, failed))
        return replace(query, formula=formula, given=given)

    if not any(map(mixed, query.formulas)):
        return None
    wants_less = query.bound is not None and query.bound.relation[0] == "<"
    worst = Members.SOME if wants_less != query.question.counts_steps else Members.ALL
    return reading(worst), reading(worst.opposite)


def lacks_lengths(automaton: Automaton, query: Query) -> bool:
    """Whether the query needs the sample's lengths, and the automaton's file has none."""
    observed = automaton.observed
    if not isinstance(query.inputs, ObservedInputs) or observed is None or observed.keeps_lengths:
        return False
    # Counts by state do keep where inputs end, unless some seem to end before they start.
    by_ends = all(map(is_about_last_step, query.formulas)) and not query.question.counts_steps
    return not by_ends or automaton.start in observed.target
