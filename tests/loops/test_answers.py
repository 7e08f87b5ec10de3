"""Numbers and verdicts, against brute force and the policies' own plain calls."""

import json
import math
import re
import shutil
import subprocess

import numpy as np
import pytest
import stormpy

import wfa2formal as w2f
from tests.loops import worlds
from wfa2formal.errors import QueryError, UsageError

FEW = {"samples": 2000, "calls": 40_000}


def outcome(result):
    return result.verdict, result.evidence


@pytest.fixture(
    scope="module",
    params=[("stepper", True), ("function", False), ("module", False)],
    ids=str,
)
def solved(request, corridor, tmp_path_factory):
    (kind, sampled), folder = request.param, tmp_path_factory.mktemp("export")
    results = corridor(kind, worlds.NUMBERS, sample_actions=sampled, export=folder, **FEW)
    return results, worlds.truth(worlds.policy(kind)[1], sampled), folder


def test_the_intervals_hold_the_truth_and_the_controller_is_close(solved):
    results, truth, _ = solved
    for result in results:
        found, true = result.network, truth[result.name]
        slack = 1e-7 + truth["dropped"] * (100 if result.query.question.counts_steps else 3)
        assert found.low - slack <= true <= found.high + slack, result.name
        assert result.value == pytest.approx(true, abs=0.005, rel=0.02), result.name
        if not result.query.question.counts_steps:
            assert result.evidence == "proved" and found.high - found.low < 0.005
        else:  # only a network with finitely many states has a sound upper bound
            assert result.evidence == ("proved" if results.loop.exact else "estimated")


@pytest.mark.parametrize("checker", ["storm", "prism"])
def test_the_export_has_the_same_values(solved, checker):
    results, _, folder = solved
    manifest = json.loads((folder / "manifest.json").read_text())
    [model] = manifest["models"]
    if checker == "storm":
        program = stormpy.parse_prism_program(str(folder / model["file"]))
        chain = stormpy.build_model(program)
        asked = (
            it[key] for it in manifest["queries"] for key in ("storm", "divide_by") if key in it
        )
        checked = (stormpy.model_checking(chain, stormpy.parse_property(it)) for it in asked)
        values = (one[chain.initial_states[0]].value for one in checked)
    elif shutil.which("prism"):
        printed = subprocess.check_output(model["commands"][0].split(), cwd=folder, text=True)
        values = map(float, re.findall(r"^Result: (\S+)", printed, re.MULTILINE))
    else:
        pytest.skip("prism is not on PATH")
    for entry in manifest["queries"]:
        value = next(values) / (next(values) if "divide_by" in entry else 1)
        assert value == pytest.approx(results[entry["name"]].value, rel=1e-4), entry["name"]


def test_simulation_stands_in_where_the_bounds_stay_wide(corridor):
    truth = worlds.truth(worlds.counter_scores, True)
    results = corridor("function", worlds.NUMBERS, sample_actions=True, calls=3, rounds=0)
    assert results["goal"].evidence == results["turned"].evidence == "tested"
    assert all(it.network.low <= truth[it.name] <= it.network.high for it in results)


CLAIMS = """
safe: certain(always not env("pit"))
twice: possible(eventually (left and next eventually left))
walled: certain(always (env("windy") implies left))
early: possible(env("goal"))
arrives: certain(eventually env("goal"))
ends: certain(eventually (env("goal") or env("pit")))
surely: probability(eventually right) >= 1
seldom: probability(eventually env("pit")) < 0.1
never: expected_steps(env("goal")) <= 1000
brief: expected_steps(env("goal") or env("pit")) <= 1000
void: probability(eventually left given env("goal")) > 0.5
"""


