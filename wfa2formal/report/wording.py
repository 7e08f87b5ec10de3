"""What a whole run means, in the plain words that every format shares.

The strings can hold users' text, so each format must still escape them.
"""

from wfa2formal.automata import HELD_OUT, KINDS, Automaton
from wfa2formal.report import loop
from wfa2formal.report.spelling import counted, percent
from wfa2formal.results import UNDECIDED, ResultSet


def mode(results: ResultSet) -> str:
    return "closed-loop" if results.loop else "verify" if results.verification else "check"


def surrogate(results: ResultSet) -> str:
    """The name of what stands in for the network."""
    return "controller" if results.loop else "automaton"


def headline(results: ResultSet) -> str:
    claims = [result for result in results if result.verdict]
    scope = "" if results.verification else " on the automaton"
    if not claims:
        return f"{counted(len(results), 'number')} measured{scope}"
    undecided = [claim.verdict for claim in claims if results.status_of(claim) == UNDECIDED]
    verdicts = [claim.verdict for claim in claims]
    for count, state in (
        (verdicts.count("violated"), f"violated{scope}"),
        (undecided.count("unknown"), f"unknown{scope}"),
        (len(undecided), "only tested, and proof was required"),
        (verdicts.count("unknown"), "accepted without proof"),
    ):
        if count:
            subject = "The claim" if len(claims) == 1 else f"{count:,} of {len(claims):,} claims"
            return f"{subject} {'is' if count == 1 else 'are'} {state}"
    few = {1: "The claim holds", 2: "Both claims hold"}
    held = few.get(len(claims), f"All {len(claims):,} claims hold")
    if tested := sum(claim.evidence == "tested" for claim in claims):
        proved = len(claims) - tested
        return f"{held}: {proved:,} proved, {tested:,} tested" if proved else f"{held} in tests"
    return held + scope


def basis(results: ResultSet) -> str:
    """Where the answers come from, for a reader who does not know the method."""
    if results.loop:
        return loop.basis(results.loop)
    if (automaton := results.surrogate) is None:
        return "These answers come from runs of the trained network itself."
    model = f"a {KINDS[automaton.kind]} of {counted(automaton.states, 'state')}"
    if results.verification:
        return (
            f"Every verdict comes from runs of the trained network itself. Beside it stands the "
            f"model checker Storm's number for {model}, which approximates the network."
        )
    return (
        f"The model checker Storm answered these queries on {model}. No network was run, so the "
        "answers are about the automaton, and the network that it imitates may differ."
    )


def agreement(results: ResultSet) -> str:
    return loop.fidelity(results.loop) if results.loop else fidelity(results.surrogate)


def fidelity(automaton: Automaton | None) -> str:
    if automaton is None:
        return "No automaton was used."
    if (found := automaton.provenance.fidelity.get(HELD_OUT)) is None:
        return "The automaton's fidelity to a network was not measured on held-out inputs."
    return (
        f"The automaton matched the network on {percent(found.consistency_rate)} of "
        f"{counted(found.predictions, 'held-out prediction')}; a constant guess matches "
        f"{percent(found.constant_rate)}."
    )


def warnings(automaton: Automaton | None) -> list[str]:
    return automaton.provenance.warnings if automaton else []


def size(automaton: Automaton) -> str:
    return (
        f"It is a {KINDS[automaton.kind]} for a {automaton.task.replace('-', ' ')}, with "
        f"{counted(automaton.states, 'state')}, {counted(len(automaton.alphabet), 'token')} and "
        f"{counted(len(automaton.labels), 'label')}."
    )


def making(results: ResultSet) -> list[str]:
    """How the automaton came about."""
    assert results.surrogate is not None
    record, found = results.surrogate.provenance, []
    if record.sample_sequences:
        found.append(f"It was extracted from {counted(record.sample_sequences, 'input')}.")
    if record.stopped:
        found.append(f"Why it has no more states: {record.stopped.rstrip('.')}.")
    for one in results.verification.refinements if results.verification else ():
        found.append(
            f"For {', '.join(one.queries)} it was extracted again, with "
            f"{counted(one.inputs, 'input')} that it wrongly took for a witness. The new one, of "
            f"{counted(one.states_after, 'state')}, got {one.corrected:,} right and was "
            f"{'kept' if one.kept else 'dropped'}."
        )
    return [*found, *record.notes]
