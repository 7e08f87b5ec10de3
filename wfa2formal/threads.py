"""Sharing the cores between numpy and the network."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

from threadpoolctl import ThreadpoolController


@cache
def _controller() -> Any:
    return ThreadpoolController()


@contextmanager
def cores_for_the_network() -> Iterator[None]:
    """Keep numpy's small matrix products on one thread. Also a decorator.

    Idle BLAS threads spin, and so take the cores from the network's own threads. One thread also
    adds in a fixed order, so that a seed gives the same result on any number of cores.
    """
    with _controller().limit(limits=1, user_api="blas"):
        yield


@contextmanager
def one_core() -> Iterator[None]:
    """For thousands of small calls, in which threads only wait for each other on a busy machine."""
    torch = sys.modules.get("torch")  # a network that uses it has loaded it
    if torch is None:
        yield
        return
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)
