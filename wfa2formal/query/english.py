"""Queries in plain English, for reports."""

from wfa2formal.query.atoms import RELATION_WORDS, Test
from wfa2formal.query.formulas import Apply, Constant, EndsWith, Formula
from wfa2formal.query.queries import Bound, Query
from wfa2formal.query.sources import EachRow


def describe(query: Query) -> str:
    """What a query asks, in one sentence."""
    inputs, formula = query.inputs.description, describe_formula(query.formula)
    asked = query.question.wording.format(inputs=inputs, formula=formula)
    if isinstance(query.inputs, EachRow):
        rows = f"each row of {query.inputs.origin}".replace("of sample", "of the sample")
        share = (
            f" The share of such rows is to be {_comparison(query.bound)}." if query.bound else ""
        )
        return f"For {rows}: {asked[0].lower()}{asked[1:]}{share}"
    if query.question.seeks_witness:
        return asked
    if query.given is not None:
        inputs += f", given that {describe_formula(query.given)}"
    if query.bound is None:
        return f"Over {inputs}, what is {asked}?"
    return f"Over {inputs}, is {asked} {_comparison(query.bound)}?"


def _comparison(bound: Bound) -> str:
    relation, threshold = str(bound).split()
    return f"{RELATION_WORDS[relation]} {threshold}"


def describe_formula(formula: Formula, *, negated: bool = False) -> str:
    """A clause that says what the formula says."""
    match formula:
        case Constant(value):
            return "anything holds" if value != negated else "the impossible holds"
        case Test():
            return formula.wording(negated)
        case EndsWith():
            return f"the tokens so far {'do not ' * negated}end with {formula.text}"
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
    return isinstance(formula, Apply) and formula.operator not in ("not", "ends_with")
