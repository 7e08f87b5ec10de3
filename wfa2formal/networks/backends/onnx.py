"""An ONNX file, run by onnxruntime as a black box."""

import hashlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from wfa2formal.errors import NetworkError, UsageError
from wfa2formal.files import FilePath, reading
from wfa2formal.networks.backend import Backend, Capability
from wfa2formal.networks.backends.arguments import ForwardPass, Role, role_of
from wfa2formal.networks.backends.conventions import find_convention
from wfa2formal.networks.signature import Signature

_PROVIDERS = {"cpu": "CPUExecutionProvider", "cuda": "CUDAExecutionProvider"}
_NUMPY_NAMES = {"float": "float32", "double": "float64"}


def onnx_backend(path: FilePath, signature: Signature, device: str | None) -> Backend:
    if "time" not in (signature.input_axes or "time"):
        raise NetworkError("An ONNX model reads whole sequences: `input_axes` must hold time.")
    fingerprint = _digest(path)
    if (outside := Path(f"{path}.data")).is_file():  # where exporters put large weights
        fingerprint += _digest(outside)
    session = _session(path, device or "cpu")
    main, *others = session.get_inputs()
    tokens = len(signature.vocabulary)
    run = _GraphPass(
        signature=signature,
        arguments={port.name: _role(port.name) for port in others},
        one_hot=bool(tokens) and main.shape[2:] == [tokens],
        session=session,
        path=path,
    )
    convention = find_convention([list(run.variants(("batch,time", "time,batch", "time")))])
    return Backend(
        call=convention.last,
        fingerprint=fingerprint,
        obstacles={Capability.RESUME: "it is an ONNX model"},
        every_step="t" in convention.axes,
        input_width=tokens * run.one_hot,
    )


@dataclass(frozen=True, kw_only=True)
class _GraphPass(ForwardPass):
    session: Any
    path: FilePath

    def __call__(self, inputs: np.ndarray) -> dict[str, np.ndarray]:
        ports = self.session.get_inputs()
        values = {ports[0].name: self.main_input(inputs), **dict(self.lengths_and_masks(inputs))}
        feeds = {port.name: values[port.name].astype(_dtype(port), order="C") for port in ports}
        try:
            outputs = self.session.run(None, feeds)
        except Exception as error:  # onnxruntime's errors share no narrower class
            raise NetworkError(
                f"{self.path} failed on a batch of {len(inputs)} like "
                f"{self.signature.shown(inputs[0])}: {' '.join(str(error).split())[:300]} Its "
                f"input has the shape {ports[0].shape}; export it with a dynamic time axis."
            ) from error
        names = [port.name for port in self.session.get_outputs()]
        if isinstance(self.signature.output_key, int):
            names = [str(position) for position in range(len(names))]
        return {
            name: output.astype(np.result_type(output, np.float32), copy=False)
            for name, output in zip(names, outputs, strict=True)
            if isinstance(output, np.ndarray) and output.dtype.kind == "f"
        }


def _digest(path: FilePath) -> bytes:
    with reading(path, "ONNX model"), Path(path).open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").digest()


def _session(path: FilePath, device: str) -> Any:
    try:
        import onnxruntime
    except ImportError as error:
        raise NetworkError(
            "An ONNX model needs onnxruntime: pip install 'wfa2formal[onnx]'."
        ) from error
    if _PROVIDERS.get(device) not in onnxruntime.get_available_providers():
        raise UsageError(
            f"onnxruntime cannot use the device {device!r}. Try cpu, or cuda with onnxruntime-gpu."
        )
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4  # trial calls are meant to fail quietly
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    try:
        return onnxruntime.InferenceSession(str(path), options, providers=[_PROVIDERS[device]])
    except Exception as error:
        raise NetworkError(f"{path} is not a usable ONNX model: {error}") from error


def _role(name: str) -> Role:
    role = role_of(name)
    if role is None or role == "state":
        raise NetworkError(
            f"The ONNX model needs the input {name!r}. Export it with the sequence as its "
            "first input, and at most `lengths` and `mask` beside it."
        )
    return role


def _dtype(port: Any) -> str:
    name = port.type.removeprefix("tensor(").removesuffix(")")
    if name == "string":
        raise NetworkError("The ONNX model reads strings. Export the part that reads token ids.")
    return _NUMPY_NAMES.get(name, name)
