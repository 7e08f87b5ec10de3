"""Queries in plain English, for reports."""

import json

from wfa2formal.query.formulas import Apply, Constant, Dominant, Formula, Reads, Score
from wfa2formal.query.patterns import Pattern
from wfa2formal.query.queries import Query

_RELATIONS = {"<": "below", "<=": "at most", ">": "above", ">=": "at least"}
_OPPOSITES = {"<": ">=", "<=": ">", ">": "<=", ">=": "<"}
_NUMBERS = {
    "probability": "probability",
    "max_probability": "highest probability",
    "min_probability": "lowest probability",
}


def describe(query: Query) -> str:
    """What a query asks, in one sentence."""
    claim, inputs = describe_formula(query.formula), describe_inputs(query)
    if query.question == "possible":
        return f"Among {inputs}, is there one where {claim}?"
    if query.question == "certain":
        return f"On every one of {inputs}, is it true that {claim}?"
    if query.question == "expected_steps":
        number = f"the mean number of tokens read until {claim} or the input ends"
    else:
        number = f"the {_NUMBERS[query.question]} that {claim}"
    if query.given is not None:
        inputs += f", given that {describe_formula(query.given)}"
    if query.bound is None:
        return f"Over {inputs}, what is {number}?"
    relation, threshold = str(query.bound).split()
    return f"Over {inputs}, is {number} {_RELATIONS[relation]} {threshold}?"


def describe_inputs(query: Query) -> str:
    if not isinstance(query.inputs, Pattern):
        return {"observed": "inputs like the sample's", "generated": "the model's own texts"}[
            query.inputs
        ]
    text, count = " ".join(query.inputs_text.split()), query.inputs.count
    if text == "any+":
        return "the inputs of one token or more"
    if count is None or count >= 10**15:
        return f"the inputs that match {text}"
    return f"the one input {text}" if count == 1 else f"the {count:,} inputs that match {text}"


def describe_formula(formula: Formula, *, negated: bool = False) -> str:
    """A clause that says what the formula says."""
    verb = "is not" if negated else "is"
    match formula:
        case Constant(value):
            return "anything holds" if value != negated else "the impossible holds"
        case Dominant(_, name, margin):
            lead = "" if margin is None else f" by at least {margin:g}"
            return f"{_quoted(name)} {verb} on top{lead}"
        case Score(_, name, relation, threshold):
            relation = _OPPOSITES[relation] if negated else relation
            return f"the score of {_quoted(name)} is {_RELATIONS[relation]} {threshold:g}"
        case Reads(tokens):
            return f"the token {verb} in {tokens.text}"
        case Apply("not", (operand,)):
            return describe_formula(operand, negated=not negated)
    return f"it is false that ({_clause(formula)})" if negated else _clause(formula)


def _clause(formula: Apply) -> str:
    parts = [
        f"({describe_formula(part)})" if _compound(part) else describe_formula(part)
        for part in formula.operands
    ]
    span = "" if formula.within is None else f" within {formula.within}"
    span += "" if formula.within is None else " step" if formula.within == 1 else " steps"
    match formula.operator:
        case "and" | "or":
            return f" {formula.operator} ".join(parts)
        case "implies":
            return f"if {parts[0]}, then {parts[1]}"
        case "until":
            return f"{parts[0]} until{span and f',{span},'} {parts[1]}"
    when = {"eventually": "some", "always": "every", "next": "the next", "finally": "the last"}
    return f"{parts[0]} at {when[formula.operator]} step{span}"


def _compound(formula: Formula) -> bool:
    return isinstance(formula, Apply) and formula.operator != "not"


def _quoted(name: str) -> str:
    return json.dumps(name, ensure_ascii=False)
