"""The Unified Markov Binary format, which Storm and PRISM both read: a tar of plain arrays."""

import json
import tarfile
from collections.abc import Iterator
from typing import BinaryIO

import numpy as np

from wfa2formal.markov.model import Model

Actions = tuple[list[str], np.ndarray]  # names, and each choice's number among them

_DOUBLE = {"size": 64, "type": "double"}
_BOOL = {"size": 1, "type": "bool"}
_CHUNK = 1 << 20


def write_umb(model: Model, stream: BinaryIO, *, actions: Actions | None = None) -> None:
    """Write a model with its labels and rewards. The same model gives the same bytes."""
    for name, values, dtype in _members(model, actions):
        header = tarfile.TarInfo(name)
        header.size = len(values) * np.dtype(dtype).itemsize
        stream.write(header.tobuf())
        # `TarFile.addfile` would need each whole array converted, and would copy it again.
        for start in range(0, len(values), _CHUNK):
            stream.write(np.ascontiguousarray(values[start : start + _CHUNK], dtype).data)
        stream.write(bytes(-header.size % tarfile.BLOCKSIZE))
    stream.write(bytes(2 * tarfile.BLOCKSIZE))


def _members(model: Model, actions: Actions | None) -> Iterator[tuple[str, np.ndarray, str]]:
    index = _index(model, len(actions[0]) if actions else 0)
    yield "index.json", np.frombuffer(json.dumps(index).encode(), np.uint8), "u1"
    yield "state-is-initial.bin", _bits(np.arange(model.states) == model.initial), "u1"
    if model.kind == "mdp":
        yield "state-to-choices.bin", model.choice_offsets, "<u8"
    yield "choice-to-branches.bin", model.transitions.indptr, "<u8"
    yield "branch-to-target.bin", model.transitions.indices, "<u8"
    yield "branch-to-probability.bin", model.transitions.data, "<f8"
    if actions:
        names = [name.encode() for name in actions[0]]
        yield "actions/choices/values.bin", actions[1], "<u4"
        yield "actions/choices/string-mapping.bin", np.cumsum([0, *map(len, names)]), "<u8"
        yield "actions/choices/strings.bin", np.frombuffer(b"".join(names), np.uint8), "u1"
    for place, members in enumerate(model.labels.values()):
        yield f"annotations/aps/{place}/states/values.bin", _bits(members), "u1"
    for place, reward in enumerate(model.rewards.values()):
        yield f"annotations/rewards/{place}/{_rewarded(model)}/values.bin", reward, "<f8"


def _rewarded(model: Model) -> str:
    return "choices" if model.kind == "mdp" else "states"


def _index(model: Model, actions: int) -> dict[str, object]:
    kinds = [
        ("aps", model.labels, "states", _BOOL),
        ("rewards", model.rewards, _rewarded(model), _DOUBLE),
    ]
    return {
        "format-version": 1,
        "format-revision": 0,
        "transition-system": {
            "time": "discrete",
            "#players": int(model.kind == "mdp"),
            "#states": model.states,
            "#initial-states": 1,
            "#choices": model.choices,
            "#choice-actions": actions,
            "#branches": int(model.transitions.nnz),
            "#branch-actions": 0,
            "#observations": 0,
            "branch-probability-type": _DOUBLE,
        },
        # PRISM allows no capital in an annotation's id, so ids are numbers and names are aliases.
        "annotations": {
            kind: {
                str(number): {"alias": name, "applies-to": [place], "type": values}
                for number, name in enumerate(names)
            }
            for kind, names, place, values in kinds
            if names
        },
    }


def _bits(members: np.ndarray) -> np.ndarray:
    return np.packbits(np.pad(members, (0, -len(members) % 64)), bitorder="little")
