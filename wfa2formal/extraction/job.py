"""What every extraction method is given."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from wfa2formal import __version__
from wfa2formal.automata import Automaton, Kind, Provenance
from wfa2formal.networks import Network
from wfa2formal.sequences import Sequences


@dataclass(frozen=True)
class Focus:
    """What an automaton should get right because queries depend on it."""

    tokens: tuple[int, ...] = ()  # each gets a class of its own
    # From scores (n, labels) and top labels (n,) to truth values (n, k) that states are pure in.
    conditions: Callable[[np.ndarray, np.ndarray], np.ndarray] | None = None
    # Counterexamples. They shape states and transitions, and never the observed counts.
    inputs: Sequences = field(default_factory=lambda: Sequences.of([]))


@dataclass(frozen=True)
class Job:
    network: Network
    sample: Sequences  # all of it: the observed counts cover this
    building: Sequences  # without the held-out part: only this may shape the predictions
    kind: Kind
    states: int | None  # an upper limit that counts every state
    seed: int
    deadline: float  # by `time.monotonic`
    focus: Focus

    @property
    def out_of_time(self) -> bool:
        return time.monotonic() >= self.deadline

    def provenance(self, method: str, **facts: Any) -> Provenance:
        return Provenance(
            method,
            version=__version__,
            seed=self.seed,
            network_digest=self.network.digest,
            black_box=self.network.black_box,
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
