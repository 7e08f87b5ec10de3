"""Exported files give `check`'s numbers in Storm, and in PRISM where it is installed."""

import json
import random

import numpy as np
import pytest
import stormpy

from tests import oracles
from tests.oracles import build_automaton, formula_text, pattern_text
from wfa2formal import check
from wfa2formal.automata.building import from_arrays
from wfa2formal.exports import actions, export, prism

every_format = pytest.mark.parametrize("format", ["prism", "umb", "drn", "jani"])

AWKWARD = [
    *["init", "deadlock", "ma", "F", "A", "1st", "a-b", "a_b", "a_b_2", "end", "stop", "<unk>"],
    *['"', "\\", "|", "\n", "x\ry", "\\u000a", "*/", "{0}", ";", "日本", "é", "\u2028", "\ud800"],
    "x" * 300,
]
QUESTIONS = """
    reach: probability(eventually x within 2)
    last: probability(finally y)
    wait: expected_steps(z)
    never: probability(not (not (not (x until y within 2))))
    given: probability(finally x given eventually token(["a"]))
    read: expected_steps(token(["b"])) over any{1,3}
    uniform: probability(always not y) over near("a b", edits=1)
    can: possible(eventually (x and next y))
    must: certain(always not z within 2) over "a" any*
    best: max_probability(finally z) over any{1,2}
    worst: min_probability(always not y) over any{1,2}
"""
SAMPLED = build_automaton(
    [[{1: 1 / 3, 2: 2 / 3}, 0], [{0: 1 / 7, 2: 6 / 7}, 1], [{0: 0.1, 1: 0.9}, {1: 0.5, 2: 0.5}]],
    [2, 0, 1],
    labels="xyz",
    sample=[[(0, 1), (1, 1), (0, 2)], [(1, 0), (0, 2), (0, 0)], [(0, 2), (1, 1)], [], [(1, 0)]],
)


def close(expected):
    return pytest.approx(expected, rel=1e-5, abs=1e-30)


@pytest.fixture
def agrees(checker, checked, tmp_path):
    def compare(automaton, text, format):
        export(automaton, tmp_path, text, format=format)
        expected = checked(automaton, text)
        # Without a value, the condition after `given` is impossible, and the export says so.
        assert checker(tmp_path) == close({name: it or 0 for name, it in expected.items()})
        return expected

    return compare


@every_format
def test_every_kind_of_question(agrees, format):
    assert len(set(agrees(SAMPLED, QUESTIONS, format).values())) >= 9


@every_format
def test_a_language_model(agrees, format):
    scores = [[0.5, 0.25, 0.25], [0.125, 0.75, 0.125], [1, 0, 0]]
    names = {"tokens": "ab", "labels": ["a", "b", "</s>"], "stop_label": "</s>"}
    model = from_arrays([[0, 1], [2, 0], [2, 2]], scores, task="language-model", **names)
    text = "b: probability(eventually b) over generated\nlong: expected_steps(false) over generated"
    assert agrees(model, text, format) == close({"b": 0.5, "long": np.inf})


