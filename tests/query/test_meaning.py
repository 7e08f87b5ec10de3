import itertools
import random
from collections import Counter

import numpy as np
import pytest

from tests import oracles
from wfa2formal.alphabet import Alphabet
from wfa2formal.errors import LimitError
from wfa2formal.query import Apply, Monitor, Steps, describe, judge, parse
from wfa2formal.sequences import Sequences

ALPHABET, LABELS = Alphabet(tuple("abcd")), ("x", "y", "z")


def read(text, alphabet=ALPHABET):
    return parse(f"q: {text}", alphabet, LABELS).queries[0]


def texts(sequences):
    return [tuple(ALPHABET.decode(sequence)) for sequence in sequences]


def test_monitors_agree_with_the_definitions():
    rng, numbers = random.Random(0), np.random.default_rng(0)
    sequences = Sequences.of(numbers.integers(4, size=rng.randrange(9)) for _ in range(60))
    scores = numbers.integers(6, size=(sequences.prefix_count, 3)) / 8
    top = scores.argmax(axis=1)
    runs = [
        [
            oracles.Step(token, LABELS[top[at]], dict(zip(LABELS, scores[at], strict=True)))
            for at, token in enumerate(text, first + 1)
        ]
        for text, first in zip(texts(sequences), sequences.empty_prefixes, strict=True)
    ]
    for _ in range(300):
        formula = oracles.random_formula(rng, LABELS, ALPHABET.tokens, depth=4)
        query = read(f"possible({oracles.formula_text(formula)})")
        found = judge(query.formula, sequences, scores, top)
        assert found.holds.tolist() == [oracles.holds(formula, run) for run in runs], query.text
        cut = [run[:step] for run, step in zip(runs, found.step, strict=True)]
        assert found.holds.tolist() == [oracles.holds(formula, run) for run in cut], query.text
        assert describe(query).endswith("?")
    waiting = Apply("eventually", (read("possible(x)").formula,))
    steps = judge(waiting, sequences, scores, top).step
    assert steps.tolist() == [oracles.steps_until(("label", "x"), run) for run in runs]


def test_judging_only_empty_inputs():
    formula = read("possible(always x)").formula
    found = judge(formula, Sequences.of([[], []]), np.ones((2, 3)), np.zeros(2, int))
    assert (found.holds.tolist(), found.step.tolist()) == ([True, True], [0, 0])


def monitor(text):
    steps = Steps(np.eye(3), np.arange(3), np.zeros(3, int))
    return Monitor.over([read(f"possible({text})").formula], steps)[0]


def test_overlapping_deadlines_do_not_multiply():
    assert len(monitor("always (x implies eventually y within 100)").successor) < 110


def test_a_monitor_that_must_remember_too_much_is_refused():
    with pytest.raises(LimitError, match="too much to remember"):
        monitor(f"eventually (x and {'next ' * 40}y)")


@pytest.mark.parametrize("finite", [True, False])
def test_patterns_agree_with_their_languages(finite):
    rng = random.Random(1)
    short = Sequences.of(ids for n in range(5) for ids in itertools.product(range(4), repeat=n))
    every = texts(short)
    for _ in range(60):
        if finite:
            expression, inputs = oracles.short_pattern(rng, ALPHABET.tokens)
        else:
            expression = oracles.random_pattern(rng, ALPHABET.tokens, 3, finite=False)
            inputs = sorted(oracles.language(expression, 4))
        pattern = read(f"possible(x) over {oracles.pattern_text(expression)}").inputs.pattern
        assert sorted(itertools.compress(every, pattern.matches(short))) == inputs
        if finite:
            assert set(texts(pattern.draw(20, np.random.default_rng(0)))) <= set(inputs)
            assert (pattern.count, pattern.longest) == (len(inputs), max(map(len, inputs)))


def test_each_distinct_input_is_drawn_equally_often():
    pattern = read('probability(x) over "a"? "a"? | ["a", "b", "c"] "d"').inputs.pattern
    counts = Counter(texts(pattern.draw(6000, np.random.default_rng(0))))
    assert len(counts) == pattern.count == 6
    assert all(900 < count < 1100 for count in counts.values())


def test_counts_do_not_overflow():
    pattern = read(
        "probability(x) over any{0,100}", Alphabet(tuple(map(str, range(5000))))
    ).inputs.pattern
    assert pattern.count == sum(5000**length for length in range(101))
    assert set(pattern.draw(5, np.random.default_rng(0)).lengths) == {100}


def test_an_empty_set_makes_an_empty_pattern_even_after_a_loop():
    pattern = read("probability(x) over any* []").inputs.pattern
    assert (pattern.empty, pattern.count) == (True, 0)
