"""Reading samples from files."""

from wfa2formal.samples.reader import read_sequences

__all__ = ["read_sequences"]
