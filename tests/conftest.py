from dataclasses import dataclass
from pathlib import Path

import pytest
from hypothesis import settings

from wfa2formal.cli import main

ZOO = Path(__file__).parents[2] / "shared" / "zoo"

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def zoo():
    if not ZOO.is_dir():
        pytest.skip("the zoo of trained networks is not beside this checkout")
    return ZOO


@pytest.fixture
def one_thread():
    """On a tiny module, torch's threads only wait for each other."""
    import torch

    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(threads)


@dataclass
class Outcome:
    status: int
    out: str
    err: str


@pytest.fixture
def cli(capfd):
    """Run the command line in this process."""

    def run(*arguments):
        capfd.readouterr()
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        return Outcome(stop.value.code or 0, *capfd.readouterr())

    return run
