"""Queries as a test."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from wfa2formal.alphabet import Sample
from wfa2formal.errors import UsageError
from wfa2formal.files import FilePath
from wfa2formal.networks import Network
from wfa2formal.verification.results import VerifiedResults
from wfa2formal.verification.verifier import verify


def assert_holds(
    network: Network, sample: Sample, queries: FilePath, **options: Any
) -> VerifiedResults:
    """`verify`, and raise AssertionError unless every verdict is `holds`.

    An `unknown` fails, and so does a `tested` verdict under `require="proved"`.

    >>> def test_filter():
    ...     assert_holds(network, sample, Path("filter.wq"))
    """
    __tracebackhide__ = True  # pytest then points at the caller's line
    results = verify(network, sample, queries, **options)
    if not any(result.verdict for result in results):
        raise UsageError(
            "No query makes a claim, so this test could not fail. Compare a number with a bound, "
            "as in `probability(finally spam) <= 0.1`, or ask `certain` or `possible`."
        )
    failed = [one for one in results.results if replace(results, results=(one,)).status]
    if failed:
        asked = (f"{one.query.place}: {one.name}: {one.query.text}" for one in failed)
        raise AssertionError("\n".join([*asked, "", str(results)]))
    return results
