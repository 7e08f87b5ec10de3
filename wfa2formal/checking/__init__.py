"""Answering queries about an automaton."""

from wfa2formal.checking.checker import answer, mean_answer
from wfa2formal.checking.curves import reach_probabilities

__all__ = ["answer", "mean_answer", "reach_probabilities"]
