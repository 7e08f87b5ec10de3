"""`extract`, apart from the other sources of automata because it is slow to load."""

from wfa2formal import extraction
from wfa2formal.api.automata import interactive

extract = interactive(extraction.extract)
