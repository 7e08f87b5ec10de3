"""Where the runs of a product come to rest."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal

import numpy as np
from scipy.sparse import csr_array

from wfa2formal.errors import QueryError
from wfa2formal.markov.layout import ModelLayout
from wfa2formal.markov.model import NONE
from wfa2formal.markov.product import Product
from wfa2formal.query import Formula, Steps, holds_at
from wfa2formal.query.patterns import NOWHERE

GOAL, FAIL, RESTART = range(3)

Shape = Literal["eventually", "finally", "not finally"]


def plain_layout(product: Product) -> ModelLayout:
    """Every state is kept, and inputs end in a copy of their last. The empty input has its own."""
    nodes, last = (
        product.kernel.nodes,
        np.where(product.depth > 0, product.node, NONE)[product.can_end],
    )
    kinds = nodes.state * len(product.kernel.automaton.labels) + nodes.top  # alike once ended
    _, first, terminal = np.unique(np.append(kinds, NONE)[last], True, True)
    ending = np.full(len(product), NONE)
    ending[product.can_end] = terminal
    return ModelLayout(product, np.full(len(product), NONE), ending, last[first])


def plain_label(layout: ModelLayout, condition: Formula, shape: Shape = "eventually") -> np.ndarray:
    """The states of a plain layout to reach, for a formula of that shape to hold."""
    product, kernel = layout.product, layout.product.kernel
    truth = holds_at(condition, Steps.of(kernel.automaton, kernel.nodes))
    ended = np.append(truth, False)[layout.terminal_node]
    if shape == "eventually":
        return np.append(truth[product.node] & (product.depth > 0), ended)
    return layout.on_terminals(ended == (shape == "finally"))


def judged_layout(product: Product, *, endless: Sequence[int] | np.ndarray = ()) -> ModelLayout:
    """Runs stop at GOAL or FAIL once the formula is settled, or RESTART if a second one fails.

    Runs that come to the `endless` states neither end nor settle, and are judged as infinite.
    """
    monitor, monitors = product.monitor, product.monitor_state
    holds, settled = monitor.accepting[monitors], monitor.settled[monitors]
    if len(endless):
        true, false = (
            monitor.true_forever[monitors[endless]],
            monitor.false_forever[monitors[endless]],
        )
        if not (true | false).all():
            raise QueryError(
                "The generated text may never end, and on an endless text this formula is never "
                "settled. Bound its `always`, `eventually` or `until` with `within`."
            )
        holds[endless], settled[endless] = true, True
    outcome, done = np.where(holds[:, 0], GOAL, FAIL), settled.all(axis=1)
    conditional = holds.shape[1] == 2
    if conditional:
        outcome[~holds[:, 1]] = RESTART
        done |= settled[:, 1] & ~holds[:, 1]
    done[1:] |= (product.pattern.successor.max(axis=1) == NOWHERE)[product.pattern_state[1:]]
    ending = np.where(product.can_end, outcome, NONE)
    if product.pattern.empty:
        ending[0] = FAIL
    terminals = np.full(3 if conditional else 2, NONE)
    absorbed = np.where(done, outcome, NONE)
    return ModelLayout(product, absorbed, ending, terminals, RESTART if conditional else None)


def endless_states(product: Product) -> np.ndarray:
    """The states of a chain that, once entered, recur forever while nothing ends or settles."""
    unsettled = ~product.monitor.settled[product.monitor_state].all(axis=1)
    if product.can_end[unsettled].all():
        return np.zeros(0, np.int64)
    from scipy.sparse.csgraph import connected_components

    states = np.flatnonzero(unsettled)
    moves = product.moves(states)
    move, targets, weights = product.steps(moves)
    sources = states[moves.owner[move]]
    graph = csr_array((weights, (sources, targets)), (len(product), len(product)))
    _, component = connected_components(graph, connection="strong")
    left = np.append(
        sources[component[sources] != component[targets]], np.flatnonzero(product.can_end)
    )
    return np.flatnonzero(unsettled & ~np.isin(component, component[left]))
