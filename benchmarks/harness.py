"""What the benchmarks share: CPU timing and Markdown tables."""

import time
from collections.abc import Callable
from typing import TypeVar

Value = TypeVar("Value")


def timed(work: Callable[[], Value]) -> tuple[Value, float]:
    """The result, and the CPU seconds that this process spent on it."""
    started = time.process_time()
    return work(), time.process_time() - started


def print_row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def print_header(*titles: str) -> None:
    print_row(*titles)
    print_row(*["---"] * len(titles))
