"""A recurrent policy in its PRISM environment."""

from wfa2formal.loops.session import LoopSession

__all__ = ["LoopSession"]
