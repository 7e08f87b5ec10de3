from pathlib import Path
from unicodedata import normalize

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from wfa2formal.alphabet import Alphabet, Text, Tokenizer, rows
from wfa2formal.errors import LimitError, SampleError
from wfa2formal.sequences import Sequences

# The network's vocabulary is <pad> <unk> a <s> b.
MARKED = Alphabet(("<unk>", "a", "b"), "<unk>", ("<s>", "<pad>"), marker_ids=(0, 3))


def encoded(alphabet, sample, **options):
    return [alphabet.decode(ids) for ids in alphabet.encode(sample, **options)]


@given(st.lists(st.lists(st.sampled_from(["a", "b", "c", "<s>", "<pad>"]), max_size=4)))
def test_markers_are_left_out_and_strangers_become_unknown(sample):
    sample = sample * 100
    expected = [[t.replace("c", "<unk>") for t in row if "<" not in t] for row in sample]
    assert encoded(MARKED, sample, few=10**6) == expected


def test_rows_come_in_many_forms():
    sample = ["a  b", Text("a b"), ("a", "b"), np.array(["a", "b"]), [3, 2, 4], np.array([2, 4, 0])]
    assert encoded(MARKED, iter(sample)) == [["a", "b"]] * 6


def test_numbers_name_tokens_where_tokens_are_numerals():
    digits = Alphabet(("1", "0"))
    assert encoded(digits, [[0, 1]]) == [["0", "1"]]
    assert encoded(Alphabet(("0", "1")), np.array([[1, 0]])) == [["1", "0"]]
    with pytest.raises(SampleError, match="could be tokens or ids"):
        digits.encode(np.array([[0, 1]]))


@pytest.mark.parametrize("stored", ["NFC", "NFD"])
@pytest.mark.parametrize("typed", ["NFC", "NFD"])
def test_unicode_normal_forms_are_one_token(stored, typed):
    word = normalize(stored, "né")
    assert Alphabet(("a", word)).find(normalize(typed, word)) == 1
    assert encoded(Alphabet(("a", word)), [normalize(typed, word)]) == [[word]]
    letters = Alphabet((" ", *word), tokenizer=Tokenizer("characters"))
    assert encoded(letters, [Text(normalize(typed, "né n"))]) == [[*word, " ", "n"]]


def test_find_never_falls_back_on_unknown():
    assert MARKED.find("c") is None and MARKED.find("<s>") is None


def test_a_python_tokenizer_splits_text_only():
    alphabet = Alphabet(("a", "b"), tokenizer=Tokenizer("python", "f", lambda t: t.split("-")))
    assert encoded(alphabet, ["a-b", ["b"]]) == [["a", "b"], ["b"]]
    saved = Alphabet(("a", "b"), tokenizer=Tokenizer("python", "f"))
    assert encoded(saved, [["b"]]) == [["b"]]
    with pytest.raises(SampleError, match=r"Python function 'f'.*card"):
        saved.split("a-b")


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("ab ba", "characters"),
        ("7 8", "ids"),
        ("x,y", "table"),
        ("q", "belongs"),
    ],
)
def test_a_mostly_unknown_sample_is_refused_with_a_likely_cause(row, cause):
    with pytest.raises(SampleError, match=f"% of the tokens.*such as '{row.split()[0]}'.*{cause}"):
        MARKED.encode([row] * 60)
    assert "<unk>" in encoded(MARKED, [row])[0]


@pytest.mark.parametrize(
    ("sample", "message"),
    [
        ("train.txt", "read_sequences"),
        (Path("train.txt"), "read_sequences"),
        ({"text": ["a"]}, "not a dict"),
        (None, "not a NoneType"),
        ([["a"], ["a", "bb"]], "Sequence 2: the token 'bb' is not in the vocabulary.* 'b'"),
        ([(["a"], 1)], "Sequence 1: expected text or a list of tokens"),
        ([np.zeros((3, 2))], "needs `features`"),
        ([[0, 2]], "2 is not an id"),
        ([[0.5]], "0.5 is not an id"),
        (Sequences.of([[2]]), "outside 0 to 1"),
    ],
)
def test_what_is_no_sample_is_refused(sample, message):
    with pytest.raises(SampleError, match=message):
        Alphabet(("a", "b")).encode(sample)


def test_vectors_go_to_their_nearest_entry():
    random = np.random.default_rng(0)
    codebook, sample = random.normal(1000, size=(5, 3)), random.normal(1000, size=(300, 7, 3))
    alphabet = Alphabet(tuple("abcde"), codebook=codebook)
    sequences = alphabet.encode(sample)
    distances = np.linalg.norm(sequences.vectors[:, None] - codebook, axis=2)
    np.testing.assert_array_equal(sequences.tokens, distances.argmin(axis=1))
    np.testing.assert_allclose(sequences.vectors, sample.reshape(-1, 3), rtol=1e-6)
    assert encoded(alphabet, ["a e"]) == [["a", "e"]]
    for faulty, message in (np.zeros((1, 3, 7)), r"\(steps, 3\)"), (sample * np.nan, "NaN"):
        with pytest.raises(SampleError, match=message):
            alphabet.encode(faulty)


def test_an_endless_sample_is_refused(monkeypatch):
    monkeypatch.setattr(rows, "MAX_SAMPLE_VALUES", 1000)
    with pytest.raises(LimitError, match="1,000"):
        MARKED.encode(iter(lambda: ["a"], None))


def test_a_vocabulary_with_counts_is_named_as_the_cause():
    with pytest.raises(SampleError, match="must hold a token alone"):
        Alphabet(("the 310", "cat 12")).encode(["the cat"])
