import pytest

from tests.checking.conftest import ask  # noqa: F401
from tests.report import cases


@pytest.fixture(scope="session")
def checked(ask):  # noqa: F811
    return ask(cases.two_as(), cases.QUERIES)


@pytest.fixture(scope="session")
def verified(checked):
    return cases.as_verified(checked)


@pytest.fixture(scope="session")
def hostile(ask):  # noqa: F811
    return ask(*cases.hostile())


@pytest.fixture
def written(tmp_path):
    """The text of a report."""

    def write(results, ending):
        results.write(path := tmp_path / f"report{ending}")
        return path.read_text(encoding="utf-8")

    return write
