"""An ONNX file, run by onnxruntime as a black box."""

import hashlib
from pathlib import Path
from typing import Any

import numpy as np

from wfa2formal.errors import NetworkError, UsageError
from wfa2formal.files import FilePath, reading
from wfa2formal.networks.backend import Backend
from wfa2formal.networks.backends.arguments import extent, one_hot, role_of
from wfa2formal.networks.backends.conventions import Key, Order, Results, arranged, find_convention
from wfa2formal.networks.signature import Signature

_PROVIDERS = {"cpu": "CPUExecutionProvider", "cuda": "CUDAExecutionProvider"}
_NUMPY_NAMES = {"float": "float32", "double": "float64"}


def onnx_backend(
    path: FilePath, signature: Signature, *, device: str | None, output_key: Key | None
) -> Backend:
    fingerprint = _digest(path)
    if (outside := Path(f"{path}.data")).is_file():  # where exporters put large weights
        fingerprint += _digest(outside)
    session = _session(path, device or "cpu")
    main, *others = session.get_inputs()
    one_hot_width = len(signature.vocabulary) * (main.shape[2:] == [len(signature.vocabulary)])
    names = [output.name for output in session.get_outputs()]
    if isinstance(output_key, str) and output_key in names:
        output_key = names.index(output_key)

    def run(inputs: np.ndarray, order: Order) -> Results:
        values = one_hot(inputs, one_hot_width) if one_hot_width else inputs
        feeds = {main.name: arranged(values, order).astype(_dtype(main), order="C")}
        feeds |= {port.name: _extra(port, inputs, order) for port in others}
        try:
            outputs = session.run(None, feeds)
        except Exception as error:  # onnxruntime's errors share no narrower class
            raise NetworkError(
                f"{path} failed on a batch of {len(inputs)} like {signature.shown(inputs[0])}: "
                f"{' '.join(str(error).split())[:300]} Its input has the shape {main.shape}; "
                "export it with a dynamic time axis."
            ) from error
        return {
            key: output.astype(np.result_type(output, np.float32), copy=False)
            for key, output in enumerate(outputs)
            if isinstance(output, np.ndarray) and output.dtype.kind == "f"
        }

    layout = find_convention([run], signature, output_key)
    return Backend(
        call=layout.last,
        fingerprint=fingerprint,
        obstacle="it is an ONNX model",
        every_step="t" in layout.axes,
        input_width=one_hot_width,
    )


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


def _extra(port: Any, inputs: np.ndarray, order: Order) -> np.ndarray:
    role = role_of(port.name)
    if role is None or role == "state":
        raise NetworkError(
            f"The ONNX model needs the input {port.name!r}. Export it with the sequence as its "
            "first input, and at most `lengths` and `mask` beside it."
        )
    values = extent(role, *inputs.shape[:2])
    return (values if role == "lengths" else arranged(values, order)).astype(
        _dtype(port), order="C"
    )


def _dtype(port: Any) -> str:
    name = port.type.removeprefix("tensor(").removesuffix(")")
    if name == "string":
        raise NetworkError("The ONNX model reads strings. Export the part that reads token ids.")
    return _NUMPY_NAMES.get(name, name)
