from contextlib import nullcontext

import pytest

from wfa2formal.storm import Storm
from wfa2formal.verification import surrogate


@pytest.fixture(scope="session")
def storm():
    with Storm() as running:
        yield running


@pytest.fixture(autouse=True)
def one_storm(storm, monkeypatch):
    """Starting Storm takes longer than most of these tests."""
    monkeypatch.setattr(surrogate, "Storm", lambda: nullcontext(storm))
