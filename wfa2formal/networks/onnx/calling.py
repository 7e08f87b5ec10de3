"""Running an ONNX graph, on whole inputs or one step a call."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from wfa2formal.errors import NetworkError
from wfa2formal.files import FilePath
from wfa2formal.networks.backends.arguments import ForwardPass

Arrays = dict[str, np.ndarray]

_NUMPY_NAMES = {"float": "float32", "double": "float64"}


@dataclass(frozen=True, kw_only=True)
class GraphPass(ForwardPass):
    session: Any
    path: FilePath
    input_name: str

    @cached_property
    def ports(self) -> dict[str, Any]:
        return {port.name: port for port in self.session.get_inputs()}

    @cached_property
    def output_names(self) -> list[str]:
        return [port.name for port in self.session.get_outputs()]

    def __call__(self, inputs: np.ndarray) -> Arrays:
        return self.results(self.outputs(inputs, self.zeros(len(inputs))))

    def likely_outputs(self, widths: Mapping[str, int]) -> list[str]:
        return [key for key in widths if key not in self.feedback] or list(widths)

    def zeros(self, count: int) -> Arrays:
        """The first state of a batch."""
        shapes = {name: self.ports[name].shape for name in self.states}
        return {
            name: np.zeros([size if isinstance(size, int) else count for size in shape])
            for name, shape in shapes.items()
        }

    def next_state(self, outputs: Arrays) -> Arrays:
        return {name: outputs[key] for name, key in zip(self.states, self.feedback, strict=True)}

    def outputs(self, inputs: np.ndarray, state: Arrays) -> Arrays:
        """All outputs by name, after reading the inputs from a state."""
        outputs: Arrays = {}
        for span in np.split(inputs, inputs.shape[1], axis=1) if self.stepwise else [inputs]:
            if outputs and self.feedback:
                state = self.next_state(outputs)
            values = {self.input_name: self.main_input(span), **state}
            values.update(self.lengths_and_masks(span))
            feeds = {
                name: values[name].astype(_dtype(port), order="C")
                for name, port in self.ports.items()
            }
            try:
                outputs = dict(zip(self.output_names, self.session.run(None, feeds), strict=True))
            except Exception as error:  # onnxruntime's errors share no narrower class
                raise NetworkError(
                    f"{self.path} failed on a batch of {len(inputs)} like "
                    f"{self.signature.shown(inputs[0])}: {' '.join(str(error).split())[:300]} "
                    f"{self.shapes} Check the vocabulary or `features`, and that no size of the "
                    "example was fixed inside the graph when it was exported."
                ) from error
        return outputs

    def results(self, outputs: Arrays) -> Arrays:
        """The real-valued outputs by their `output_key`."""
        by_position = isinstance(self.signature.output_key, int)
        return {
            str(position) if by_position else name: it.astype(np.result_type(it, np.float32))
            for position, (name, it) in enumerate(outputs.items())
            if isinstance(it, np.ndarray) and it.dtype.kind == "f"
        }

    @property
    def shapes(self) -> str:
        listed = ", ".join(f"{name} {port.shape}" for name, port in self.ports.items())
        return f"Its inputs are {listed}."


def _dtype(port: Any) -> str:
    name = port.type.removeprefix("tensor(").removesuffix(")")
    return _NUMPY_NAMES.get(name, name)
