from dataclasses import replace

import numpy as np
import pytest
from scipy.sparse import csr_array

from wfa2formal.alphabet import Alphabet
from wfa2formal.automata import Automaton, Provenance
from wfa2formal.automata.edges import Edge, edge_listing, edges, shown
from wfa2formal.errors import UsageError


@pytest.fixture
def machine():
    """Tokens share classes, and the rows are not in the order of their targets."""
    return Automaton(
        kind="moore",
        task="tagger",
        alphabet=Alphabet(("a", "b", "c")),
        labels=("even", "odd"),
        start=1,
        token_class=np.array([0, 1, 0]),
        row_of=np.array([[1, 0], [0, 0]]),
        rows=csr_array([[0.0, 1], [1, 0]]),
        row_source=np.zeros((2, 2), int),
        top=np.array([1, 0]),
        scores=np.eye(2)[::-1],
        final=np.eye(2)[::-1],
        provenance=Provenance("test"),
    )


def test_edges_group_tokens_and_carry_the_targets_label(machine):
    assert list(edges(machine)) == [
        Edge(0, 0, ("a", "c"), "odd"),
        Edge(0, 1, ("b",), "even"),
        Edge(1, 1, ("a", "b", "c"), "even"),
    ]


def test_a_listing_says_when_it_is_cut(machine):
    assert edge_listing(machine, most=2).splitlines() == [
        "start: q1",
        "q0 --a,c:odd--> q0",
        "q0 --b:even--> q1",
        "... (the first 2 edges)",
    ]
    assert "..." not in edge_listing(machine, most=3)


def test_a_long_label_counts_the_rest():
    assert Edge(0, 0, tuple("abcdefg"), "x").label == "a,b,c,d,e and 2 more:x"


@pytest.mark.parametrize(
    ("name", "text"),
    [("<unk>", "<unk>"), ("é", "é"), (",", '","'), (":", '":"'), ("\x1b[2J", '"\\u001b[2J"')],
)
def test_names_cannot_be_misread(name, text):
    assert shown(name) == text


def test_a_weighted_automaton_has_no_such_edges(machine):
    with pytest.raises(UsageError, match="Moore"):
        edge_listing(replace(machine, kind="wfa"))
