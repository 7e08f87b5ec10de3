"""PyTorch's recurrent layers and cells, written out as operations of a graph."""

from collections.abc import Sequence

import numpy as np

from wfa2formal.networks.bounds.curves import IDENTITY, RELU, SIGMOID, TANH
from wfa2formal.networks.bounds.graph import Graph

KINDS = ("lstm", "gru", "rnn_tanh", "rnn_relu")
State = tuple[np.ndarray, ...]  # the ids of h and, in an LSTM, of c


class Cells:
    """Each step is written once, however many prefixes of an input take it."""

    def __init__(self, graph: Graph) -> None:
        self._graph, self._taken = graph, dict[tuple[object, ...], State]()

    def step(self, kind: str, x: np.ndarray, state: State, weights: Sequence[np.ndarray]) -> State:
        """`weights` are the input's and the state's matrices, and then their biases if any."""
        key = kind, x.tobytes(), *(part.tobytes() for part in state), *map(id, weights)
        if key not in self._taken:
            self._taken[key] = self._step(kind, x, state, weights)
        return self._taken[key]

    def _step(self, kind: str, x: np.ndarray, state: State, weights: Sequence[np.ndarray]) -> State:
        graph, h = self._graph, state[0]
        on_x, on_h, *biases = weights
        if kind == "gru":
            return (self._gru(x, h, weights),)
        total = graph.affine([(x, on_x), (h, on_h)], *biases)
        if kind != "lstm":
            return (graph.curve(TANH if kind == "rnn_tanh" else RELU, total),)
        enter, forget, new, leave = np.split(total, 4)
        kept = graph.gated(SIGMOID, forget, IDENTITY, state[1])
        c = graph.affine([(kept, 1.0), (graph.gated(SIGMOID, enter, TANH, new), 1.0)])
        return graph.gated(SIGMOID, leave, TANH, c), c

    def _gru(self, x: np.ndarray, h: np.ndarray, weights: Sequence[np.ndarray]) -> np.ndarray:
        graph = self._graph
        from_x, from_h = (
            np.split(graph.affine([(ids, weights[side])], *weights[2 + side : 3 + side]), 3)
            for side, ids in enumerate((x, h))
        )
        reset, update = (graph.affine([(from_x[at], 1.0), (from_h[at], 1.0)]) for at in (0, 1))
        recalled = graph.gated(SIGMOID, reset, IDENTITY, from_h[2])
        new = graph.affine([(from_x[2], 1.0), (recalled, 1.0)])
        entering = graph.gated(SIGMOID, graph.affine([(update, -1.0)]), TANH, new)
        return graph.affine([(graph.gated(SIGMOID, update, IDENTITY, h), 1.0), (entering, 1.0)])

    def layers(
        self,
        kind: str,
        inputs: np.ndarray,
        initial: State,
        weights: Sequence[np.ndarray],
        directions: int,
    ) -> tuple[np.ndarray, ...]:
        """The outputs and last states for inputs (time, batch, values), in PyTorch's layout."""
        final, each = [part.copy() for part in initial], len(weights) // len(initial[0])
        for layer in range(0, len(initial[0]), directions):
            outputs = np.zeros((*inputs.shape[:2], directions, initial[0].shape[2]), np.int64)
            for row, back in np.ndindex(inputs.shape[1], directions):
                at = layer + back
                state = tuple(part[at, row] for part in initial)
                for time in range(len(inputs))[:: -1 if back else 1]:
                    own = weights[at * each : (at + 1) * each]
                    state = self.step(kind, inputs[time, row], state, own)
                    outputs[time, row, back] = state[0]
                for part, ids in zip(final, state, strict=True):
                    part[at, row] = ids
            inputs = outputs.reshape(*inputs.shape[:2], -1)
        return inputs, *final
