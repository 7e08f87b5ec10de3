"""What it takes to repeat a run: the command or call, the seed, versions and hashes."""

from __future__ import annotations

import hashlib
import platform
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, fields
from pathlib import Path

from wfa2formal import __version__
from wfa2formal.files import reading
from wfa2formal.results import ResultSet
from wfa2formal.storm.client import METHOD, PRECISION

_CHECK_PACKAGES = ("stormpy", "numpy", "scipy")
_VERIFY_PACKAGES = (*_CHECK_PACKAGES, "scikit-learn", "torch")


@dataclass(frozen=True)
class Invocation:
    """A command line, and the SHA-256 of each file that it names."""

    command: str
    files: Mapping[str, str]

    @classmethod
    def of(cls, command: str, paths: Iterable[Path]) -> Invocation:
        files = {}
        for path in paths:
            with reading(path, "file"):
                if path.is_file():  # a pipe can be read only once
                    with path.open("rb") as stream:
                        files[str(path)] = hashlib.file_digest(stream, "sha256").hexdigest()
        return cls(command, files)


@dataclass(frozen=True)
class Recipe:
    command: str  # for the shell, or for Python
    seed: int | None  # of `verify`, or else of the automaton's extraction
    versions: dict[str, str]
    solver: dict[str, str | float]  # how Storm iterates, where a result has its number
    files: dict[str, str]  # SHA-256 by path
    digests: dict[str, str]  # SHA-256 of the network, the sample and the queries, as they were read
    queries: str


def recipe(results: ResultSet, invocation: Invocation | None) -> Recipe:
    if run := results.verification:
        seed: int | None = run.options.seed
        network, sample = run.network_digest, run.sample_digest
        settings = ((one, getattr(run.options, one.name)) for one in fields(run.options))
        chosen = (f"{one.name}={value!r}" for one, value in settings if value != one.default)
        start = "verify(network, sample, queries" + ", against=other" * run.paired
        start = "compare(network, other, sample" if results.comparison else start
        if loop := results.loop:
            start = f"closed_loop(network, {loop.environment!r}, queries"
            start += f", constants={loop.constants!r}" * bool(loop.constants)
            start += ", sample_actions=True" * loop.samples_actions
        call = f"w2f.{', '.join([start, *['automaton=automaton'] * run.automaton_given, *chosen])})"
    else:
        assert results.surrogate is not None
        made, call = results.surrogate.provenance, "w2f.check(automaton, queries)"
        seed, network, sample = made.seed, made.network_digest, made.sample_digest
    queries = hashlib.sha256(results.text.encode(errors="surrogatepass")).hexdigest()
    digests = {"network": network, "sample": sample, "queries": queries}
    digests["environment"] = results.loop.digest if results.loop else ""
    return Recipe(
        command=invocation.command if invocation else call,
        seed=seed,
        versions=_versions(_VERIFY_PACKAGES if run else _CHECK_PACKAGES),
        solver={"method": METHOD, "precision": float(PRECISION)},
        files=dict(invocation.files) if invocation else {},
        digests={what: digest for what, digest in digests.items() if digest},
        queries=results.text,
    )


def _versions(packages: Iterable[str]) -> dict[str, str]:
    from importlib import metadata

    found = {"wfa2formal": __version__, "python": platform.python_version()}
    for package in packages:
        with suppress(metadata.PackageNotFoundError):  # as with a stormpy built from source
            found[package] = metadata.version(package)
    return found
