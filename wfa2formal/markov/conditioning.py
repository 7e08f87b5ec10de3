"""Making the condition after `given` likely, so that a chain seldom has to restart.

A checker iterates about as often as the chain restarts, which is forever if the condition is rare.
So each step from s to t is weighted by h(t) / h(s), where h bounds the chance of meeting the
condition from above (Doob's transform), and what is left of a row goes to the restart. Every path
that meets the condition gains the same factor, 1 / h(start), so the value stays as it was however
loose the bound is.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from scipy.sparse import csr_array

from wfa2formal.markov.graph import states_reaching
from wfa2formal.markov.model import Model

RARE = 0.01  # a likelier condition leaves the chain with the automaton's own probabilities
RAREST = 1e-200  # below this, underflow in h could matter
MOST_ROUNDS = 2_000  # stopping early costs only speed, as any bound keeps the value
_TIGHT = 1 - 1e-6  # a round that gains less is the last
_ROUNDING = 1e-14  # a smaller remainder of a row is no restart


def conditioned(model: Model) -> Model:
    """A chain with the same chance of `goal` and few restarts, or this one if it has few."""
    restart, met = model.labels["restart"], model.labels["goal"] | model.labels["fail"]
    bound = states_reaching(model, met, avoiding=restart).astype(np.float64)
    for _ in range(MOST_ROUNDS):
        tighter = (model.transitions @ bound) * ~restart
        if (tighter >= _TIGHT * bound).all():
            break
        bound = tighter
    if not RAREST < bound[model.initial] < RARE:
        return model
    steps, hopeful = model.transitions.tocoo(), bound > 0
    # No step leads to a hopeless state any more. Such states keep their rows.
    gains = np.divide(
        bound[steps.col], bound[steps.row], out=np.ones(steps.nnz), where=hopeful[steps.row]
    )
    weights = steps.data * gains
    rest = 1 - np.bincount(steps.row, weights, model.states)
    rest[rest < _ROUNDING] = 0
    sources = np.append(steps.row, np.arange(model.states))
    targets = np.append(steps.col, np.full(model.states, restart.argmax()))
    rows = csr_array((np.append(weights, rest), (sources, targets)), steps.shape)
    rows.eliminate_zeros()
    rows.data /= np.repeat(rows.sum(axis=1), np.diff(rows.indptr))
    return replace(model, transitions=rows)
