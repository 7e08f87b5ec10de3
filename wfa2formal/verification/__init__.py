"""Answering queries about the network itself: stages find things, and one rule gives a verdict."""

from wfa2formal.verification.session import Session

__all__ = ["Session"]
