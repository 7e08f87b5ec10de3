from dataclasses import replace

import pytest

from tests.alphabet.test_encoding import encoded
from wfa2formal.alphabet import Alphabet
from wfa2formal.errors import SampleError

WORDS = Alphabet(("<unk>", "don't", "win", "u.s.", "?", "NATO"), "<unk>", ("<S>",))


@pytest.mark.parametrize(
    ("typed", "cause", "clean"),
    [
        ("Win", "letter case", "win"),
        ("nato", "letter case", "NATO"),
        ("win,", "attached punctuation", "win"),
        ("(u.s.)?", "attached punctuation", "u.s. ?"),
        ("don\u2019t", "curly quotes", "don't"),
        ("\u201cWIN\u201d", "letter case or attached punctuation or curly quotes", "win"),
    ],
)
def test_spelling_is_refused_until_the_card_settles_it(typed, cause, clean):
    for sample in [f"{typed} win win"], [f"{typed} win win"] * 99 + ["win win"] * 900:
        with pytest.raises(SampleError, match=f"only through {cause}, such as .*`normalise"):
            WORDS.encode(sample)
    assert encoded(replace(WORDS, normalise=True), [f"<S> {typed}"]) == [clean.split()]
    assert encoded(replace(WORDS, normalise=False), [typed]) == [["<unk>"]]
    strict = replace(WORDS, unknown=None)
    assert encoded(replace(strict, normalise=True), [typed]) == [clean.split()]
    with pytest.raises(SampleError, match="`normalise = true`"):
        strict.encode([typed])


def test_rare_spellings_and_truly_unknown_words_pass():
    assert encoded(WORDS, ["Win Lose"] + ["win"] * 999)[0] == ["<unk>", "<unk>"]
    assert encoded(WORDS, ["Lose, -- win"]) == [["<unk>", "<unk>", "win"]]
    assert encoded(replace(WORDS, normalise=True), ["Lose? --"]) == [["<unk>", "?", "<unk>"]]
