"""A Markov chain or MDP in plain arrays, and the properties that are asked of it."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np
from scipy.sparse import csr_array

from wfa2formal.errors import AutomatonError

NONE = -1
END = -2
ROW_TOLERANCE = 1e-12  # PRISM refuses a row that is off by 1e-11


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """A model without deadlocks. In a chain each state has one choice.

    One transition reads one token or ends the input. States that no longer stand for a position
    in an input come last, and loop or restart.
    """

    kind: Literal["dtmc", "mdp"]
    transitions: csr_array  # (choices, states) float64, sorted, no zeros or duplicates
    choice_offsets: np.ndarray  # (states + 1,) where each state's choices start
    labels: dict[str, np.ndarray]  # each (states,) bool; the names are safe in every tool
    rewards: dict[str, np.ndarray]  # each (choices,)
    automaton_state: np.ndarray  # (states,) or NONE
    choice_token: np.ndarray  # (choices,) the commonest token that makes it, END or NONE
    initial: int = 0

    def __post_init__(self) -> None:
        matrix, counts = self.transitions, np.diff(self.choice_offsets)
        if matrix.shape != (self.choice_offsets[-1], len(counts)) or matrix.dtype != np.float64:
            raise AutomatonError("A model needs a float64 row per choice and a column per state.")
        lacking = counts != 1 if self.kind == "dtmc" else counts < 1
        if lacking.any():
            state = lacking.argmax()
            raise AutomatonError(f"State {state} of a {self.kind} has {counts[state]} choices.")
        sums = matrix @ np.ones(self.states)
        wrong = ~(np.abs(sums - 1) <= ROW_TOLERANCE)
        wrong[np.searchsorted(matrix.indptr, np.flatnonzero(matrix.data <= 0), "right") - 1] = True
        if wrong.any():
            choice = wrong.argmax()
            raise AutomatonError(
                f"A choice of state {self.choice_state[choice]} has probabilities that sum to "
                f"{sums[choice]:.15g}. Each needs positive probabilities that sum to 1."
            )
        for name, reward in self.rewards.items():
            if reward.shape != (self.choices,) or not (reward >= 0).all():
                raise AutomatonError(f"The reward {name!r} needs a number >= 0 for each choice.")

    def __repr__(self) -> str:
        return f"<Model: {self.kind}, {self.states} states, {self.transitions.nnz} transitions>"

    @property
    def states(self) -> int:
        return self.transitions.shape[1]

    @property
    def choices(self) -> int:
        return self.transitions.shape[0]

    @cached_property
    def choice_state(self) -> np.ndarray:
        """The state that each choice belongs to."""
        return np.repeat(np.arange(self.states), np.diff(self.choice_offsets))


@dataclass(frozen=True)
class Property:
    """A number about reaching a label. `str` gives text that Storm and PRISM read alike.

    >>> print(Property("goal", optimum="max", within=5), Property("bad", never=True))
    Pmax=? [F<=5 "goal"] P=? [G !"bad"]
    """

    target: str
    optimum: Literal["", "max", "min"] = ""  # empty on a chain
    within: int | None = None
    never: bool = False  # the probability of not reaching the target
    reward: str | None = None  # the expected reward until the target, and not a probability
    avoiding: str | None = None  # paths through this label do not count
    together: str | None = None  # a label that the target state must have too

    def __str__(self) -> str:
        kind = "P" if self.reward is None else f'R{{"{self.reward}"}}'
        steps = "" if self.within is None else f"<={self.within}"
        reach = "F" if self.avoiding is None else f'!"{self.avoiding}" U'
        goal = f'"{self.target}"'
        if self.together is not None:
            goal = f'("{self.together}" & {goal})'
        path = f"{reach}{steps} {goal}"
        if self.never:
            path = f"!({path})" if steps else f"G !{goal}"
        return f"{kind}{self.optimum}=? [{path}]"

    @property
    def reaching(self) -> Property:
        """This property or, if it is about never reaching the target, 1 minus it."""
        return replace(self, never=False, optimum="max" if self.optimum else "")
