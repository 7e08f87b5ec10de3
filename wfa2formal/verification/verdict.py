"""The one rule that turns findings into a verdict."""

from fractions import Fraction

from wfa2formal.query import Bound, Query
from wfa2formal.results import VERDICTS, Evidence, Verdict
from wfa2formal.verification.findings import Covered, Findings, Interval


def decide(query: Query, findings: Findings) -> tuple[Verdict | None, Evidence]:
    question, interval = query.question, telling_interval(query, findings)
    if findings.rows:
        return _of_rows(query, findings)
    if question.seeks_witness:
        if findings.witness or findings.of(Covered):
            return VERDICTS[(findings.witness is None) == question.minimises], "proved"
        return "unknown", "inconclusive" if findings.doubts else "searched"
    undecided = VERDICTS[None] if query.bound else None
    if question.chooses:  # a network is deterministic, so only an automaton has a best chance
        return undecided, "automaton"
    if interval is None:
        return undecided, "inconclusive"
    if query.bound is None:
        return None, interval.evidence
    met = query.bound.decide(*interval.ends)
    if interval.evidence == "estimated":
        return "unknown", "estimated" if met else "inconclusive"
    return VERDICTS[met], "inconclusive" if met is None else interval.evidence


def _of_rows(query: Query, findings: Findings) -> tuple[Verdict, Evidence]:
    """Without a bound on their share, the claim is that all rows hold."""
    met = (query.bound or Bound(">=", Fraction(1))).decide(*findings.share_of_rows)
    if met is not None:
        return VERDICTS[met], "proved"
    return "unknown", "inconclusive" if findings.doubts else "searched"


def telling_interval(query: Query, findings: Findings) -> Interval | None:
    """The strongest that lies on one side of the bound, or else the narrowest."""
    for interval in findings.intervals:
        if query.bound and query.bound.decide(*interval.ends) is not None:
            return interval
    return min(findings.intervals, key=lambda one: one.ends[1] - one.ends[0], default=None)
