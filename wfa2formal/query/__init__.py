"""The query language: parsing it, and what its formulas and patterns mean."""

from wfa2formal.query.atoms import Dominant, Reads, Score, Test, TokenSet
from wfa2formal.query.english import describe, describe_formula
from wfa2formal.query.formulas import (
    Apply,
    Constant,
    Formula,
    conditions,
    holds_at,
    is_about_last_step,
    is_condition,
    looks_back,
    negation,
    tests,
)
from wfa2formal.query.monitor import Follower, Monitor, judge
from wfa2formal.query.parsing import parse, query_files
from wfa2formal.query.patterns import Pattern
from wfa2formal.query.queries import Bound, Queries, Query
from wfa2formal.query.questions import Question
from wfa2formal.query.rows import RowInputs
from wfa2formal.query.sources import GeneratedInputs, InputSource, ObservedInputs, PatternInputs
from wfa2formal.query.steps import Steps

__all__ = [
    "Apply",
    "Bound",
    "Constant",
    "Dominant",
    "Follower",
    "Formula",
    "GeneratedInputs",
    "InputSource",
    "Monitor",
    "ObservedInputs",
    "Pattern",
    "PatternInputs",
    "Queries",
    "Query",
    "Question",
    "Reads",
    "RowInputs",
    "Score",
    "Steps",
    "Test",
    "TokenSet",
    "conditions",
    "describe",
    "describe_formula",
    "holds_at",
    "is_about_last_step",
    "is_condition",
    "judge",
    "looks_back",
    "negation",
    "parse",
    "query_files",
    "tests",
]
