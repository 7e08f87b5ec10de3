import pytest

from wfa2formal.api.results import Results
from wfa2formal.checking import answer
from wfa2formal.query import parse
from wfa2formal.storm import Storm


@pytest.fixture(scope="session")
def ask():
    """`check`, with one Storm process for all tests."""
    with Storm() as storm:
        yield lambda automaton, queries, **options: Results.of(
            answer(
                automaton,
                parse(queries, automaton.alphabet, automaton.labels, of=automaton),
                storm,
                **options,
            )
        )
