import random
import re
from fractions import Fraction

import pytest

from wfa2formal.alphabet import Alphabet
from wfa2formal.errors import FileError, LimitError, QueryError, UsageError, Wfa2FormalError
from wfa2formal.query import Dominant, describe, parse
from wfa2formal.query.syntax import grammar

ALPHABET = Alphabet(("oil", "up", "down", 'say "hi"', "<unk>"), unknown="<unk>", markers=("<s>",))
LABELS = ("a", "b", "health", "order", "next", "1", "santé")


def read(text):
    return parse(text, ALPHABET, LABELS)


def formula(text):
    return read(f"q: probability({text})").queries[0].formula


def test_the_grammar_has_no_conflicts():
    pytest.importorskip("interegular")
    assert grammar(strict=True).parse("q: possible(a)").children


@pytest.mark.parametrize(
    ("short", "explicit"),
    [
        ("always not a", "always (not a)"),
        ("eventually a and b", "(eventually a) and b"),
        ("not a until b", "(not a) until b"),
        ("eventually always a within 2", "eventually (always a within 2)"),
        ("eventually always a within 2 within 3", "eventually (always a within 2) within 3"),
        ("eventually next not a within 2", "eventually (next (not a)) within 2"),
        ("a until eventually b within 2", "a until (eventually b within 2)"),
        ("a until not b within 2", "a until (not b) within 2"),
        ("eventually a within 2 until b", "(eventually a within 2) until b"),
        ("a implies b implies health", "a implies (b implies health)"),
        ("a or order", 'dominant(a) or label("order")'),
        ("santé", r'dominant(label("sant\u00e9"))'),
        ('score("1")>=.5', 'score(label("1")) >= 1/2'),
        ('token("up")', 'token(["up", "oil",] - ("oil" + "down"))'),
    ],
)
def test_two_spellings_of_one_formula(short, explicit):
    assert formula(short) == formula(explicit)


def test_a_let_name_hides_a_label_but_not_from_label():
    first, second = read('let a = b\nx: possible(a)\ny: possible(label("a"))')
    assert (first.formula, second.formula) == (Dominant(1, "b"), Dominant(0, "a"))


def test_a_constant_that_may_have_meant_a_label_is_pointed_out(caplog):
    parse("q: probability(finally true)", ALPHABET, ("false", "true"))
    assert 'label("true")' in caplog.text


def test_a_query_keeps_its_text_and_an_exact_threshold():
    (query,) = read("# why\nno-alarm: probability(\n  finally a)\n  over any{2} <= 0.1  # ok\n")
    assert (query.name, query.place) == ("no-alarm", "line 2")
    assert query.text == "probability(\n  finally a)\n  over any{2} <= 0.1"
    assert query.bound.threshold == Fraction(1, 10)
    assert describe(query) == (
        'Over the 25 inputs that match any{2}, is the probability that "a" is on top '
        "at the last step at most 0.1?"
    )


def test_named_tokens_and_output_tests():
    queries = read('tokens t = any - ["up"]\nq: possible(a and token(t)) over near("oil", edits=1)')
    assert ALPHABET.decode(queries.named_tokens) == ["oil", "up"]
    assert queries.output_tests == (Dominant(0, "a"),)


def test_files_as_an_editor_on_windows_saves_them(tmp_path):
    (tmp_path / "words.txt").write_bytes('\ufeffup \r\n\r\nsay "hi"\r\n'.encode())
    (tmp_path / "q.wq").write_bytes('\ufeffq: possible(a)\r\n over file("words.txt")\r\n'.encode())
    assert ALPHABET.decode(read(tmp_path / "q.wq").named_tokens) == ["up", 'say "hi"']
    (tmp_path / "words.txt").write_text("up\ndwon\n")
    with pytest.raises(QueryError, match=r"'dwon' on line 2 of .*words.txt.*'down'"):
        read(tmp_path / "q.wq")
    (tmp_path / "words.txt").unlink()
    with pytest.raises(FileError, match=r"q.wq, line 2, column 12: There is no token file"):
        read(tmp_path / "q.wq")


