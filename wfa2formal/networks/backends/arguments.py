"""What a network's further arguments are for, judged by their names."""

import re
from typing import Literal

import numpy as np

Role = Literal["mask", "padding mask", "lengths", "state"]

_ROLES: dict[Role, str] = {
    "padding mask": r"pad.*mask",
    "mask": r"mask",
    "lengths": r"(?<!max)(?<!max_)len(gth)?s?(_|$)|^ls?$|^sizes$",
    "state": r"^(prev_?|init_?)?(h|c|hx|cx|hc|cell)(_?(0|t|n|prev|in))?$|hid|state|mem|carry",
}


def role_of(name: str) -> Role | None:
    return next(
        (role for role, pattern in _ROLES.items() if re.search(pattern, name.lower())), None
    )


def extent(role: Role, count: int, steps: int, padding: int = 0) -> np.ndarray:
    """The lengths or the mask of a batch whose last `padding` steps are padding."""
    if role == "lengths":
        return np.full(count, steps - padding)
    return np.tile((np.arange(steps) < steps - padding) == (role == "mask"), (count, 1))


def one_hot(ids: np.ndarray, size: int) -> np.ndarray:
    vectors = np.zeros((*ids.shape, size), np.float32)
    np.put_along_axis(vectors, ids[..., None], 1, axis=-1)
    return vectors
