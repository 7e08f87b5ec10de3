"""Networks that users supply as a plain function or as a stepper."""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np

from wfa2formal.errors import NetworkError
from wfa2formal.networks.backend import Backend, Capability, States, Stepper
from wfa2formal.networks.determinism import require_deterministic
from wfa2formal.networks.signature import Signature


def function_backend(
    function: Callable[..., Any], signature: Signature, *, batched: bool
) -> Backend:
    names = np.array(signature.vocabulary, object)

    def call(inputs: np.ndarray) -> np.ndarray:
        rows = names[inputs].tolist() if signature.vocabulary else list(inputs)
        try:
            result = function(rows) if batched else [function(row) for row in rows]
        except Exception as error:
            raise NetworkError(
                f"The function failed on inputs of {inputs.shape[1]} steps with "
                f"{type(error).__name__}: {error}. It is called with "
                + ("a list of token lists." if batched else "one token list, unless batched=True.")
            ) from error
        return _rows(result, len(inputs), signature)

    obstacles = {Capability.RESUME: "it is a plain function"}
    # A function's values between 0 and 1 are probabilities, as if a sigmoid had made them.
    return _backend(call, signature, obstacles=obstacles, activation="sigmoid")


def stepper_backend(stepper: Stepper, signature: Signature) -> Backend:
    for method in ("initial_state", "step", "output"):
        if not callable(getattr(stepper, method, None)):
            raise NetworkError(f"A {type(stepper).__name__} is no stepper: it lacks `{method}`.")
    recurrence = _StepByStep(stepper, signature)

    def call(inputs: np.ndarray) -> np.ndarray:
        initial = _ask(stepper.initial_state, len(inputs))
        return recurrence.output(recurrence.feed(initial, inputs))

    capabilities = dict.fromkeys((Capability.RESUME, Capability.WHOLE_STATE), recurrence)
    return _backend(call, signature, capabilities=capabilities)


def _backend(
    call: Callable[[np.ndarray], np.ndarray], signature: Signature, **rest: Any
) -> Backend:
    require_deterministic(call, signature.framed(signature.probe(5, 6)))
    # There are no weights to look at, so behaviour has to identify the network.
    behaviour = [call(signature.framed(signature.probe(8, n))) for n in (1, 4, 16)]
    try:
        with warnings.catch_warnings(action="ignore"):
            takes_empty = not np.isnan(call(signature.probe(1, 0))).any()
    except NetworkError:
        takes_empty = False
    fingerprint = (np.concatenate(behaviour).round(3) + 0.0).tobytes()
    return Backend(call, fingerprint, takes_empty=takes_empty, **rest)


class _StepByStep:
    shows_steps = False

    def __init__(self, stepper: Stepper, signature: Signature) -> None:
        self._stepper, self._signature = stepper, signature
        initial = _ask(stepper.initial_state, 1)
        later = self.feed(initial, signature.probe(1, 1))
        self._initial = initial.astype(np.result_type(initial, later))
        self.size = initial.size

    def initial(self, blank: np.ndarray) -> States:
        return self._initial

    def feed(self, states: States, inputs: np.ndarray, steps: np.ndarray | None = None) -> States:
        shape = states.shape
        for column in inputs.swapaxes(0, 1):
            states = _ask(self._stepper.step, states.copy(), column)
            if states.shape != shape or shape[:1] != inputs.shape[:1]:
                raise NetworkError(
                    f"The stepper turned states of shape {shape} into {states.shape} for a batch "
                    f"of {len(inputs)}. States keep their shape, with the batch as the first axis."
                )
        return states

    def output(self, states: States) -> np.ndarray:
        return _rows(_ask(self._stepper.output, states), len(states), self._signature)

    def hidden(self, states: States) -> np.ndarray:
        return states.reshape(len(states), self.size)


def _ask(method: Callable[..., Any], *arguments: Any) -> np.ndarray:
    try:
        return np.asarray(method(*arguments))
    except Exception as error:
        raise NetworkError(
            f"The stepper's `{method.__name__}` failed with {type(error).__name__}: {error}."
        ) from error


def _rows(result: Any, count: int, signature: Signature) -> np.ndarray:
    labels = len(signature.labels)
    try:
        raw = np.asarray(result, np.float64).reshape(count, -1)
    except (TypeError, ValueError, RuntimeError) as error:
        raise NetworkError(f"The network must give {labels} numbers per input: {error}.") from error
    if raw.shape[1] != labels and (raw.shape[1], labels) != (1, 2):
        raise NetworkError(
            f"The network gives {raw.shape[1]} values per input, but there are {labels} labels."
        )
    return raw
