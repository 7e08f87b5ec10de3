"""Numbers from the Storm model checker, which runs in a process of its own."""

from wfa2formal.storm.client import Bounds, NoAnswer, Storm

__all__ = ["Bounds", "NoAnswer", "Storm"]
