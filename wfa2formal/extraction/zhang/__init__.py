"""Decision-guided extraction of a weighted automaton.

Zhang, Du, Xie, Ma, Liu and Sun: "Decision-Guided Weighted Automata Extraction from Recurrent
Neural Networks", AAAI 2021.
"""

from wfa2formal.extraction.zhang.method import extract_zhang

__all__ = ["extract_zhang"]
