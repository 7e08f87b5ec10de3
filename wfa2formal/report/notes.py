"""What a reader must know beside an answer, above all when it is true for an empty reason."""

import math
from collections.abc import Iterator

from wfa2formal.alphabet import Alphabet
from wfa2formal.automata import Automaton
from wfa2formal.query import (
    Apply,
    Formula,
    ObservedInputs,
    Reads,
    RowInputs,
    Steps,
    conditions,
    describe_formula,
    holds_at,
    tests,
)
from wfa2formal.query.groups import Groups
from wfa2formal.report import loop, vectors
from wfa2formal.report.spelling import name, percent
from wfa2formal.results import Doubt, Result, ResultSet

NOTABLE_GAP = 0.05  # between the automaton's number and the network's; a share of a mean above 1

_DOUBTS = {
    Doubt.GIVEN_IMPOSSIBLE: "The condition after `given` has probability 0 on these inputs, so "
    "there is no value.",
    Doubt.TOO_CLOSE: "The threshold lies between Storm's bounds, and the model is too large for "
    "exact arithmetic.",
    Doubt.MIXED_STATES: "The answer depends on states whose members differ in one of its "
    "conditions. Use `verify`, or give `extract` these queries to get states that do not.",
    Doubt.NO_RANGES: "The answer depends on the range of the states' scores, and this automaton "
    "has only their means. Extract it again, with these queries and time to read the sample.",
    Doubt.NO_LENGTHS: "This automaton's file has format version 1, which lacks the sample's "
    "lengths, so its number over `observed` may be far off. Extract it again.",
    Doubt.OUT_OF_TIME: "The time budget ran out, so less was tried than the other budgets allow.",
    Doubt.UNCONFIRMED: "An input met the goal in a batch, and plain calls did not confirm that.",
    Doubt.DEGENERATE_WEIGHTS: "A few steered draws outweighed all the others, so their estimate is "
    "withheld.",
    Doubt.TOO_LARGE: "Some rows have too many inputs even to search. Allow fewer edits.",
    Doubt.CUT_RUNS: "Some simulated runs were cut before the formula was settled. The interval "
    "allows for either outcome.",
    Doubt.CUT_TEXTS: "Some texts were cut before the formula was settled. The interval allows for "
    "either outcome.",
}


def on_run(results: ResultSet) -> Iterator[str]:
    """What bears on every answer, apart from the automaton's warnings."""
    if (share := results.unknown_share) is not None and results.alphabet.unknown is not None:
        yield f"{percent(share)} of the sample's tokens are unknown to the network."
    if results.alphabet.codebook is not None and not results.verification:
        yield (
            f"The network reads vectors. Results range over inputs made of the "
            f"{len(results.alphabet):,} vectors of a codebook, and say nothing of other vectors."
        )


def on_result(result: Result, results: ResultSet) -> Iterator[str]:
    yield from (_DOUBTS[doubt] for doubt in result.doubts)
    if results.loop:
        yield from loop.notes(result, results.loop)
        return
    if results.verification:
        yield from _on_network(result, results)
    yield from _on_emptiness(result, results)
    if results.surrogate is not None:
        yield from _on_automaton(result, results.surrogate)
    if result.failure:
        yield f"The automaton gives no number. {result.failure}"


