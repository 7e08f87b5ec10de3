"""Queries in plain English, for reports."""

import json

from wfa2formal.query.formulas import Apply, Constant, Dominant, Formula, Reads, Score
from wfa2formal.query.queries import Query

_RELATIONS = {"<": "below", "<=": "at most", ">": "above", ">=": "at least"}
_OPPOSITES = {"<": ">=", "<=": ">", ">": "<=", ">=": "<"}


def describe(query: Query) -> str:
    """What a query asks, in one sentence."""
    inputs, formula = query.inputs.description, describe_formula(query.formula)
    asked = query.question.wording.format(inputs=inputs, formula=formula)
    if query.question.seeks_witness:
        return asked
    if query.given is not None:
        inputs += f", given that {describe_formula(query.given)}"
    if query.bound is None:
        return f"Over {inputs}, what is {asked}?"
    relation, threshold = str(query.bound).split()
    return f"Over {inputs}, is {asked} {_RELATIONS[relation]} {threshold}?"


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
