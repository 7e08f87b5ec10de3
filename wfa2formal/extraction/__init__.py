"""From a network and a sample to an automaton, and how faithful that automaton is."""

from wfa2formal.extraction.fidelity import score
from wfa2formal.extraction.job import Focus
from wfa2formal.extraction.ownership import require_own
from wfa2formal.extraction.pipeline import extract, focus_on

__all__ = ["Focus", "extract", "focus_on", "require_own", "score"]
