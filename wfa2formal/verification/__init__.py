"""Answering queries about the network itself, with an automaton as the guide."""

from wfa2formal.verification.assertion import assert_holds
from wfa2formal.verification.results import VerifiedResult, VerifiedResults
from wfa2formal.verification.verifier import verify

__all__ = ["VerifiedResult", "VerifiedResults", "assert_holds", "verify"]
