"""An ONNX file as a source of outputs and, where it takes and returns them, of states."""

from dataclasses import replace
from typing import Any

from wfa2formal.errors import NetworkError, UsageError
from wfa2formal.files import FilePath
from wfa2formal.networks.backend import Backend, Capability
from wfa2formal.networks.backends.arguments import QUANTISED
from wfa2formal.networks.onnx.calling import GraphPass
from wfa2formal.networks.onnx.contents import ModelFile
from wfa2formal.networks.onnx.discovery import graph_convention
from wfa2formal.networks.onnx.states import GraphRecurrence, batch_axes
from wfa2formal.networks.signature import Signature

_PROVIDERS = {"cpu": "CPUExecutionProvider", "cuda": "CUDAExecutionProvider"}


def onnx_backend(path: FilePath, signature: Signature, device: str | None) -> Backend:
    file = ModelFile(path)
    session = _session(path, device or "cpu")  # first, as it vets where the weights may lie
    convention = graph_convention(session, path, signature, quantised=file.dynamically_quantised)
    run = convention.run
    assert isinstance(run, GraphPass)
    backend = Backend(
        call=convention.last,
        fingerprint=file.fingerprint(),
        every_step="t" in convention.axes,
        input_width=len(signature.vocabulary) * (run.feeding == "one-hot"),
        max_batch=1 if file.dynamically_quantised else None,
    )
    if file.dynamically_quantised and not run.stepwise:
        obstacle = QUANTISED
    elif not run.feedback:
        obstacle = "it is an ONNX model that does not take and return its state"
    elif (axes := batch_axes(run)) is None:
        obstacle = "its fixed batch size does not show which axis of its state is the batch"
    else:
        return replace(
            backend,
            capabilities={Capability.RESUME: GraphRecurrence(run, convention, axes)},
            max_batch=backend.max_batch or (1 if convention.batch == "one" else run.batch_size),
        )
    return backend.without(Capability.RESUME, obstacle)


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