@pytest.mark.parametrize(
    ("text", "message"),  # the caret belongs under the character after @
    [
        ("q: probability(eventually @helth)", "Did you mean 'health'"),
        ("q: probability(@eventualy a)", "Did you mean 'eventually'"),
        ("q: probability(a @untill b)", "Did you mean 'until'"),
        ("q: @probabilty(a)", "Did you mean 'probability'"),
        ("q: probability(a) over @obsrved", "Did you mean 'observed'"),
        ('q: possible(a) over @"oil dwn"', "Did you mean 'down'"),
        ('q: possible(a) over @"<s> oil"', "marker"),
        ("q: possible(a) over @oil", "in quotes"),
        ("@probability(a)", "starts with a name"),
        ("q: possible(a)\n@q: possible(b)", "already taken"),
        ("let @true = a", "keyword"),
        ('tokens @any = ["up"]', "keyword"),
        ("q: probability(a and b @or a)", "parentheses"),
        ("q: probability(next a @within 2)", "to attach to"),
        ("q: probability(eventually a within @0)", "at least 1"),
        ("q: probability(eventually @1)", 'label("1")'),
        ("q: probability(a @& b)", "Write `and`"),
        ("q: possible(a) over @\u201coil\u201d", "straight double quotes"),
        ('q: possible(a) over "@\\q"', "JSON's escapes"),
        ("q: probability(a@", "ends too early"),
        ("q: probability(a) <= @5", "from 0 to 1"),
        ("q: probability(a) <= @1/0", "divides by zero"),
        ("q: possible(a) @>= 0.5", "no comparison"),
        ("q: possible(a given @b)", "only with `probability`"),
        ("q: possible(a) over @observed", "needs a pattern"),
        ("q: probability(a) over @any+", "finite pattern"),
        ("q: possible(a) over any{3,@2}", "at least 3"),
        ('q: possible(a) over @near("oil")', "`edits`"),
        ("q: expected_steps(@next a)", "no temporal operator"),
    ],
)
def test_errors_point_at_the_mistake(text, message):
    before = text.partition("@")[0].split("\n")
    with pytest.raises(QueryError) as caught:
        read(text.replace("@", ""))
    first, _, caret = str(caught.value).split("\n")
    assert first.startswith(f"line {len(before)}, column {len(before[-1]) + 1}: ")
    assert message in first
    assert caret == " " * (4 + len(before[-1])) + "^"


def test_no_queries_and_a_file_name_as_text():
    with pytest.raises(QueryError, match="no query"):
        read("# nothing\n")
    with pytest.raises(UsageError, match="Path"):
        read("news.wq")


DOUBLING = "".join(f"let f{n + 1} = f{n} and next f{n}\n" for n in range(30))
TOO_LARGE = {
    "parentheses": f"q: possible({'(' * 2000}a{')' * 2000})",
    "prefixes": f"q: possible({'not ' * 2000}a)",
    "chain": f"q: possible({'a until ' * 2000}a)",
    "names": f"let f0 = a\n{DOUBLING}q: possible(f30)",
    "pattern": f"q: possible(a) over {'(' * 2000}any{')' * 2000}",
    "set": f"q: possible(token({'(' * 2000}any{')' * 2000}))",
    "within": "q: possible(eventually a within 1000000000)",
    "repeat": "q: possible(a) over any{1000000000}",
    "nested repeats": "q: possible(a) over ((any{1000}){1000}){1000}",
    "edits": 'q: possible(a) over near("oil", edits=100)',
    "subsets": 'q: possible(a) over any* "oil" any{40}',
}


@pytest.mark.parametrize("case", TOO_LARGE)
def test_limits(case):
    with pytest.raises(LimitError, match="limit"):
        read(TOO_LARGE[case])


def test_damaged_queries_give_only_our_errors():
    whole = (
        'tokens t = ["up", "oil"] + any - "down"\nlet s = score(a) >= 0.8\n'
        "p: probability(a until not s within 3 given finally token(t)) over t{1,2} <= 1/2\n"
        'c: certain(always dominant(label("1"), margin=0.5)) over (near("oil up", edits=1, '
        'using=t) | "down"?)* e: expected_steps(true) over generated'
    )
    pieces = re.findall(r"\w+|.|\n", whole)
    noise = [*pieces, "\x00", "\ud800", "é", "²", "1e999999", "9" * 5000, 'file("\\u0000")', "[]"]
    rng, refused = random.Random(0), 0
    assert len(read(whole)) == 3
    for _ in range(1000):
        damaged = list(pieces)
        for _ in range(rng.randint(1, 2)):
            at = rng.randrange(len(damaged))
            damaged[at : at + rng.choice([0, 1, 1, 3])] = rng.choices(noise, k=rng.randrange(2))
        try:
            read("".join(damaged))
        except Wfa2FormalError:
            refused += 1
    assert 500 < refused < 1000
