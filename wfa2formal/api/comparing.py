"""`compare`: where two networks differ."""

from dataclasses import dataclass
from typing import Any

from wfa2formal.alphabet import Sample
from wfa2formal.api.results import Results
from wfa2formal.errors import LimitError
from wfa2formal.networks import Network, require_network
from wfa2formal.networks.pair import NetworkPair
from wfa2formal.options import VerificationOptions, taking
from wfa2formal.threads import cores_for_the_network
from wfa2formal.verification import Session
from wfa2formal.verification.stages.comparing import SampleComparison


@dataclass(frozen=True, eq=False, kw_only=True)
class Differences(Results):
    """What `compare` returns: the results of the one claim that the two networks agree."""

    @property
    def disagreement(self) -> float:
        """The share of the sample's rows with any differing prediction."""
        assert self.comparison is not None
        return self.comparison.disagreement

    @property
    def rows(self) -> list[int]:
        """Those rows, counted from 1."""
        assert self.comparison is not None
        return list(self.comparison.rows)

    @property
    def witness(self) -> list[str] | list[list[float]] | None:
        """A differing input, as short as was found."""
        return self[0].witness


@taking(VerificationOptions)
@cores_for_the_network()
def compare(network: Network, other: Network, sample: Sample, **options: Any) -> Differences:
    """Run two networks on a whole sample, and look for a short input on which they differ.

    >>> keys = {"vocabulary": ["a", "b"], "labels": ["few", "many"]}
    >>> old = Network.from_function(lambda tokens: [tokens.count("a") > 1], **keys)
    >>> new = Network.from_function(lambda tokens: [tokens.count("a") > 2], **keys)
    >>> found = compare(old, new, ["a b", "a b a", "a a a", "b"])
    >>> found.disagreement, found.rows, found.witness
    (0.25, [2], ['a', 'a'])
    """
    require_network(network)
    require_network(other)
    settings, pair = VerificationOptions.of(options), NetworkPair(network, other)
    claim = f"alike: certain({'finally' if pair.task == 'classifier' else 'always'} agree)"
    session = Session(pair, sample, claim, None, settings, by_label=False)
    found = session.run(SampleComparison(identical=network is other))
    if found.comparison is None:
        raise LimitError("The time budget ran out before the whole sample was read. Allow more.")
    return Differences.of(found, session.extract)
