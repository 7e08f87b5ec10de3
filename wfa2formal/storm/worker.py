"""The process that runs Storm. It reads a JSON request a line, and writes a JSON reply to each.

Storm cannot be interrupted safely: its own timeouts return wrong numbers. A process can be killed.
"""

import json
import os
import sys
import threading
from typing import Any, TextIO

import stormpy


def _sound(precision: str) -> Any:
    environment = stormpy.environments.sound()  # a bare Environment() is not
    solver = environment.solver()
    solver.native().precision = solver.min_max().precision = stormpy.Rational(precision)
    return environment


def _exact_model(parts: dict[str, Any]) -> Any:
    number, models, structures = stormpy.Rational, stormpy.models, stormpy.datastructures
    rows, firsts, states = parts["rows"], set(parts["first_choices"]), parts["states"]
    entries = sum(map(len, rows))
    builder = structures.SparseMatrixBuilder[number](
        len(rows), states, entries, True, bool(firsts), len(firsts)
    )
    for choice, row in enumerate(rows):
        if choice in firsts:
            builder.new_row_group(choice)
        for target, probability in row:
            builder.add_next_value(choice, target, number(probability))
    labels = models.StateLabeling(states)
    for name, members in parts["labels"].items():
        labels.add_label(name)
        labels.set_states(name, structures.BitVector(states, members))
    steps = models.SparseRewardModel[number](
        optional_state_action_reward_vector=list(map(number, parts["steps"]))
    )
    components = models.SparseModelComponents[number](builder.build(), labels, {"steps": steps})
    return (models.SparseMdp if firsts else models.SparseDtmc)[number](components)


class _Worker:
    def __init__(self, replies: TextIO) -> None:
        self.replies = replies
        self.model: Any = None

    def serve(self, request: dict[str, Any]) -> None:
        try:
            reply = self.answer(request)
        except Exception as error:
            reply = {"error": str(error) or type(error).__name__}
        print(json.dumps(reply), file=self.replies, flush=True)

    def answer(self, request: dict[str, Any]) -> dict[str, Any]:
        asked = stormpy.parse_property(request["property"])
        if "exact" in request:
            model = _exact_model(request["exact"])
            result = stormpy.model_checking(model, asked, only_initial_states=True)
            return {"value": str(result.get_value(model.initial_states[0]))}
        if "umb" in request:
            self.model = None  # freed before the next one loads
            self.model = stormpy.build_model_from_umb(request["umb"])
        model = self.model
        result = stormpy.model_checking(
            model, asked, only_initial_states=True, environment=_sound(request["precision"])
        )
        found = result[model.initial_states[0]]
        return {"value": found.value, "low": found.lower, "high": found.upper}


def main() -> None:
    # Storm's C++ code logs to standard output, so replies get a descriptor that it does not know.
    worker = _Worker(os.fdopen(os.dup(1), "w"))
    os.dup2(2, 1)
    stormpy.developer.set_log_level(stormpy.developer.LogLevel.OFF)
    # Work goes on in a thread, so that this one notices when the parent has gone.
    for line in sys.stdin:
        threading.Thread(target=worker.serve, args=(json.loads(line),), daemon=True).start()
    os._exit(0)


if __name__ == "__main__":
    main()
