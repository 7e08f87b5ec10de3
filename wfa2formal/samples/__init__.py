"""Reading samples from files."""

from wfa2formal.samples.reader import SampleFile, read_sequences

__all__ = ["SampleFile", "read_sequences"]
