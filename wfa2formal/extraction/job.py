"""What every extraction method is given."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from wfa2formal import __version__
from wfa2formal.automata import Automaton, Kind, Provenance
from wfa2formal.extraction.budget import TimeBudget
from wfa2formal.networks import Capability, Network
from wfa2formal.options import ExtractionOptions
from wfa2formal.sequences import Sequences


@dataclass(frozen=True)
class Focus:
    """What an automaton should get right because queries depend on it."""

    tokens: tuple[int, ...] = ()  # each gets a class of its own
    # From scores (n, labels) and top labels (n,) to truth values (n, k) that states are pure in.
    conditions: Callable[[np.ndarray, np.ndarray], np.ndarray] | None = None
    # Counterexamples. They shape states and transitions, and never the observed counts.
    inputs: Sequences = field(default_factory=lambda: Sequences.of([]))
    ranges: bool = False  # read the whole sample for its scores, whatever a black box costs


@dataclass(frozen=True)
class Job:
    network: Network
    sample: Sequences  # all of it: the observed counts cover this
    building: Sequences  # without the held-out part: only this may shape the predictions
    options: ExtractionOptions
    focus: Focus
    budget: TimeBudget

    @property
    def kind(self) -> Kind:
        return self.options.kind or ("moore" if self.options.method == "corners" else "wfa")

    @property
    def states(self) -> int | None:
        """An upper limit that counts every state."""
        return self.options.states

    @property
    def out_of_time(self) -> bool:
        return self.budget.learning.passed

    def provenance(self, method: str, **facts: Any) -> Provenance:
        return Provenance(
            method,
            version=__version__,
            seed=int(self.options.seed),
            network_digest=self.network.digest,
            black_box=not self.network.offers(Capability.RESUME),
            sample_digest=self.sample.digest(),
            sample_sequences=len(self.sample),
            **facts,
        )

    def automaton(self, **parts: Any) -> Automaton:
        """An automaton of these parts, over the network's tokens and labels."""
        network = self.network
        return Automaton(
            kind=self.kind,
            task=network.task,
            alphabet=network.alphabet,
            labels=network.labels,
            stop_label=network.stop_label,
            answers_empty=network.answers_empty,
            **parts,
        )
