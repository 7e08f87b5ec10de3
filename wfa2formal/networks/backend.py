"""What a module, an ONNX file, a function or a stepper must supply to become a network.

Here *inputs* are the network's own: vocabulary ids (batch, steps), markers included, or vectors
(batch, steps, features). *Raw* outputs are its own too, before conversion to probabilities.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum
from typing import Any, Protocol, Self

import numpy as np

from wfa2formal.deadline import Deadline
from wfa2formal.networks.bounds.graph import Graph
from wfa2formal.networks.cost import Cost

States = np.ndarray
# From inputs, and weights on their raw outputs, to the gradient of the weighted sum; or None.
Differentiate = Callable[[np.ndarray, np.ndarray], np.ndarray | None]
# From lengths to one graph, and the ids of the raw output on an input of each length.
Trace = Callable[[Sequence[int], Deadline], tuple[Graph, list[np.ndarray]]]


class Capability(Enum):
    """What a network may offer beyond outputs on whole inputs."""

    RESUME = "go on from a stored state, and show that state"  # by a `Recurrence`
    WHOLE_STATE = "promise that a plain call is nothing but those steps, on a batch of one"
    SUMMARY = "show the vector that its head reads"  # by a `Summary`
    GRADIENTS = "give the gradient of its outputs"  # by a `Differentiate`
    BOUNDS = "show its arithmetic, for sound bounds"  # by a `Trace`


class Stepper(Protocol):
    """A recurrent network that takes one step at a time on a whole batch.

    States are one numeric array whose first axis is the batch. No method may change its arguments.
    """

    def initial_state(self, count: int, /) -> np.ndarray:
        """That many copies of the state before any token."""

    def step(self, states: np.ndarray, tokens: np.ndarray, /) -> np.ndarray:
        """The states after one more token each; `tokens` holds positions in the vocabulary."""

    def output(self, states: np.ndarray, /) -> np.ndarray:
        """A row of logits or probabilities for each state."""


class Recurrence(Protocol):
    """A causal network that can resume from stored states."""

    shows_steps: bool  # whether `feed` can fill `steps`
    size: int  # the numbers in a state

    def initial(self, blank: np.ndarray) -> States:
        """A batch of one. Its raw output is `blank` if the network has none before any input."""

    def feed(self, states: States, inputs: np.ndarray, steps: np.ndarray | None = None) -> States:
        """The states after the inputs. Fills `steps` with raw outputs (batch, steps, values)."""

    def output(self, states: States) -> np.ndarray:
        """Raw outputs (batch, values)."""

    def hidden(self, states: States) -> np.ndarray:
        """The recurrent part of the states (batch, size)."""


class Summary(Protocol):
    size: int  # of the vector

    def __call__(self, inputs: np.ndarray, /) -> np.ndarray:
        """For each whole input, its raw output and then the vector that the head read for it."""


@dataclass(frozen=True)
class Backend:
    call: Callable[[np.ndarray], np.ndarray]  # whole inputs to the raw outputs of their last step
    fingerprint: bytes  # changes with the weights
    capabilities: Mapping[Capability, Any] = field(default_factory=dict)  # what provides each
    obstacles: Mapping[Capability, str] = field(default_factory=dict)  # why one is lacking
    takes_empty: bool = False  # whether `call` accepts inputs of no steps
    every_step: bool = False  # whether the network gives an output for each step
    activation: str | None = None  # what its last operation says about its outputs
    embeddings: np.ndarray | None = None  # (vocabulary, width)
    input_width: int = 0  # how many values a token may become inside
    max_batch: int | None = None

    def offering(self, capability: Capability, provider: Any) -> Self:
        return replace(self, capabilities={**self.capabilities, capability: provider})

    def without(self, capability: Capability, obstacle: str) -> Self:
        kept = {key: value for key, value in self.capabilities.items() if key is not capability}
        return replace(self, capabilities=kept, obstacles={**self.obstacles, capability: obstacle})

    def cost(self, labels: int) -> Cost:
        recurrence = self.capabilities.get(Capability.RESUME)
        return Cost(labels + (recurrence.size if recurrence else 1), rereads=recurrence is None)
