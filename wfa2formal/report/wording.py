"""What results mean, in the plain words that every format shares.

The strings can hold users' text, so each format must still escape them.
"""

from __future__ import annotations

import math
from collections import Counter
from typing import TYPE_CHECKING, TypeGuard

from wfa2formal.automata import HELD_OUT, KINDS, Automaton, Fidelity
from wfa2formal.checking import Estimate, ModelSize, Result, Results
from wfa2formal.report.spelling import counted, number, percent, percent_at_most

if TYPE_CHECKING:
    from wfa2formal.verification.results import VerifiedResult, VerifiedResults


# `isinstance` would import the verification package, and the networks with it, into `check`.
def verified(results: Results) -> TypeGuard[VerifiedResults]:
    return hasattr(results, "refinements")


def tried(result: Result) -> TypeGuard[VerifiedResult]:
    return hasattr(result, "attempts")


def confidence() -> str:
    from wfa2formal.verification.results import CONFIDENCE

    return f"{CONFIDENCE:.0%}"


def seeks_input(result: Result) -> bool:
    """Whether the answer is an input, or that there is none, and not a number."""
    return result.query.question.seeks_witness


def lacks_proof(result: Result, results: Results) -> bool:
    """Whether proof was required of a verdict that is only tested."""
    required = verified(results) and results.require_proved
    return required and result.verdict is not None and result.evidence == "tested"


def headline(results: Results) -> str:
    verdicts = Counter(result.verdict for result in results if result.verdict)
    claims, scope = verdicts.total(), "" if verified(results) else " on the automaton"

    def some(count: int, state: str) -> str:
        subject = "The claim" if claims == 1 else f"{count:,} of {claims:,} claims"
        return f"{subject} {'is' if count == 1 else 'are'} {state}"

    if not claims:
        return f"{counted(len(results), 'number')} measured{scope}"
    for verdict in "violated", "unknown":
        if count := sum(result.verdict == verdict for result in results):
            return some(count, verdict) + scope
    tested = sum(result.evidence == "tested" for result in results if result.verdict)
    if any(lacks_proof(result, results) for result in results):
        return some(tested, "only tested, and proof was required")
    held = {1: "The claim holds", 2: "Both claims hold"}.get(claims, f"All {claims:,} claims hold")
    if tested:
        proved = claims - tested
        return f"{held}: {proved:,} proved, {tested:,} tested" if proved else f"{held} in tests"
    return held + scope


def basis(results: Results) -> str:
    """Where the answers come from, for a reader who does not know the method."""
    automaton = results.automaton
    model = f"a {KINDS[automaton.kind]} of {counted(automaton.states, 'state')}"
    if verified(results):
        return (
            f"A trained network was approximated by {model}. The model checker Storm answered "
            "each query on that automaton, and the answers were then tried on the network itself."
        )
    return (
        f"The model checker Storm answered these queries on {model}. No network was run, so the "
        "answers are about the automaton, and the network that it imitates may differ."
    )


def fidelity(automaton: Automaton) -> str:
    found = automaton.provenance.fidelity.get(HELD_OUT)
    if found is None:
        return "The automaton's fidelity to a network was not measured on held-out inputs."
    constant = percent(found.constant_rate)
    return f"The automaton {_matched(found)}; a constant guess matches {constant}."


def _matched(found: Fidelity) -> str:
    predictions = counted(found.predictions, "held-out prediction")
    return f"matched the network on {percent(found.consistency_rate)} of {predictions}"


def caveats(results: Results) -> list[str]:
    """What bears on every answer, apart from the automaton's warnings."""
    found = list(results.notes) if verified(results) else []
    return found + automaton_caveats(results.automaton)


def automaton_caveats(automaton: Automaton) -> list[str]:
    if automaton.alphabet.codebook is None:
        return []
    return [
        f"The network reads vectors. Results range over inputs made of the "
        f"{len(automaton.alphabet):,} vectors of a codebook, and say nothing of other vectors. "
        "The held-out fidelity, and the network's numbers under `observed`, are on raw inputs."
    ]


def size(automaton: Automaton) -> str:
    return (
        f"It is a {KINDS[automaton.kind]} for a {automaton.task.replace('-', ' ')}, with "
        f"{counted(automaton.states, 'state')}, {counted(len(automaton.alphabet), 'token')} and "
        f"{counted(len(automaton.labels), 'label')}."
    )


def making(results: Results) -> list[str]:
    """How the automaton came about."""
    record = results.automaton.provenance
    found = [*record.notes]
    if record.stopped:
        found.insert(0, f"Why it has no more states: {record.stopped.rstrip('.')}.")
    if record.sample_sequences:
        found.insert(
            0, f"It was extracted from a sample of {counted(record.sample_sequences, 'input')}."
        )
    if verified(results):
        found += [results.network_description, f"{results.calls:,} network outputs were read."]
    return list(dict.fromkeys(found))


def refinement(results: VerifiedResults) -> str:
    if not results.refinements:
        return "The automaton was not refined."
    return (
        "Where the network contradicted the automaton, a new one was extracted with those inputs "
        "added, and kept if it did better. This report describes the one that stood at the end."
    )


