"""The variants of a text: `near`, `swaps` and `typos`, for one quoted text or many rows at once."""

from wfa2formal.query.edits.kinds import Edits, Near, Swaps, Texts, Verbatim
from wfa2formal.query.edits.lattice import Lattice
from wfa2formal.query.edits.typos import typos

__all__ = ["Edits", "Lattice", "Near", "Swaps", "Texts", "Verbatim", "typos"]
