"""`verify`: answers about the network itself, and those answers as a test."""

from typing import Any

from wfa2formal.alphabet import Sample
from wfa2formal.api.checking import require_automaton
from wfa2formal.api.results import Results
from wfa2formal.automata import Automaton
from wfa2formal.errors import UsageError
from wfa2formal.extraction import require_own
from wfa2formal.files import FilePath
from wfa2formal.networks import Network, require_network
from wfa2formal.networks.pair import NetworkPair
from wfa2formal.options import VerificationOptions, taking
from wfa2formal.threads import cores_for_the_network
from wfa2formal.verification import Session


@taking(VerificationOptions)
@cores_for_the_network()
def verify(
    network: Network,
    sample: Sample,
    queries: FilePath,
    *,
    automaton: Automaton | None = None,
    against: Network | None = None,
    **options: Any,
) -> Results:
    """Answer queries, given as text or as the `Path` of a file, about the network itself.

    Where an automaton is needed, `automaton` is used, or else one is extracted.
    `against` is a second network, for the conditions `agree` and `other`.

    >>> def filter(tokens):
    ...     return [float("idiot" in tokens[-2:])]
    >>> network = Network.from_function(filter, vocabulary=["hi", "idiot"], labels=["ok", "rude"])
    >>> [result] = verify(network, ["hi idiot"], 'q: certain(finally rude) over "idiot" any{0,3}')
    >>> result.verdict, result.evidence, result.witness
    ('violated', 'proved', ['idiot', 'hi', 'hi'])
    """
    require_network(network)
    settings = VerificationOptions.of(options)
    if against is not None:
        require_network(against)
        if automaton is not None:
            raise UsageError("An automaton is of one network, so it does not go with `against`.")
        network = NetworkPair(network, against)
    if automaton is not None:
        require_automaton(automaton)
        require_own(automaton, network)
    session = Session(network, sample, queries, automaton, settings)
    return Results.of(session.run(), session.extract)


def assert_holds(network: Network, sample: Sample, queries: FilePath, **options: Any) -> Results:
    """`verify`, and raise AssertionError unless its exit status would be 0."""
    __tracebackhide__ = True  # pytest then points at the caller's line
    results = verify(network, sample, queries, **options)
    if not any(result.query.makes_claim for result in results):
        raise UsageError(
            "No query makes a claim, so this test could not fail. Compare a number with a bound, "
            "as in `probability(finally spam) <= 0.1`, or ask `certain` or `possible`."
        )
    if failed := list(filter(results.status_of, results)):
        asked = (f"{one.query.place}: {one.name}: {one.query.text}" for one in failed)
        raise AssertionError("\n".join([*asked, "", str(results)]))
    return results
