"""What one result means, in the plain words that every format shares."""

import math

from wfa2formal.query.loops import LoopRuns
from wfa2formal.report import loop, rows, vectors
from wfa2formal.report.spelling import counted, number, percent_at_most
from wfa2formal.results import CONFIDENCE, Estimate, ModelSize, Result

confidence = f"{CONFIDENCE:.0%}"


def inputs(result: Result) -> str:
    """What a query ranges over, and how the inputs are weighted."""
    source = result.query.inputs
    equal = result.query.averages and source.is_set and source.pattern.count != 1
    named = source.description + ", for each row" * bool(result.rows)
    return f"{named[0].upper()}{named[1:]}{', all equally likely' * equal}."


def model(size: ModelSize) -> str:
    kind = "a Markov chain" if size.kind == "dtmc" else "a Markov decision process"
    return f"{kind} of {counted(size.states, 'state')}"


def attempts(result: Result) -> str:
    """What the network was tried on, or nothing."""
    outcome = f", which gave the {witness_role(result)}"
    return "; ".join(
        f"{made.method} ({made.inputs:,}){outcome * bool(made.witnesses)}"
        for made in result.attempts
    )


def figure(result: Result, value: float, digits: int = 4) -> str:
    """One of a result's numbers, never rounded onto its threshold."""
    bound = result.query.bound
    return number(value, digits=digits, apart_from=[float(bound.threshold)] if bound else [])


def measured(result: Result) -> Estimate | None:
    """The network's number, if it compares with Storm's. A best case has no such counterpart."""
    return result.network if result.query.averages else None


def automaton_value(result: Result, digits: int = 4) -> str:
    """The automaton's answer for a table, or nothing. A best chance is not what `certain` asks."""
    if not result.query.question.seeks_witness:
        return "" if result.value is None else figure(result, result.value, digits)
    if result.evidence != "automaton" or result.verdict == "unknown":
        return ""
    return f"{'no' if result.witness is None else 'a'} path {_outcome(result, 1)}"


def network_value(result: Result) -> str:
    """The network's number with its interval, or its count of witnesses, or nothing."""
    if result.rows:
        return rows.summary(result)
    if result.query.question.seeks_witness and isinstance(result.query.inputs, LoopRuns):
        return loop.search(result)
    if result.query.question.seeks_witness and result.attempts:
        if result.evidence == "proved" and result.witness is None and not result.exhaustive:
            return f"none {_outcome(result, 1)}, by bounds"
        # The inputs of the stage that found the witness say more than all the stages' together.
        counts = [made for made in result.attempts if made.witnesses][:1] or result.attempts
        found, run = sum(one.witnesses for one in counts), sum(one.inputs for one in counts)
        scope = counted(run, "input") if _ran_all(result) else f"{run:,} tried"
        return f"{found:,} of {scope} {_outcome(result, 1 if run == 1 else found)}"
    if (estimate := measured(result)) is None:
        return ""
    if estimate.low == estimate.high:
        return figure(result, estimate.estimate)
    return f"{figure(result, estimate.estimate, digits(result))} ({interval(result)})"


def _ran_all(result: Result) -> bool:
    """A set can also be covered by running prefixes that speak for the rest."""
    if not result.exhaustive or not result.query.question.seeks_witness or not result.network:
        return result.exhaustive
    return result.network.samples == result.query.inputs.pattern.count


def _outcome(result: Result, count: int) -> str:
    return ("fail" if result.query.question.minimises else "succeed") + "s" * (count == 1)


def digits(result: Result) -> int:
    """For the network's interval: three, or more where its ends would look alike."""
    assert result.network is not None
    low, high = result.network.low, result.network.high
    return next((kept for kept in (3, 4, 5) if high - low > 10.0**-kept * low), 6)


def interval(result: Result) -> str:
    assert result.network is not None
    ends = result.network.low, result.network.high
    low, high = (figure(result, end, digits(result)) for end in ends)
    return f"at least {low}" if math.isinf(result.network.high) else f"{low} to {high}"


