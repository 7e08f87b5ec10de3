"""The state space of a PRISM file, which Storm builds in a process of its own."""

from __future__ import annotations

import json
import re
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from wfa2formal.errors import LimitError, ModelError, suggestion
from wfa2formal.storm.client import LONGEST_WAIT, temporary_space


def state_space(
    text: str, path: Path, constants: Mapping[str, str], most_states: int, seconds: float
) -> dict[str, np.ndarray]:
    """The arrays that `builder.py` lists. `path` is for messages."""
    with temporary_space(), TemporaryDirectory(prefix="wfa2formal-") as name:
        folder, request = (
            Path(name).absolute(),
            {"constants": constants, "most_states": most_states},
        )
        (folder / "request.json").write_text(json.dumps(request | {"text": text}))
        command = [sys.executable, "-P", str(Path(__file__).with_name("builder.py")), str(folder)]
        try:
            subprocess.run(
                command,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                timeout=min(seconds, LONGEST_WAIT),
                check=True,
            )
        except subprocess.TimeoutExpired:
            problem = f"The time budget ran out while Storm built {path}. Allow more."
            raise LimitError(problem) from None
        except subprocess.CalledProcessError as error:
            last = error.stderr.decode(errors="replace").strip().rpartition("\n")[2]
            cause = last or "it may have run out of memory"
            raise ModelError(f"Storm stopped while it built {path}: {cause}.") from None
        reply = json.loads((folder / "reply.json").read_text())
        if "too_many" in reply:
            raise LimitError(
                f"{path} has more states than the limit of {most_states:,}. "
                "Make its constants or its variables' ranges smaller."
            )
        if reply:
            raise ModelError(_problem(reply, text, path, constants))
        with np.load(folder / "arrays.npz") as arrays:
            return dict(arrays)


def place_of(pattern: str, text: str, path: Path) -> str:
    """The file, and the line of the pattern's first match if it has one."""
    found = re.search(pattern, text)
    line = found and text.count("\n", 0, found.start()) + 1
    return f"{path}, line {line}" if line else str(path)


def _problem(reply: dict[str, Any], text: str, path: Path, constants: Mapping[str, str]) -> str:
    if "kind" in reply:
        return (
            f"{path} is a {reply['kind']}. An environment must be a `pomdp` or an `mdp`, whose "
            "commands are labelled with the network's actions."
        )
    if "misfit" in reply:
        return (
            f"A value does not suit its constant in {path}: {_plain(reply['misfit'])} "
            "Give a whole number for an `int`, and true or false for a `bool`."
        )
    if "undefined" in reply:
        for name in sorted(constants.keys() - {*reply["undefined"]}):
            hint = suggestion(name, reply["undefined"]) or " Drop it."
            return f"{path} has no undefined constant {name!r}.{hint}"
        name = next(name for name in reply["undefined"] if name not in constants)
        place = place_of(rf"\bconst\s+(\w+\s+)?{name}\b", text, path)
        return f"{place}: The constant {name} is undefined. Give it with --const {name}=VALUE."
    error = _plain(reply["error"])
    if found := re.match(r"Parsing error at (\d+):(\d+):\s*(.*?)(, here:.*|$)", error, re.DOTALL):
        line, column = int(found[1]), int(found[2])
        shown = [*text.split("\n"), ""][line - 1].replace("\t", " ")
        start = max(column - 60, 0)
        return (
            f"{path}, line {line}, column {column}: Syntax error or unknown name: {found[3]}.\n"
            f"    {shown[start : column + 60]}\n    {' ' * (column - 1 - start)}^"
        )
    return f"Storm cannot build {path}: {error.replace('model.prism', str(path))}"


def _plain(message: str) -> str:
    return re.sub(r"^\w+Exception: ", "", message).strip()
