import signal
import tempfile
import threading

import pytest

from tests.oracles import build_automaton
from wfa2formal.markov import Property, input_layout, input_model
from wfa2formal.storm import NoAnswer, Storm, client

RARE = 1e-14
QUICK, ENDLESS = Property("top_1", "max", within=1), Property("top_1", "max")


@pytest.fixture(scope="module")
def model():
    """Iteration needs some 1e14 rounds to leave the loop between states 0 and 1."""
    table = [[{1: 1 - 2 * RARE, 2: RARE, 3: RARE}], [0], [2], [3]]
    return input_model(input_layout(build_automaton(table, [0, 0, 1, 0], tokens="a"), "any"))


def test_a_timeout_gives_no_number_and_spoils_no_later_one(model, capfd):
    with Storm() as storm:
        assert storm.solve(model, QUICK).value == pytest.approx(RARE, rel=1e-9, abs=0)
        with pytest.raises(NoAnswer, match="time allowed"):
            storm.solve(model, ENDLESS, timeout=0.1)
        assert storm.solve(model, QUICK).value == pytest.approx(RARE, rel=1e-9, abs=0)
    assert capfd.readouterr() == ("", "")


def test_an_interrupt_ends_the_process(model):
    timer = threading.Timer(0.1, signal.pthread_kill, [threading.get_ident(), signal.SIGINT])
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt), Storm() as storm:
            storm.solve(model, QUICK)
            process = storm._process
            timer.start()
            storm.solve(model, ENDLESS)
    finally:
        signal.signal(signal.SIGINT, previous)
    assert process.returncode == -signal.SIGKILL


def test_the_model_file_never_has_a_name_so_no_kill_leaves_it(model, tmp_path, monkeypatch):
    listings, write = [], client.write_umb
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    monkeypatch.setattr(
        client, "write_umb", lambda *given: listings.append([*tmp_path.iterdir()]) or write(*given)
    )
    with Storm() as storm:
        assert storm.solve(model, QUICK).value > 0
    assert listings == [[]]


def test_failures_are_reported(model):
    with Storm() as storm:
        with pytest.raises(NoAnswer, match=r"Storm failed.*missing"):
            storm.solve(model, Property("missing", "max"))
        storm.solve(model, QUICK)
        storm._process.kill()
        with pytest.raises(NoAnswer, match="Storm stopped"):
            storm.solve(model, QUICK)