def _on_network(result: Result, results: ResultSet) -> Iterator[str]:
    query, found, value = result.query, result.network, result.value
    if result.witness is None:
        yield from vectors.span(result, results.alphabet.feature_names)
    if result.obstacle and (result.rows or result.witness is None):
        yield f"The network has no sound bounds: {result.obstacle}."
    if query.question.chooses and not query.question.seeks_witness:
        if result.replay:
            outcome = "holds" if result.replay.holds else "does not hold"
            yield f"On the best input found, the formula {outcome}."
        yield (
            "The network is deterministic, so this probability is the automaton's alone. For a "
            "verdict about the network, ask `possible` or `certain`."
        )
    if not query.averages or found is None:
        return
    if query.inputs.is_set and results.alphabet.codebook is not None:
        yield f"This number is about the {len(results.alphabet):,} vectors of the codebook alone."
    if query.bound and query.bound.decide(found.low, found.high) is None and not result.doubts:
        remedy = "A larger sample" if isinstance(query.inputs, ObservedInputs) else "More `samples`"
        if not result.exhaustive:
            yield (
                f"The bound lies inside the interval: {found.samples:,} inputs are too few to "
                f"decide it. {remedy} would narrow the interval."
            )
    gap = NOTABLE_GAP * max(found.estimate, 1)
    if value is not None and not found.low - gap <= value <= found.high + gap:
        yield (
            f"The automaton gives {value:.3g} and the network {found.estimate:.3g}. "
            "Go by the network's number."
        )


def _on_emptiness(result: Result, results: ResultSet) -> Iterator[str]:
    query, counts = result.query, results.token_counts
    if query.inputs.pattern.empty and (query.inputs.listed or not results.verification):
        yield "The pattern has no input, because a token set in it is empty."
    for groups in query.inputs.groups if isinstance(query.inputs, RowInputs) else ():
        yield from _on_groups(groups, results.alphabet)
    observes = isinstance(query.inputs, ObservedInputs) and counts.any()
    for test in query.tests:
        if not (isinstance(test, Reads) and test.tokens.text):  # no set that the user wrote
            continue
        if not test.tokens.ids:
            yield f"The token set {test.tokens.text} is empty."
        elif observes and not counts[test.tokens.array].any():
            yield f"The sample has no step where {describe_formula(test)}."


def _on_groups(groups: Groups, alphabet: Alphabet) -> Iterator[str]:
    def some(words: list[str]) -> str:
        example = name(words[0][:80])
        return f"{len(words):,} of the groups' {len(groups.words):,} words, such as {example},"

    phrases = dict.fromkeys(groups.phrases)
    if strangers := [word for word in groups.strangers if word not in phrases]:
        unknown = alphabet.unknown
        fate = "are left out" if unknown is None else f"are read as {name(unknown)}"
        yield f"{some(strangers)} are not in the vocabulary and {fate}."
    if capitals := [word for word in strangers if alphabet.find(word.lower()) is not None]:
        yield f"{some(capitals)} are tokens in lower case. `normalise = true` reads them so."
    if phrases:
        yield f"{some([*phrases])} are several tokens and are left out, since a swap replaces one."


def _on_automaton(result: Result, automaton: Automaton) -> Iterator[str]:
    query, question = result.query, result.query.question
    observed = isinstance(query.inputs, ObservedInputs)
    if result.evidence != "proved" and not result.doubts & (Doubt.MIXED_STATES | Doubt.NO_RANGES):
        idle: list[Formula] = [test for test in query.tests if _never(automaton, test, observed)]
        whole = (part for part in conditions(*query.formulas) if isinstance(part, Apply))
        for part in idle or [part for part in whole if _never(automaton, part, observed)]:
            yield f"No state of the automaton is one where {describe_formula(part)}."
    if query.inputs.may_not_end and automaton.stop_label is None:
        yield "The model has no end token, so its texts never end and have no last step."
    if result.value == math.inf:
        yield "The automaton's mean is infinite: some texts neither end nor get there."
    if question.chooses and not question.seeks_witness and not automaton.deterministic:
        yield (
            "The chooser of tokens sees the automaton's state, so this is "
            f"{'a lower' if question.minimises else 'an upper'} bound for any fixed input."
        )


def _never(automaton: Automaton, condition: Formula, observed: bool) -> bool:
    """Whether a condition on the output alone is false after every token."""
    if any(test.reads_token or not test.on_outputs for test in tests(condition)):
        return False
    nodes = automaton.nodes(observed=observed)
    return not holds_at(condition, Steps.of(automaton, nodes))[automaton.entered[nodes.state]].any()