def inputs(result: Result) -> str:
    """What a query ranges over, and how the inputs are weighted."""
    query = result.query
    if query.inputs.text == "observed":
        return "Inputs like the sample's, with tokens and lengths as frequent as they are there."
    if not query.inputs.is_set:
        return "Texts that the model writes itself, by drawing each token from its own scores."
    named = query.inputs.description
    equal = not query.question.chooses and query.inputs.pattern.count != 1
    return f"{named[0].upper()}{named[1:]}{', all equally likely' * equal}."


def model(size: ModelSize) -> str:
    kind = "a Markov chain" if size.kind == "dtmc" else "a Markov decision process"
    return f"{kind} of {counted(size.states, 'state')}"


def attempts(result: Result) -> str:
    """What the network was tried on, or nothing."""
    outcome = f", which gave the {witness_role(result)}"
    return "; ".join(
        f"{made.method} ({made.inputs:,}){outcome * made.found}"
        for made in (result.attempts if tried(result) else ())
    )


def notes(result: Result, automaton: Automaton) -> list[str]:
    found = list(result.notes)
    # On other automata the checker has noted that the number is only a bound.
    if automaton.deterministic and not (not result.query.question.chooses or seeks_input(result)):
        found.append(
            "The chooser of tokens sees the automaton's state. This automaton is deterministic, "
            "so a fixed input does as well."
        )
    return found


def figure(result: Result, value: float, digits: int = 4) -> str:
    """One of a result's numbers, never rounded onto its threshold."""
    bound = result.query.bound
    return number(value, digits=digits, apart_from=[float(bound.threshold)] if bound else [])


def measured(result: Result) -> Estimate | None:
    """The network's number, if it compares with Storm's. A best case has no such counterpart."""
    return result.network if not result.query.question.chooses else None


def automaton_value(result: Result, digits: int = 4) -> str:
    """Storm's number, or nothing."""
    return "" if result.value is None else figure(result, result.value, digits)


def network_value(result: Result) -> str:
    """The network's number with its interval, or nothing."""
    if (found := measured(result)) is None:
        return ""
    if found.low == found.high:
        return figure(result, found.estimate)
    return f"{figure(result, found.estimate, 3)} ({interval(result)})"


def interval(result: Result) -> str:
    assert result.network is not None
    low, high = (figure(result, end, 3) for end in (result.network.low, result.network.high))
    return f"at least {low}" if math.isinf(result.network.high) else f"{low} to {high}"


def quantity(result: Result) -> str:
    """What Storm's number is."""
    if not result.query.question.chooses:
        return "probability" if result.query.question.takes_given else "mean number of tokens"
    return "lowest probability" if result.query.question.minimises else "highest probability"


def witness_role(result: Result) -> str:
    if not seeks_input(result):
        return "best input found"
    return "counterexample" if result.query.question.minimises else "witness"


def level(result: Result) -> str:
    return "automaton only" if result.evidence == "automaton" else result.evidence


def evidence_briefly(result: Result) -> str:
    """A phrase that follows the name of the level of evidence."""
    runs = result.network.samples if result.network else 0
    match result.evidence:
        case "proved" if seeks_input(result) and result.witness is not None:
            return f"the network confirms the {witness_role(result)}"
        case "proved":
            return "the network ran every input"
        case "tested" if seeks_input(result):
            return f"no {witness_role(result)} found; one may still exist"
        case "tested":
            return f"the network ran {counted(runs, 'sampled input')}"
        case "disputed":
            return "the automaton and the network disagree"
        case "inconclusive":
            return "the evidence does not settle it"
    return "not confirmed on the network"


def evidence(result: Result, automaton: Automaton) -> str:
    """What the answer rests on, in full sentences."""
    if result.evidence == "automaton" or not tried(result):
        found = automaton.provenance.fidelity.get(HELD_OUT)
        if found is None:
            return "This is about the automaton, whose held-out fidelity was not measured."
        return f"This is about the automaton, which {_matched(found)}."
    role = witness_role(result)
    if result.evidence == "proved" and seeks_input(result) and result.witness is not None:
        missed = " The automaton did not predict it." * (
            result.value == result.query.question.minimises
        )
        return f"The network itself was run on the {role}, and confirms it.{missed}"
    opening = {
        "disputed": "The automaton and the network disagree on this number.",
        "inconclusive": "The evidence does not settle this query.",
    }.get(result.evidence)
    return " ".join(filter(None, [opening, _runs(result)])) or "This was settled on the network."


def _runs(result: VerifiedResult) -> str:
    found, role = result.network, witness_role(result)
    if found is None:
        return ""
    if result.exhaustive:
        return "The network itself was run on every input of the set, so this is exact."
    runs = f"The network was run on {found.samples:,} {result.distribution}."
    if result.rate_bound is not None:
        return (
            f"{runs} None was a {role}. With {confidence()} confidence, at most "
            f"{percent_at_most(result.rate_bound)} of such inputs are. "
            f"A {role} may still exist."
        )
    if seeks_input(result):
        return runs
    return f"{runs} With {confidence()} confidence, its value on such inputs is {interval(result)}."
