import json
import pickle
import random
from dataclasses import fields, is_dataclass, replace
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
from scipy.sparse import issparse

import wfa2formal as w2f
from tests.oracles import random_automaton
from wfa2formal.alphabet import Alphabet, Tokenizer
from wfa2formal.automata import Fidelity, Fingerprint, Observed, Provenance, ScoreRanges, storage
from wfa2formal.errors import FileError, LimitError
from wfa2formal.files import replacing
from wfa2formal.sequences import Sequences

FIDELITY = Fidelity(9, 9, 0.9, 0.8, 1, 0.95, 0.9, 1, "x", 0.5, 0.7, [[0, 1, 9]], {"asked": 1.0})


def plain(value):
    if is_dataclass(value):
        return {field.name: plain(getattr(value, field.name)) for field in fields(value)}
    if isinstance(value, Fingerprint | ScoreRanges):
        return list(map(plain, value))
    value = value.toarray() if issparse(value) else value
    return value.tolist() if isinstance(value, np.ndarray) else value


@pytest.fixture
def automaton():
    """One that uses every field."""
    base = random_automaton(random.Random(0))
    observed = Observed(
        *np.array([[0, 1], [2, 0], [1, 2], [3, 1]]),
        *np.array([[1, 2, 1], [base.start, 1, 1], [0, 2, 1]]),
    )
    return replace(
        base,
        observed=observed,
        ranges=ScoreRanges(*np.sort(np.arange(32, dtype=np.float32).reshape(2, 4, 4) / 32, axis=0)),
        fingerprint=Fingerprint(Sequences.of([[2, 1]]), np.float32([[0.5, 0.25, 0.25]])),
        alphabet=Alphabet(
            ("é", "<unk>", '"\n'),
            "<unk>",
            ("<s>",),
            Tokenizer("characters"),
            np.eye(3),
            (1,),
            np.arange(1.0, 4),
            True,
        ),
        examples=Sequences.of([[], [0], [1, 2], [2]]),
        state_names=("00", "01", "10", "11"),
        stop_label="z",
        answers_empty=False,
        provenance=Provenance("auto", "1", 3, {"k": 2}, notes=["note"], fidelity={"a": FIDELITY}),
    )


@pytest.fixture
def file(automaton, tmp_path):
    automaton.save(tmp_path / "saved.wfa")
    return tmp_path / "saved.wfa"


def forge(file, change):
    """Rewrite a file as a stranger might, with a checksum that fits."""
    arrays = {name: array.copy() for name, array in safetensors.numpy.load_file(file).items()}
    del arrays["checksum"]
    description = json.loads(arrays["description"].tobytes())
    change(arrays, description)
    arrays["description"] = np.frombuffer(json.dumps(description).encode(), np.uint8)
    arrays["checksum"] = np.array([storage._checksum(arrays)], np.uint32)
    safetensors.numpy.save_file(arrays, file)


def test_a_saved_automaton_opens_whole(automaton, file):
    assert plain(w2f.load(file)) == plain(automaton)


def test_a_file_of_format_version_1_opens_whole():
    automaton = w2f.load(Path(__file__).with_name("version-1.wfa"))
    wanted = json.loads(Path(__file__).with_name("version-1.json").read_text())
    wanted["alphabet"] |= {"scale": None, "normalise": None, "numbered_by": None}
    wanted["alphabet"]["feature_names"] = []
    wanted["observed"] |= {"state": None, "top": None, "keeps_lengths": False}
    wanted |= {"ranges": [[[0] * 4] * 4, [[1] * 4] * 4], "fingerprint": None}
    assert json.loads(json.dumps(plain(automaton), default=plain)) == wanted


def test_a_migrated_file_still_knows_what_it_lacks_when_saved_again(tmp_path):
    automaton = w2f.load(Path(__file__).with_name("version-1.wfa"))
    automaton.save(tmp_path / "again.wfa")
    assert plain(w2f.load(tmp_path / "again.wfa")) == plain(automaton)


def test_a_hand_made_automaton_of_version_1_keeps_its_exact_scores(tmp_path):
    w2f.from_arrays([[0]], [[0.25, 0.75]], tokens="a", labels="xy").save(tmp_path / "old.wfa")
    forge(tmp_path / "old.wfa", lambda arrays, _: arrays["format_version"].fill(1))
    assert (
        w2f.check(w2f.load(tmp_path / "old.wfa"), "q: certain(always score(y) < 0.8)").status == 0
    )


def test_a_file_of_format_version_2_opens_whole(automaton):
    assert plain(w2f.load(Path(__file__).with_name("version-2.wfa"))) == plain(automaton)


def test_no_damaged_byte_or_truncation_goes_unnoticed(automaton, file):
    content, rng = file.read_bytes(), random.Random(0)
    for place in rng.sample(range(len(content)), 300):
        flipped = content[:place] + bytes([content[place] ^ 1]) + content[place + 1 :]
        for damaged in flipped, content[:place]:
            file.write_bytes(damaged)
            with pytest.raises(FileError, match=r"damaged|format version"):
                w2f.load(file)


def test_a_pickle_is_never_run(tmp_path):
    class Trap:
        def __reduce__(self):
            return Path.touch, (tmp_path / "ran",)

    (tmp_path / "trap.wfa").write_bytes(pickle.dumps(Trap()))
    with pytest.raises(FileError, match=r"not a \.wfa file"):
        w2f.load(tmp_path / "trap.wfa")
    assert not (tmp_path / "ran").exists()


def test_a_newer_format_asks_for_an_upgrade(file):
    forge(file, lambda arrays, _: arrays["format_version"].fill(3))
    with pytest.raises(FileError, match=r"format version 3.*Upgrade"):
        w2f.load(file)


@pytest.mark.parametrize(
    "change",
    [
        lambda arrays, _: arrays["rows.targets"].fill(200),
        lambda arrays, _: arrays["rows.weights"].fill(0.3),
        lambda arrays, _: arrays["row_of"].fill(200),
        lambda arrays, _: arrays.pop("scores"),
        lambda arrays, _: arrays["observed.state"].fill(200),
        lambda arrays, _: arrays["ranges.low"].fill(2),
        lambda arrays, _: arrays["fingerprint.tokens"].fill(200),
        lambda _, description: description.update(start=10**12),
        lambda _, description: description.update(unknown="absent"),
        lambda _, description: description["provenance"]["fidelity"]["a"].update(ndcg="high"),
    ],
)
def test_a_forged_file_is_refused(file, change):
    forge(file, change)
    with pytest.raises(FileError, match="damaged"):
        w2f.load(file)


def test_a_file_that_would_fill_the_memory_is_refused(file, monkeypatch):
    monkeypatch.setattr(storage, "MAX_BYTES", file.stat().st_size + 1)
    with pytest.raises(LimitError, match="limit"):
        w2f.load(file)


def test_an_interrupted_write_leaves_the_old_file_and_nothing_else(file):
    content = file.read_bytes()
    with pytest.raises(KeyboardInterrupt), replacing(file) as stream:
        stream.write(b"half")
        raise KeyboardInterrupt
    assert list(file.parent.iterdir()) == [file]
    assert file.read_bytes() == content
