"""Answering queries about an automaton."""

from wfa2formal.checking.checker import answer, check
from wfa2formal.checking.curves import reach_probabilities
from wfa2formal.checking.results import Estimate, Evidence, ModelSize, Result, Results, Verdict

__all__ = [
    "Estimate",
    "Evidence",
    "ModelSize",
    "Result",
    "Results",
    "Verdict",
    "answer",
    "check",
    "reach_probabilities",
]
