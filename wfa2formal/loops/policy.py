"""The network as a policy: what it reads in each place, and which action it then takes."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from wfa2formal.alphabet import Alphabet
from wfa2formal.errors import NetworkError, suggestion
from wfa2formal.loops.arena import Arena
from wfa2formal.loops.environment import Environment
from wfa2formal.networks import Network, Outputs
from wfa2formal.query import Formula
from wfa2formal.sequences import Sequences, row_keys
from wfa2formal.verification.runner import Runner

_PROBES = 4, 24  # random histories on which batches are compared with plain calls


def observing(network: Network, environment: Environment) -> tuple[Runner, np.ndarray]:
    """The network, ready to read observations, and each state's token; 0 where it never acts."""
    names, acting = (
        list(environment.observables),
        np.unique(environment.owner[environment.action >= 0]),
    )
    if not len(acting):
        raise NetworkError(f"{environment.path} has no labelled command, so the policy never acts.")
    columns = [values[acting] for values in environment.observables.values()]
    vectors = np.column_stack(columns).astype(np.int64)
    _, first, kind = np.unique(row_keys(vectors), return_index=True, return_inverse=True)
    parts = (
        [f"{name}={str(value).lower()}" for value in values[first].tolist()]
        for name, values in zip(names, columns, strict=True)
    )
    spelt, alphabet = tuple(map(",".join, zip(*parts, strict=True))), None
    if network.features is None:
        ids = np.array([network.alphabet.ids.get(token, -1) for token in spelt])
        if (missing := np.flatnonzero(ids < 0)).size:
            token = spelt[missing[0]]
            raise environment.error(
                acting[first[missing[0]]],
                f"the observation is {token!r}, which the network's vocabulary lacks."
                f"{suggestion(token, network.alphabet.tokens[:1000])} A token is `name=value` for "
                "each observable, in the order declared, joined by commas.",
            )
    else:
        ids, codebook = np.arange(len(spelt)), vectors[first].astype(np.float32)
        alphabet = Alphabet(spelt, codebook=codebook, feature_names=tuple(names))
        _require_features(network, environment)
    probes = Sequences.from_matrix(np.random.default_rng(0).choice(ids, _PROBES))
    token = np.zeros(environment.states, np.int64)
    token[acting] = ids[kind]
    runner = Runner(*network.bind(probes, alphabet=alphabet))
    own = list(runner.network.alphabet.feature_names)
    if own != names and sorted(own) == sorted(names):
        raise NetworkError(
            f"The network's features are {', '.join(own)}, and {environment.path} declares them "
            f"as {', '.join(names)}. Declare the observables in the network's order."
        )
    return runner, token


def _require_features(network: Network, environment: Environment) -> None:
    names = list(environment.observables)
    if network.features != len(names):
        raise NetworkError(
            f"The network reads {network.features} features, and {environment.path} has "
            f"{len(names)} observables: {', '.join(names)}. It needs one feature for each."
        )


@dataclass(frozen=True, eq=False)
class Policy:
    runner: Runner
    arena: Arena
    token: np.ndarray  # (places,)
    samples_actions: bool

    @property
    def network(self) -> Network:
        return self.runner.network

    @cached_property
    def observations(self) -> np.ndarray:
        """The tokens that it can be given, in order."""
        return np.unique(self.token[~self.arena.halted])

    def chances(self, outputs: Outputs, places: np.ndarray) -> np.ndarray:
        """(steps, actions) the chance of each action, given the outputs in those places."""
        enabled, rows = self.arena.enabled[places], np.arange(len(places))
        hopeless = ~(outputs.scores * enabled).any(axis=1)
        if self.network.gives_logits and (lost := enabled[hopeless].sum(axis=1) > 1).any():
            token = self.network.alphabet.tokens[self.token[places[hopeless][lost][0]]]
            raise NetworkError(
                f"At the observation {token!r}, a disabled action's logit is over 100 above all "
                "enabled ones, so their scores underflow and the choice among them is lost. "
                "Scale the logits down, or mask disabled actions in the network."
            )
        if not self.samples_actions:
            # Scores can round to a tie where the network's own outputs do not.
            best = np.where(enabled, outputs.scores, -1).argmax(axis=1)
            chances = np.zeros(enabled.shape)
            chances[rows, np.where(enabled[rows, outputs.top], outputs.top, best)] = 1
            return chances
        weights = outputs.scores.astype(np.float64) * enabled
        weights[hopeless] = enabled[hopeless]
        return weights / weights.sum(axis=1, keepdims=True)

    def near_tie(
        self, formulas: Iterable[Formula], outputs: Outputs, places: np.ndarray
    ) -> np.ndarray:
        """Where a batch's rounding could change the action, or the truth of a test."""
        unsure = self.runner.near_tie(formulas, outputs)
        if self.samples_actions or len(self.network.labels) < 2:
            return unsure
        scores = np.sort(np.where(self.arena.enabled[places], outputs.scores, -1), axis=1)
        lead = scores[:, -1] - scores[:, -2]
        # An exact tie is taken for one by design, as between actions that a policy never uses.
        return unsure | ((lead > 0) & (lead <= 2 * self.runner.score_error * scores[:, -1]))

    def cost(self, histories: int, depth: int) -> int:
        """The work of one more step, in outputs of a network that can resume."""
        return histories * (depth + 1 if self.network.cost.rereads else 1)