def witness_role(result: Result) -> str:
    question = result.query.question
    if not question.seeks_witness:
        return "best input found"
    return "counterexample" if question.minimises else "witness"


def level(result: Result) -> str:
    return "automaton only" if result.evidence == "automaton" else result.evidence


def evidence_briefly(result: Result) -> str:
    """A phrase that follows the name of the level of evidence."""
    role, runs = witness_role(result), result.network.samples if result.network else 0
    if result.evidence == "proved" and vectors.is_about_balls(result):
        return f"sound bounds, and the network confirms each {role}"
    if result.evidence == "proved" and result.rows:
        return f"the network ran the rows' inputs, and confirms each {role}"
    if result.evidence == "proved" and result.witness is not None:
        return f"the network confirms the {role}"
    covered = "the network ran every input" if _ran_all(result) else "every input is accounted for"
    return {
        "proved": covered if result.exhaustive else "sound bounds",
        "tested": f"the network ran {counted(runs, 'sampled input')}",
        "searched": f"no {role} found; one may still exist",
        "estimated": "an approximate interval favours the claim"
        if result.verdict
        else "an approximate interval",
        "inconclusive": "the evidence does not settle it",
        "automaton": "not confirmed on the network",
    }[result.evidence]


def evidence(result: Result) -> str:
    """What the answer rests on, in full sentences."""
    role = witness_role(result)
    if result.evidence == "automaton":
        return "This is about the automaton, and the network that it imitates may differ."
    if isinstance(result.query.inputs, LoopRuns) and (own := loop.evidence(result, role)):
        return own
    if result.rows:
        return rows.evidence(result, role)
    if result.evidence == "proved" and result.witness is not None:
        shorter = "No shorter input is one." if result.shortest else cleared(result)
        return f"The network itself was run on the {role}, and confirms it. {shorter}".strip()
    if (
        result.evidence == "proved"
        and result.query.question.seeks_witness
        and not result.exhaustive
    ):
        return f"Sound bounds, which allow for rounding, show that the set has no {role}."
    opening = {
        "searched": f"The search found no {role}, but one may still exist.",
        "inconclusive": "The evidence does not settle this query.",
    }.get(result.evidence)
    return " ".join(filter(None, [opening, cleared(result), _runs(result)]))


def cleared(result: Result) -> str:
    """How far a proof got, where it did not cover the set."""
    covered = result.exhaustive or (result.evidence == "proved" and result.witness is None)
    if result.proved_to_length is None or covered or result.shortest:
        return ""
    longest = counted(result.proved_to_length, "token")
    return f"There is no {witness_role(result)} of up to {longest}."


def rate_bound(result: Result) -> float | None:
    """After a search that found none, the highest share of random inputs that are witnesses."""
    if not result.query.question.seeks_witness or result.exhaustive or result.network is None:
        return None
    if result.rows:
        return None
    return result.network.high - result.network.low


def _runs(result: Result) -> str:
    if result.exhaustive and not _ran_all(result):
        return (
            "Every input of the set was run, or starts with a prefix that settles the formula or "
            "has exactly the state of one that was run."
        )
    if result.exhaustive:
        return "The network itself was run on every input of the set, so this is exact."
    if result.network is None:
        return ""
    runs = f"{result.network.samples:,} {result.query.inputs.draws}"
    if (rate := rate_bound(result)) is not None:
        return (
            f"Judging by {runs}, with {confidence} confidence, at most {percent_at_most(rate)} of "
            "such inputs are one."
        )
    if result.network.effective_samples is not None:
        return (
            f"The interval is approximate. It is from {result.network.samples:,} weighted draws, "
            f"with an effective sample size of {result.network.effective_samples:,.0f}."
        )
    if result.evidence == "proved":
        return "These bounds are sound: they sum the chances of the likeliest inputs."
    if result.evidence == "estimated":
        return (
            f"The interval is from {runs}. It is approximate, since a text too rare to be drawn "
            "may be far longer than those."
        )
    return f"{confidence} interval from {runs}."
