"""Asking the Storm process, with a time limit."""

from __future__ import annotations

import json
import selectors
import subprocess
import sys
import weakref
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from decimal import Decimal
from fractions import Fraction
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from wfa2formal.errors import FileError, Wfa2FormalError
from wfa2formal.markov.layout import ExactRows
from wfa2formal.markov.model import Model, Property
from wfa2formal.markov.umb import write_umb

METHOD = "topological, in sound mode"  # what the worker's environment selects
PRECISION = Fraction(1, 10**9)  # relative; well below the six digits that reports show
LONGEST_WAIT = 2e6  # seconds; more overflows the system call


class NoAnswer(Wfa2FormalError):
    """Storm ran out of time, failed, or gave a number without bounds."""


class Bounds(NamedTuple):
    value: float
    low: float
    high: float


class Storm:
    """A Storm process, as a context manager. It keeps the last model loaded.

    Leaving the block kills it, so Ctrl-C takes effect at once and never yields a number.
    """

    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None
        # Models pass through a file without a name, so no way of dying leaves one behind.
        self._file: BinaryIO | None = None
        self._loaded: weakref.ref[Model] | None = None

    def __enter__(self) -> Storm:
        self._running()  # it imports Storm while the first model is built
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        process, self._process, self._loaded = self._process, None, None
        if process is not None:
            process.kill()
            with suppress(BrokenPipeError), process:  # closes the pipes and waits
                pass
        if self._file is not None:
            with suppress(OSError):  # a full disk fails the last flush too
                self._file.close()

    def solve(self, model: Model, asked: Property, *, timeout: float | None = None) -> Bounds:
        """The property's value in the initial state, with sound bounds."""
        request = {"property": str(asked), "precision": str(PRECISION)}
        if self._loaded is not None and self._loaded() is model:
            reply = self._ask(request, timeout)
        else:
            self._running()
            file = self._file
            assert file is not None
            with temporary_space():
                file.seek(0)
                write_umb(model, file)
                file.truncate()
                file.seek(0)  # on macOS the other process shares this position
            reply = self._ask(request | {"umb": f"/dev/fd/{file.fileno()}"}, timeout)
            self._loaded = weakref.ref(model)
        if reply["low"] is None and reply["value"] in (0, 1):  # read off the graph, not iterated
            return Bounds(*[reply["value"]] * 3)
        if None in reply.values() or not reply["low"] <= reply["high"]:
            raise NoAnswer("Storm gave no bounds for its number.")
        return Bounds(**reply)

    def solve_exactly(
        self, model: Model, numbers: ExactRows, asked: Property, *, timeout: float | None = None
    ) -> Fraction:
        """The finite value of a property, in rational arithmetic on the model's exact numbers."""
        labels = model.labels | {"init": np.arange(model.states) == model.initial}
        parts = {
            "states": model.states,
            "first_choices": model.choice_offsets[:-1].tolist() if model.kind == "mdp" else [],
            "rows": [[(to, _written(row[to])) for to in sorted(row)] for row in numbers.rows],
            "steps": list(map(_written, numbers.steps)),
            "labels": {name: np.flatnonzero(members).tolist() for name, members in labels.items()},
        }
        value = self._ask({"property": str(asked), "exact": parts}, timeout)["value"]
        return Fraction(*(int(Decimal(part)) for part in value.split("/")))

    def _running(self) -> subprocess.Popen[bytes]:
        if self._process is None:
            with temporary_space():
                self._file = TemporaryFile(prefix="wfa2formal-")  # noqa: SIM115
            # A fresh interpreter neither forks torch's threads nor imports the caller's script.
            self._process = subprocess.Popen(
                [sys.executable, "-P", str(Path(__file__).with_name("worker.py"))],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                pass_fds=[self._file.fileno()],
                start_new_session=True,
            )
        return self._process

    def _ask(self, request: dict[str, Any], timeout: float | None) -> dict[str, Any]:
        process = self._running()
        assert process.stdin and process.stdout and process.stderr
        try:
            with suppress(BrokenPipeError):
                process.stdin.write(json.dumps(request).encode() + b"\n")
                process.stdin.flush()
            with selectors.DefaultSelector() as selector:
                selector.register(process.stdout, selectors.EVENT_READ)
                if not selector.select(timeout):
                    raise NoAnswer("Storm did not finish in the time allowed.")
            if not (line := process.stdout.readline()):
                last = process.stderr.read().decode(errors="replace").strip().rpartition("\n")[2]
                raise NoAnswer(f"Storm stopped: {last or 'it may have run out of memory'}.")
            reply = json.loads(line)
            if "error" in reply:
                raise NoAnswer(f"Storm failed: {reply['error']}")
        except BaseException:
            self.close()  # or a late reply would be taken for the next request's
            raise
        return reply


@contextmanager
def temporary_space() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise FileError(
            f"Cannot write a temporary model file: {error.strerror or error}. "
            "Set TMPDIR to a folder with room."
        ) from error


def _written(number: Fraction) -> str:
    # Python refuses to convert very long integers to text, or back, except through Decimal.
    return f"{Decimal(number.numerator)}/{Decimal(number.denominator)}"
