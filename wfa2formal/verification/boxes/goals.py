"""A query's goal on real-valued inputs of one length, and running the network on such inputs."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from wfa2formal.networks import Outputs
from wfa2formal.query import Apply, Formula, is_about_last_step, is_condition, judge, looks_back
from wfa2formal.query.formulas import negation
from wfa2formal.sequences import Sequences
from wfa2formal.verification.runner import Runner


@dataclass(frozen=True)
class Goal:
    runner: Runner
    formula: Formula
    length: int

    @cached_property
    def ends_only(self) -> bool:
        return is_about_last_step(self.formula)

    @property
    def read_after(self) -> range:
        """The lengths of the prefixes whose outputs matter."""
        return range(self.length if self.ends_only else 1, self.length + 1)

    def parts(self) -> list[Goal]:
        """Goals on prefixes, of which an input meets one just if it meets this.

        Steps then need not be split for each other's sake, which would multiply their boxes.
        """
        match self.formula:
            case Apply("eventually", (condition,), within):
                pass
            case Apply("not", (Apply("always", (opposite,), within),)):
                condition = negation(opposite)
            case _:
                return [self]
        if not is_condition(condition) or looks_back(condition):
            return [self]
        last, lengths = Apply("finally", (condition,)), range(self.length)[:within]
        return [replace(self, formula=last, length=length + 1) for length in lengths]

    def encoded(self, inputs: np.ndarray) -> Sequences:
        """Of inputs (inputs, length, features)."""
        vectors = inputs.reshape(-1, inputs.shape[2]).astype(np.float32)
        lengths = np.full(len(inputs), self.length)
        blank = Sequences.from_lengths(np.zeros(len(vectors)), lengths, vectors)
        return self.runner.network.alphabet.encode(blank)

    def met(self, batch: Sequences, outputs: Outputs, reference: np.ndarray | None) -> np.ndarray:
        return judge(self.formula, batch, *outputs, reference=reference).holds

    def confirm(self, point: np.ndarray, reference: np.ndarray | None) -> np.ndarray | None:
        """If plain calls show that one input meets the goal, each network's last top label."""
        one, ends = self.encoded(point[None]), np.arange(self.length + 1)
        read = np.full_like(ends, self.length) if self.ends_only else ends
        asked, places = np.unique(read, return_inverse=True)
        outputs = self.runner.plain_outputs(one.prefixes(asked)).at(places)
        met = self.met(one, outputs, None if reference is None else reference[None])[0]
        return self.runner.network.tops(*outputs)[-1] if met else None
