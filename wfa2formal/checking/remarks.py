"""What a reader must know beside an answer, above all when it is true for an empty reason."""

from collections.abc import Iterator

import numpy as np

from wfa2formal.automata import Automaton
from wfa2formal.query import (
    Apply,
    Formula,
    Query,
    Reads,
    Steps,
    conditions,
    describe_formula,
    holds_at,
    tests,
)


def remarks(automaton: Automaton, query: Query) -> Iterator[str]:
    if query.inputs.pattern.empty:
        yield "The pattern has no input, because a token set in it is empty."
    idle: list[Formula] = [test for test in query.tests if _never(automaton, test)]
    whole = (part for part in conditions(*query.formulas) if isinstance(part, Apply))
    for part in idle or [part for part in whole if _never(automaton, part)]:
        if isinstance(part, Reads):
            yield f"The token set {part.tokens.text} is empty."
        else:
            yield f"No state of the automaton is one where {describe_formula(part)}."
    if query.inputs.text == "observed" and automaton.observed is not None:
        for test in query.tests:
            unseen = isinstance(test, Reads) and not automaton.token_counts[test.tokens.array].any()
            if unseen and test not in idle:
                yield f"The sample has no step where {describe_formula(test)}."
    if query.inputs.may_not_end and automaton.stop_label is None:
        yield "The model has no end token, so its texts never end and have no last step."
    if query.question.chooses and not query.question.seeks_witness and not automaton.deterministic:
        side = "a lower" if query.question.minimises else "an upper"
        yield (
            f"The chooser of tokens sees the automaton's state, so this is {side} bound "
            "for any fixed input."
        )


def _never(automaton: Automaton, condition: Formula) -> bool:
    """Whether a token test, or a condition on the output alone, is false after every token."""
    if isinstance(condition, Reads):
        return not condition.tokens.ids
    if any(isinstance(test, Reads) for test in tests(condition)):
        return False
    truth = holds_at(condition, Steps(automaton.scores, automaton.top, np.zeros(1, np.int64)))
    return not truth.any() or not truth[automaton.rows.indices].any()
