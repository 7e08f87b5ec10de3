"""The ways to call an ONNX graph that the names and shapes of its inputs allow."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, get_args

from wfa2formal.errors import NetworkError
from wfa2formal.files import FilePath
from wfa2formal.networks.backends.arguments import Feeding, role_of
from wfa2formal.networks.backends.conventions import Ambiguous, Convention, find_convention
from wfa2formal.networks.onnx.calling import GraphPass
from wfa2formal.networks.onnx.states import with_feedback
from wfa2formal.networks.signature import InputAxes, Signature

_FIRST_STATE = re.compile(r"init|^(h|c|hx|cx|hidden|cell|state)_?0$", re.IGNORECASE)
_FLOATS = ("tensor(float)", "tensor(double)", "tensor(float16)")


def graph_convention(
    session: Any, path: FilePath, signature: Signature, *, quantised: bool
) -> Convention:
    ports = session.get_inputs()
    main = ports[0]
    if role_of(main.name) == "state":
        main = next((port for port in ports if role_of(port.name) is None), main)
    run = GraphPass(
        signature=signature,
        arguments={port.name: role_of(port.name) or "state" for port in ports if port is not main},
        feeding=_feeding(main, signature),
        batch_size=1 if quantised else None,
        quantised=quantised,
        session=session,
        path=path,
        input_name=main.name,
    )
    runs = [fitted for it in run.variants(get_args(InputAxes)) for fitted in _fitted(it)]
    if not runs:
        raise NetworkError(
            f"{path} cannot read inputs of every length. {run.shapes} Export it with a dynamic "
            "time axis, or for one step with its state among the inputs and outputs."
            + " Or correct `input_axes`."
            * bool(signature.input_axes)
        )
    try:
        convention = find_convention(_groups(runs))
    except NetworkError as error:
        if isinstance(error, Ambiguous) or all((it.batch_size or 1) == 1 for it in runs):
            raise
        raise NetworkError(
            f"{error} The input {main.name} {main.shape} was taken to have a fixed batch size; if "
            "that axis is time, export it as a dynamic one."
        ) from error
    assert isinstance(convention.run, GraphPass)
    _refuse_other_inputs(convention.run)
    return convention


def _feeding(port: Any, signature: Signature) -> Feeding:
    if port.type == "tensor(string)":
        raise NetworkError("The ONNX model reads strings. Export the part that reads token ids.")
    tokens, width = len(signature.vocabulary), port.shape[-1] if len(port.shape) > 1 else None
    if tokens and width == tokens and (len(port.shape) > 2 or port.type in _FLOATS):
        return "one-hot"
    if len(port.shape) < 3:
        return "ids"
    if isinstance(width, int) and width != (signature.features or 1):
        raise NetworkError(
            f"The ONNX model reads {width} values a step, but "
            + (f"the vocabulary has {tokens} tokens" if tokens else "`features` differs")
            + ". Give the vocabulary of this model or, for real vectors, their width as `features`."
        )
    return "column" if tokens else "ids"


def _fitted(run: GraphPass) -> Iterator[GraphPass]:
    """The pass with its fixed batch size, if the input's declared shape allows its axes."""
    shape, axes = run.ports[run.input_name].shape, run.axes.split(",")
    has_width = run.feeding != "ids" or not run.signature.vocabulary
    sizes = dict(zip(axes, shape, strict=False))
    time, step, batch = (sizes.get(axis) for axis in ("time", "1", "batch"))
    fixed = [it for name in run.states if len(it := run.ports[name].shape) > 1]
    if not isinstance(batch, int) and fixed and all(isinstance(it, int) for it in fixed[0]):
        batch = fixed[0][-2]  # only the states were left with the example's batch
    if (
        len(shape) in (0, len(axes) + has_width)  # an unknown shape is empty
        and not (isinstance(time, int) or ("batch" in str(time).lower() and isinstance(batch, int)))
        and not (isinstance(step, int) and step != 1)
        and not (run.axes == "1,batch" and shape[:2] == [1, 1] and not run.signature.input_axes)
        and (run.states or not run.stepwise)
    ):
        yield replace(run, batch_size=batch) if isinstance(batch, int) else run


def _groups(runs: list[GraphPass]) -> Iterator[list[GraphPass]]:
    for stepwise in False, True:
        yield [fed for it in runs if it.stepwise == stepwise for fed in with_feedback(it)]


def _refuse_other_inputs(run: GraphPass) -> None:
    """Zeros may stand for a state, but not for some other input."""
    for name in run.states:
        named = role_of(name) == "state"
        proved = run.feedback and (named or not run.stepwise or run.signature.state_paths)
        if not (proved or (named and _FIRST_STATE.search(name))):
            raise NetworkError(
                f"The ONNX model needs the input {name!r}, which is not shown to be lengths, a "
                "mask or a state. If it is a state, name the outputs that continue it as "
                "`state_key`. Otherwise export the model without it."
            )
