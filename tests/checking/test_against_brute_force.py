import random
from fractions import Fraction
from tempfile import NamedTemporaryFile

import pytest
import stormpy

from tests import oracles
from tests.oracles import formula_text, holds, pattern_text
from wfa2formal.markov import compile_queries, write_umb

SEEDS = range(25)


def draw(seed):
    rng = random.Random(seed)
    automaton = oracles.random_automaton(rng, kind=rng.choice(["wfa", "wfa", "moore"]))
    names = automaton.labels, automaton.alphabet.tokens
    formulas = [oracles.random_formula(rng, *names, depth) for depth in (1, 1, 2, 3, 3)]
    return rng, automaton, formulas, *oracles.short_pattern(rng, names[1])


def value_in_storm(problem):
    """As someone would get it from an exported model."""
    with NamedTemporaryFile(suffix=".umb") as file:
        write_umb(problem.model, file)
        file.flush()
        model = stormpy.build_model_from_umb(file.name)
    result = stormpy.model_checking(model, stormpy.parse_property(str(problem.property)))
    return result.get_value(model.initial_states[0])


def assert_answers(automaton, expected, ask, rng):
    """Each value, from `check` and from the one property; and a verdict right at the threshold."""
    asked = [(text, value, rng.choice(list(oracles.RELATIONS))) for text, value in expected.items()]
    text = "\n".join(
        f"plain{n}: {text}\nedge{n}: {text} {relation} {value or 0}"
        for n, (text, value, relation) in enumerate(asked)
    )
    results = ask(automaton, text)
    queries = [result.query for result in results]
    portable = {
        problem.query.name: value_in_storm(problem)
        for problem in compile_queries(automaton, queries[::2])
    }
    for n, (text, value, relation) in enumerate(asked):
        plain, edge = results[f"plain{n}"], results[f"edge{n}"]
        if value is None:
            assert (plain.value, plain.verdict, edge.verdict) == (None, None, "unknown"), text
            continue
        assert plain.value == pytest.approx(float(value), abs=1e-8), text
        assert plain.bounds[0] <= value <= plain.bounds[1], text
        assert portable[plain.name] == pytest.approx(plain.value, rel=2e-6), text
        assert edge.bounds[0] <= value <= edge.bounds[1], text
        assert edge.verdict == ("holds" if "=" in relation else "violated"), text


@pytest.mark.parametrize("seed", SEEDS)
def test_averages(seed, ask):
    rng, automaton, formulas, pattern, inputs = draw(seed)
    condition = oracles.random_condition(rng, automaton.labels, automaton.alphabet.tokens)
    expected = {}
    for over, runs in [
        ("observed", oracles.observed_runs(automaton)),
        (pattern_text(pattern), oracles.uniform_runs(automaton, inputs)),
    ]:
        for formula in formulas:
            text = f"probability({formula_text(formula)}) over {over}"
            expected[text] = oracles.probability(runs, formula)
        formula, given = rng.sample(formulas, 2)
        text = f"probability({formula_text(formula)} given {formula_text(given)}) over {over}"
        expected[text] = oracles.probability(runs, formula, given)
        expected[f"expected_steps({formula_text(condition)}) over {over}"] = Fraction(
            sum(weight * oracles.steps_until(condition, run) for run, weight in runs)
        )
    assert_answers(automaton, expected, ask, rng)


@pytest.mark.parametrize("seed", SEEDS)
def test_extremes(seed, ask):
    rng, automaton, formulas, pattern, inputs = draw(seed)
    expected = {
        f"{choose.__name__}_probability({formula_text(formula)}) over {pattern_text(pattern)}": (
            oracles.best_probability(automaton, inputs, formula, choose)
        )
        for formula in formulas
        for choose in (max, min)
    }
    assert_answers(automaton, expected, ask, rng)


@pytest.mark.parametrize("seed", SEEDS)
def test_witnesses_are_the_likeliest_of_the_shortest(seed, ask):
    rng, automaton, formulas, _, _ = draw(seed)
    pattern = oracles.random_pattern(rng, automaton.alphabet.tokens, finite=False)
    longest = 4
    runs = {
        (text, path): (oracles.run_of(automaton, text, path), weight)
        for text in oracles.language(pattern, longest)
        for path, weight in oracles.paths(automaton, text)
    }
    asked = [(question, formula) for question in ("possible", "certain") for formula in formulas]
    text = "\n".join(
        f"q{n}: {question}({formula_text(formula)}) over {pattern_text(pattern)}"
        for n, (question, formula) in enumerate(asked)
    )
    results = ask(automaton, text)
    for result, (question, formula) in zip(results, asked, strict=True):
        wanted = question == "possible"
        ranks = {
            key: (len(run), -weight)
            for key, (run, weight) in runs.items()
            if holds(formula, run) == wanted
        }
        assert (result.verdict == "holds") == ((result.witness is not None) == wanted)
        if result.witness is None:
            assert not ranks
            assert result.value == (0 if wanted else 1)
        elif len(result.witness) > longest:
            assert not ranks
            run = oracles.run_of(automaton, result.witness, result.witness_path)
            assert holds(formula, run) == wanted
        else:
            best = min(ranks.values())
            assert ranks[tuple(result.witness), result.witness_path] == best
            assert result.witness_probability == pytest.approx(float(-best[1]))