@pytest.mark.parametrize("kind", ["stepper", "function"])
def test_verdicts_claim_only_what_is_shown(corridor, kind):
    results, exact = corridor(kind, CLAIMS, **FEW), kind == "stepper"
    assert {result.name: outcome(result) for result in results} == {
        "safe": ("violated", "proved"),
        "twice": ("holds", "proved"),
        "walled": ("holds", "proved"),
        "early": ("violated", "proved"),
        "arrives": ("violated", "proved"),
        "ends": ("unknown", "searched"),  # slipping for ever has probability 0, and is a run
        "surely": ("holds", "proved"),
        "seldom": ("violated", "proved"),
        "never": ("violated", "proved"),
        "brief": ("holds", "proved") if exact else ("unknown", "estimated"),
        "void": ("unknown", "inconclusive"),
    }
    assert results["never"].value == results["never"].network.low == math.inf
    assert results["safe"].witness == ["wall=false"] and results["safe"].shortest
    assert results["safe"].gathering.states == (({"x": 0, "gust": False}, 1.0),)
    assert any("can lose the label windy" in note for note in results["walled"].notes)
    for name in "safe", "twice", "arrives", "seldom":
        run, seen = results[name].run, []
        for step, after in zip(
            run.steps, [*(it.state for it in run.steps[1:]), run.end], strict=True
        ):
            x = step.state["x"]
            seen.append(worlds.TOKENS[x == 3])
            assert step.observation == seen[-1] and after["x"] in worlds.outcomes(x, step.action)
            assert step.action in worlds.chances(worlds.counter_scores(seen), x, False)
        actions = [step.action for step in run.steps]
        assert actions.count("left") == 2 if name == "twice" else run.end["x"] == 0


def test_a_controller_that_forgets_decides_nothing(corridor):
    def late(tokens):
        return [float(len(tokens) > 12), float(len(tokens) <= 12)]

    network = w2f.Network.from_function(late, vocabulary=worlds.TOKENS, labels=worlds.ACTIONS)
    queries = "p: probability(eventually left) > 0\nq: certain(always right)"
    chance, always = corridor(network, queries, states=1, **FEW)
    assert chance.value == 0 and outcome(chance) == ("holds", "proved")
    assert outcome(always) == ("violated", "proved") and len(always.witness) == 13


def test_refinement_goes_on_until_the_controller_fits(corridor):
    class Clock(worlds.Counter):
        def step(self, states, tokens):
            return states + 1

        def output(self, states):
            return np.where(states % 12 >= 10, [0.9, 0.1], [0.1, 0.9])

    network = w2f.Network.from_stepper(Clock(), vocabulary=worlds.TOKENS, labels=worlds.ACTIONS)
    results = corridor(network, "q: probability(eventually (left and next left))", **FEW)
    assert len(results.loop.tried) > 1
    assert results[0].value == pytest.approx(results[0].network.estimate, rel=0.1)


def test_the_environment_alone_can_settle_a_query(corridor):
    [settled] = corridor("module", 'q: possible(env("goal"))')
    assert outcome(settled) == ("violated", "proved") and settled.exhaustive


def test_a_spent_time_budget_gives_no_verdict(corridor):
    [result] = corridor("module", 'q: certain(always not env("pit"))', time_budget=1e-6)
    assert outcome(result) == ("unknown", "inconclusive") and result.value is None


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ('probability(eventually env("gaol"))', "line 1, column 31: .* Did you mean 'goal'"),
        ('expected_reward("fuel", left)', "no reward 'fuel'. It has 'cost'"),
        ("certain(always left) over any+", "Drop `over`"),
        ("max_probability(always left)", "Ask `probability`"),
        ('expected_reward("cost", eventually left)', "a condition on one step"),
    ],
)
def test_queries_that_do_not_fit_a_loop(corridor, query, message):
    with pytest.raises(QueryError, match=message):
        corridor("stepper", f"q: {query}")


def test_the_new_words_need_a_loop_and_yield_to_labels(corridor):
    automaton = w2f.from_arrays([[0]], [0], tokens="a", labels=["env", "expected_reward"])
    assert w2f.check(automaton, "q: certain(always env or expected_reward)")[0].verdict == "holds"
    with pytest.raises(QueryError, match="only with the command `closed-loop`"):
        w2f.check(automaton, 'q: certain(env("goal"))')
    with pytest.raises(UsageError, match="no option 'method'"):
        corridor("stepper", "q: possible(left)", method="paper")


def test_the_grid(zoo):
    queries = """
    goal: probability(eventually env("goal"))
    fuel: expected_reward("fuel", env("goal") or env("crash"))
    """
    network = w2f.Network.from_card(zoo / "grid/network.toml")
    goal, fuel = w2f.closed_loop(network, zoo / "grid/environment.prism", queries, calls=250_000)
    assert goal.evidence == "proved" and goal.network.high - goal.network.low < 0.001
    assert goal.network.low <= 0.97046 and goal.network.high >= 0.97033
    assert goal.value == pytest.approx(0.9704, abs=0.005)
    assert fuel.value == pytest.approx(2.27, rel=0.02)
