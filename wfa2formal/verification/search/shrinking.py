"""Shortening a witness by deleting runs of its tokens, after Zeller and Hildebrandt (2002)."""

from __future__ import annotations

from collections.abc import Callable, Iterator

import numpy as np

from wfa2formal.sequences import Sequences

SHORT_RUNS = 8  # every run of up to so many tokens is tried, since patterns repeat in such periods
TOKENS_PER_BATCH = 1 << 16


def shortenings(
    tokens: np.ndarray, works: Callable[[Sequences], np.ndarray], least: int
) -> Iterator[np.ndarray]:
    """Ever shorter inputs that `works` accepts, down to `least` tokens or until none is."""
    length = len(tokens) + 1
    while len(tokens) < length:
        length = len(tokens)
        halves = {length >> halvings for halvings in range(length.bit_length())}
        for size in sorted(halves | set(range(1, SHORT_RUNS + 1)), reverse=True):
            while (
                size <= len(tokens) - least
                and (shorter := _without(tokens, size, works)) is not None
            ):
                yield (tokens := shorter)


def _without(
    tokens: np.ndarray, size: int, works: Callable[[Sequences], np.ndarray]
) -> np.ndarray | None:
    """The input less some runs of that size: as many as work together, of those that work alone."""
    last, places = len(tokens) - size, np.arange(len(tokens))
    starts = np.union1d(np.arange(0, last, max(size // 4, 1)), last)[::-1, None]
    for part in np.array_split(starts, 1 + len(starts) * len(tokens) // TOKENS_PER_BATCH):
        deleted = (part <= places) & (places < part + size)
        deleted = deleted[works(_kept(tokens, deleted))]
        if len(deleted):
            together = np.logical_or.accumulate(deleted)
            return tokens[~together[np.flatnonzero(works(_kept(tokens, together))).max(initial=0)]]
    return None


def _kept(tokens: np.ndarray, deleted: np.ndarray) -> Sequences:
    return Sequences.from_lengths(tokens[np.nonzero(~deleted)[1]], (~deleted).sum(axis=1))