@pytest.mark.parametrize("seed", range(8))
def test_random_formulas_and_patterns(agrees, seed):
    rng = random.Random(seed)
    automaton = oracles.random_automaton(rng, kind=["wfa", "moore"][seed // 4])
    names = automaton.labels, automaton.alphabet.tokens
    first, second = (formula_text(oracles.random_formula(rng, *names)) for _ in range(2))
    over = f"over {pattern_text(oracles.short_pattern(rng, names[1])[0])}"
    text = f"""
        a: probability({first})
        b: probability({first} given {second}) {over}
        c: max_probability({first}) {over}
        d: certain({second})
    """
    agrees(automaton, text, ["prism", "umb", "drn", "jani"][seed % 4])


@every_format
def test_models_without_queries(checker, checked, storm_model, tmp_path, format):
    manifest = export(SAMPLED, tmp_path, format=format)
    assert [set(one["labels"]) for one in manifest["models"]] == [
        {"end", "top_x", "top_y", "top_z"}
    ] * 2
    expected = checked(
        SAMPLED,
        """
        observed_ever: probability(eventually x)
        observed_soon: probability(eventually x within 5)
        observed_last: probability(finally x)
        observed_tokens: expected_steps(false)
        any_ever: max_probability(eventually x)
        any_soon: max_probability(eventually x within 5)
        any_last: max_probability(finally x)
        """,
    )
    assert expected["observed_tokens"] == close(9 / 5)
    assert checker(tmp_path) == close(expected)
    model = storm_model(tmp_path / f"any.{format}")
    result = stormpy.model_checking(model, stormpy.parse_property('R{"steps"}min=? [F "top_x"]'))
    # Always reading a: t0 = 1 + 2/3 t2 and t2 = 1 + t0 / 10.
    assert result.get_value(model.initial_states[0]) == close(25 / 14)


@every_format
def test_any_token_or_label_survives(agrees, checker, tmp_path, format):
    count = len(AWKWARD)
    table = (np.arange(count)[:, None] + np.arange(count)) % count
    machine = from_arrays(table, AWKWARD, tokens=AWKWARD, labels=AWKWARD, state_names=AWKWARD)
    spelt = [json.dumps(name) for name in AWKWARD[:-2]]
    names = ["init", "Init", "F", "1st", "a-b", "a_b", "日本", "manifest", "x" * 200]
    text = "\n".join(
        f"{name}: max_probability(finally label({label}))  # ; */\n over any"
        for name, label in zip(names * 3, spelt[-len(names) :], strict=False)
    )
    text += f"\nall: probability(finally label({spelt[0]})) over [{', '.join(spelt)}]{{1,2}}"
    agrees(machine, text, format)
    export(machine, tmp_path / "open", format=format)
    assert checker(tmp_path / "open")["any_ever"] == 1
    tables = json.loads((tmp_path / "names.json").read_text())
    for title, key in ("tokens", "token"), ("labels", "label"):
        assert [record[key] for record in tables[title]] == AWKWARD
        safe = {record["name"] for record in tables[title]}
        assert len(safe) == count
        assert all(name.isascii() and name.isidentifier() for name in safe)


@every_format
def test_rows_are_written_without_rounding(checker, storm_model, tmp_path, format):
    softmax = np.exp(np.arange(7, dtype=np.float32) / 3)
    rows = [[1 / 3] * 3 + [0] * 4, [1 / 7] * 7, softmax / softmax.sum()]
    rows += [[1 - 1e-12, 0, 0, 0, 0, 0, 1e-12], [1, 0, 0, 0, 0, 0, 1e-280]]
    automaton = from_arrays([rows] * 7, [0] * 6 + [1], tokens="abcde", labels=["no", "yes"])
    text = 'all: possible(eventually yes)\nrare: max_probability(eventually yes) over "d"'
    export(automaton, tmp_path, text, format=format)
    assert checker(tmp_path) == close({"all": 1, "rare": 1e-12})
    model = storm_model(tmp_path / f"all.{format}")  # its matrix does not keep it alive
    matrix = model.transition_matrix
    written = [[entry.value for entry in matrix.get_row(row)] for row in range(matrix.nr_rows)]
    assert [sum(row) for row in written] == pytest.approx([1] * len(written), rel=0, abs=1e-15)
    assert sorted({it for row in written for it in row}) == pytest.approx(
        sorted({*automaton.rows.data}), rel=1e-15, abs=0
    )


@every_format
def test_a_label_that_is_never_dominant_has_probability_zero(agrees, format, caplog):
    machine = from_arrays([[0]], [0], tokens="a", labels=["on", "off"])
    text = "a: max_probability(eventually off)\nb: certain(always on)"
    assert agrees(machine, text, format) == {"a": 0, "b": 1}
    assert 'No state has the label "goal_a"' in caplog.text
    assert "goal_b" not in caplog.text  # a `certain` that holds is no cause for a warning


@every_format
def test_a_rare_condition_does_not_make_a_checker_iterate_forever(agrees, tmp_path, format):
    text = """
        finite: probability(finally x given always token(["a"])) over any{40}
        cyclic: probability(finally y given eventually (always (x and next true) within 30))
    """
    export(SAMPLED, tmp_path, text, format="prism")
    for name in "finite", "cyclic":  # or the checker below would never return
        assert "reweighted" in (tmp_path / f"{name}.prism").read_text()
    assert all(0.01 < value < 0.99 for value in agrees(SAMPLED, text, format).values())


@every_format
def test_dead_ends_loop_and_earn_nothing(checker, storm_model, tmp_path, format):
    # The sample never leaves state 1, and never shows b.
    machine = build_automaton([[1, 0], [0, 0]], [0, 1], sample=[[(0, 1)]])
    export(machine, tmp_path, "wait: expected_steps(false)", format=format)
    assert checker(tmp_path) == close({"wait": 1})
    model = storm_model(tmp_path / f"wait.{format}")
    labels = model.labeling
    assert not (labels.contains_label("deadlock") and list(labels.get_states("deadlock")))
    assert all(len(model.transition_matrix.get_row(row)) for row in range(model.nr_states))


def test_states_map_back_through_their_valuations(tmp_path):
    table, outputs = [[2, 3], [1, 1], [0, 0], [2, 3]], ["w", "x", "y", "z"]
    export(from_arrays(table, outputs, tokens="ab", labels=outputs, start=3), tmp_path)
    program = stormpy.parse_prism_program(tmp_path / "any.prism")
    tables = json.loads((tmp_path / "any.states.json").read_text())
    own = tables["automaton_state"]
    assert (own[0], 1 in own) == (3, False)
    for state in range(1, len(own)):
        text = f'Pmax=? [F (s={state} & "top_{outputs[own[state]]}")]'
        asked = stormpy.parse_properties(text, program)
        model = stormpy.build_model(program, asked)
        assert stormpy.model_checking(model, asked[0]).get_value(model.initial_states[0]) == 1


@pytest.mark.parametrize("format", ["umb", "drn"])
def test_choices_map_back_to_tokens(storm_model, tmp_path, format):
    table = [[2, 0], [0, 2], [1, 2]]
    export(from_arrays(table, [0, 1, 1], tokens="ab", labels="xy"), tmp_path, format=format)
    tables = json.loads((tmp_path / "any.states.json").read_text())
    model = storm_model(tmp_path / f"any.{format}")
    matrix, own = model.transition_matrix, tables["automaton_state"]
    sources = np.searchsorted(tables["first_choice"], range(matrix.nr_rows), side="right") - 1
    steps = {
        (own[source], token, own[next(iter(matrix.get_row(choice))).column])
        for choice, (source, token) in enumerate(zip(sources, tables["choice_token"], strict=True))
        if token >= 0
    }
    assert steps == {(state, token, table[state][token]) for state in range(3) for token in (0, 1)}


@every_format
def test_large_models_drop_comments_and_token_actions(agrees, monkeypatch, format):
    monkeypatch.setattr(prism, "MAX_COMMENTED_TRANSITIONS", 0)
    monkeypatch.setattr(actions, "NAMED_ACTIONS", 1)
    agrees(SAMPLED, "wait: expected_steps(z)\nbest: max_probability(finally z) over any{2}", format)


@every_format
def test_a_label_of_many_scattered_states(agrees, tmp_path, format):
    table = np.minimum(np.arange(300)[:, None] * 8 + np.arange(1, 9), 299)
    machine = from_arrays(table, np.arange(300) % 3 % 2, tokens=range(8), labels=["even", "odd"])
    agrees(machine, "odd: probability(eventually odd) over any{3}", format)


def test_a_label_too_long_for_a_flat_disjunction(checker, tmp_path):
    # Storm's parser gives up at 5,000 flat terms, and PRISM's at 25,000.
    coin = from_arrays([[0, 1]] * 2, [0, 1], tokens="ab", labels="xy")
    export(coin, tmp_path, "odd: probability(eventually y) over any")
    (tmp_path / "odd.prism").write_text(f"""dtmc module m s : [0..52000];
        [] s=0 -> 0.25:(s'=51999) + 0.75:(s'=51998); [] s>0 -> true; endmodule
        label "goal_odd" = {prism.among(np.arange(52_000) % 2 == 1)};""")
    assert checker(tmp_path) == {"odd": 0.25}


def test_a_witness_is_a_path_to_the_goal_of_the_exported_model(storm_model, tmp_path):
    text = "hit: possible(eventually (x and next y))"
    export(SAMPLED, tmp_path, text, format="umb")
    model = storm_model(tmp_path / "hit.umb")
    matrix, states = model.transition_matrix, set(model.initial_states)
    goal = set(model.labeling.get_states("goal"))
    for token in check(SAMPLED, text)["hit"].witness:
        assert not states & goal
        named = set(model.choice_labeling.get_choices(f"t_{token}"))
        choices = named & {row for state in states for row in matrix.get_rows_for_group(state)}
        states = {entry.column for choice in choices for entry in matrix.get_row(choice)}
    assert states & goal
