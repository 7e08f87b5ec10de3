from collections import Counter, defaultdict
from itertools import product

import numpy as np
import pytest

import wfa2formal as w2f
from wfa2formal.automata import RowSource
from wfa2formal.automata.edges import edge_listing
from wfa2formal.automata.running import walk
from wfa2formal.errors import LimitError, UsageError
from wfa2formal.extraction import wermter as module
from wfa2formal.extraction.wermter import Grid
from wfa2formal.networks import Network


class Stepper:
    def __init__(self, start, step, output):
        self.start, self.step, self.output = np.array(start, float), step, output

    def initial_state(self, count):
        return np.tile(self.start, (count, 1))


def tagger(start, step, output, labels=("no", "yes")):
    return Network.from_stepper(
        Stepper(start, step, output),
        vocabulary=["a", "b"],
        labels=labels,
        task="tagger",
        outputs="logits",
    )


def corners(network, sample, **options):
    return w2f.extract(network, sample, method="corners", **options)


@pytest.fixture
def shift_register():
    """Two sigmoid units hold the last two tokens; the label says whether the older was b."""
    return tagger(
        [0.5, 0.5],
        lambda states, tokens: np.column_stack([states[:, 1], 0.1 + 0.8 * tokens]),
        lambda states: states[:, :1] - 0.6,
    )


@pytest.fixture
def tanh():
    rng = np.random.default_rng(2)
    inputs, loop, head = (rng.normal(size=shape) for shape in [(2, 5), (5, 5), (5, 3)])
    return tagger(
        [0] * 5,
        lambda states, tokens: np.tanh(inputs[tokens] + states @ loop),
        lambda states: states @ head,
        labels=("x", "y", "z"),
    )


def long_sample(count=9):
    return np.random.default_rng(0).choice(["a", "b"], (count, 60)).tolist()


@pytest.mark.parametrize(
    ("values", "resolution", "name"),
    [
        ([0.9, 0.2, 0.5, 0.51], 2, "1001"),
        ([0.9, -0.2, 1e-12, -7, 7], 2, "10101"),
        ([0.2, 0.3, 0.7, 0.8], 3, "0112"),
        ([-0.9, -0.5, 0.1, 0.7], 4, "0123"),
        ([0.1, 0.9], 1, "00"),
        ([0, 0.3, 1], 11, "0.3.10"),
    ],
)
def test_snapping_by_hand(values, resolution, name):
    hidden = np.array([values], np.float32)
    grid = Grid.around(hidden, resolution)
    assert grid.name(grid.snap(hidden)[0]) == name


def test_unbounded_units_are_halved_at_their_own_highest():
    hidden = np.array([[0, 1], [8, 2], [3, 0.5]])
    assert Grid.around(hidden, 2).snap(hidden).tolist() == [[0, 0], [1, 1], [0, 0]]


def test_unseen_rows_and_corners_are_asked_of_the_network(shift_register):
    machine = corners(shift_register, ["a a"])
    assert edge_listing(machine).splitlines() == [
        "start: centre",
        "centre --a:no--> 00",
        "centre --b:no--> 01",
        "00 --a:no--> 00",
        "00 --b:no--> 01",
        "01 --a:yes--> 10",
        "01 --b:yes--> 11",
        "10 --a:no--> 00",
        "10 --b:no--> 01",
        "11 --a:yes--> 10",
        "11 --b:yes--> 11",
    ]
    assert np.argwhere(machine.row_source != RowSource.ASKED).tolist() == [[0, 0], [1, 0]]
    everything = list(product("ab", repeat=6))
    assert w2f.score(machine, shift_register, everything).consistency_rate == 1


def test_rows_and_conflicts_match_a_plain_count(tanh):
    sample, votes = long_sample(), defaultdict(Counter)
    for row in tanh.alphabet.encode(sample):
        state, source = tanh.start(), "centre"
        for token in row:
            state = tanh.advance(state, [token])
            bits = "".join("1" if value > 0 else "0" for value in tanh.hidden(state)[0])
            target = bits, tanh.read(state).top[0]
            votes[source, token][target] += 1
            source = target

    machine = corners(tanh, sample)
    names = (name.split("/")[0] for name in machine.state_names)
    pairs = ["centre", *list(zip(names, machine.top, strict=True))[1:]]
    assert len(set(machine.state_names)) == machine.states
    assert any("/" in name for name in machine.state_names)
    for state, token in np.ndindex(machine.row_of.shape):
        counts = votes.get((pairs[state], token))
        assert (machine.row_source[state, token] == RowSource.OBSERVED) == bool(counts)
        assert not counts or counts[pairs[machine.row_of[state, token]]] == max(counts.values())
    conflicts = sum(len(counts) > 1 for counts in votes.values())
    outvoted = sum(counts.total() - max(counts.values()) for counts in votes.values())
    assert conflicts
    assert f"{conflicts} of {len(votes)} observed rows" in machine.provenance.notes[0]
    assert f"outvoted {outvoted} of 540 steps" in machine.provenance.notes[0]


def test_resolution_makes_the_machine_finer(tanh):
    sizes = [corners(tanh, long_sample(), resolution=points).states for points in (1, 2, 3)]
    assert sizes[0] <= 4 < sizes[1] < sizes[2]


@pytest.mark.parametrize("states", [1, 2, 4, 7])
def test_states_is_a_cap(tanh, states):
    sample = [*long_sample(30), []]
    machine = corners(tanh, sample, states=states)
    assert machine.states <= states
    assert f"limit of {states} states" in machine.provenance.stopped
    assert machine.observed.ends.sum() == len(sample)
    reached = walk(machine.row_of, machine.start, machine.examples)
    assert reached[machine.examples.whole_prefixes].tolist() == list(range(machine.states))


def test_a_rare_label_gets_a_state_before_a_common_corner():
    clock = tagger(
        [0, 0],
        lambda states, tokens: np.column_stack([1 - states[:, 0], tokens]),
        lambda states: states[:, 1:] - 0.6,
    )
    assert corners(clock, ["a a a a b"], states=3).predict_steps(["a b"]) == [["no", "yes"]]


def test_the_same_seed_gives_the_same_bytes(tanh, tmp_path):
    for name in "one", "again":
        corners(tanh, long_sample(30), states=6).save(tmp_path / name)
    assert (tmp_path / "one").read_bytes() == (tmp_path / "again").read_bytes()


def test_a_black_box_is_refused_with_a_remedy():
    network = Network.from_function(lambda _: [2, 3], vocabulary=["a"], labels=["no", "yes"])
    with pytest.raises(UsageError, match="--kind moore"):
        corners(network, ["a a"])


def test_limits(tanh, monkeypatch):
    with pytest.raises(LimitError, match="resolution"):
        corners(tanh, ["a"], resolution=257)
    monkeypatch.setattr(module, "MAX_TABLE_ENTRIES", 12)
    with pytest.raises(LimitError, match="--states 4"):
        corners(tanh, long_sample(), states=100)


def test_the_chunker_is_followed_closely(zoo):
    network = Network.from_card(zoo / "chunker/network.toml")
    machine = corners(network, w2f.read_sequences(zoo / "chunker/train.txt"))
    fidelity = w2f.score(machine, network, w2f.read_sequences(zoo / "chunker/test.txt"))
    assert machine.kind == "moore"
    assert fidelity.consistency_rate >= 0.99
