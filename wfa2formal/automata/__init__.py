"""Weighted automata and Moore machines: their form, running them, and their file."""

from wfa2formal.automata.automaton import Automaton, load
from wfa2formal.automata.data import (
    KINDS,
    Fingerprint,
    Kind,
    Nodes,
    Observed,
    RowSource,
    ScoreRanges,
)
from wfa2formal.automata.provenance import COVERING, HELD_OUT, LONGER, Fidelity, Provenance

__all__ = [
    "COVERING",
    "HELD_OUT",
    "KINDS",
    "LONGER",
    "Automaton",
    "Fidelity",
    "Fingerprint",
    "Kind",
    "Nodes",
    "Observed",
    "Provenance",
    "RowSource",
    "ScoreRanges",
    "load",
]
