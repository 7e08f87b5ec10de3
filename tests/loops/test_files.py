"""PRISM files, good and bad, and the command with its reports."""

import json
import re
from pathlib import Path
from xml.etree import ElementTree

import jsonschema
import pytest

import wfa2formal as w2f
from tests.loops import worlds
from tests.report.test_formats import SCHEMA
from wfa2formal.loops import environment, evidence


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in "HORIZON", "REREAD_HORIZON":  # some runs here never settle
        monkeypatch.setattr(evidence, name, 30)


def ask(text, network, queries="q: possible(true)", **options):
    Path("world.prism").write_text(text, encoding="utf-8")
    return w2f.closed_loop(network, "world.prism", queries, **options)


def world(commands, head="mdp"):
    return f"{head}\nmodule m\ns : [0..1];\n{commands}\nendmodule\n"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (world("[go] s<K -> true;", "mdp\nconst K;"), r"line 2: The constant K .* --const K="),
        (world("[go] s=0 -> (s'=1);"), "In the state s=1, no command is enabled"),
        (world("[go] s=0 -> (s'=1)"), r"world.prism, line 5, column 1: Syntax.*\n +endmodule"),
        (world("[og] true -> true;"), "line 4: The action 'og' is no label"),
        (world("[go] t=0 -> true;", "mdp global t:[0..1];"), "'t=0,s=0', which the .* lacks"),
        (world("[go] true -> (s'=s+1);"), r"s=1, a command \[go\] takes a variable out of"),
        (world("[go] true -> 0.5:(s'=1) + 0.4:(s'=0);"), "probabilities that sum to 0.9"),
        (world("[go] true -> (s'=1); [go] true -> (s'=0);"), r"two commands \[go\]"),
        (world("[go] true -> true; [] true -> (s'=1);"), "an unlabelled command .* beside"),
        (world("[go] true -> true;", "dtmc"), "is a dtmc"),
        (world("[go] true -> (n'=n+1);").replace("s :", "n : int; s :"), "limit of 50"),
    ],
)
def test_a_bad_environment_is_refused_with_its_place(text, message, monkeypatch):
    monkeypatch.setattr(environment, "MAX_STATES", 50)
    keys = {"vocabulary": ["s=0", "s=1"], "labels": ["go", "stay"]}
    with pytest.raises(w2f.Wfa2FormalError, match=message):
        ask(text, w2f.Network.from_function(lambda _: [1.0, 0.0], **keys))


def test_features_come_in_the_order_declared():
    text = """
    pomdp
    observable "twice" = 2 * n - 3;
    observables on, n endobservables
    observable "low" = n < 2;
    observable "high" = n > 2;
    module m
      n : [0..3] init 1; on : bool;
      [up] n<3 -> (n'=n+1) & (on'=!on);
      [stay] true -> true;
    endmodule
    """

    def climbs(vectors):
        return [1.0, 0.0] if len(vectors) and vectors[-1][0] < 2 else [0.0, 1.0]

    network = w2f.Network.from_function(climbs, features=5, labels=["up", "stay"])
    [result] = ask(text, network, 'q: possible(eventually (stay and feature("n") > 2))')
    assert result.witness == [[-1, 0, 1, 1, 0], [1, 1, 2, 0, 0], [3, 0, 3, 0, 1]]
    assert result.run.steps[1].observation == "twice=1,on=true,n=2,low=false,high=false"


def test_an_mdp_shows_all_its_variables_in_the_order_declared():
    text = """
    mdp
    module first z : [0..1]; b : bool; [go] true -> 0.5:(z'=0) + 0.5:(z'=1); endmodule
    module second = first [z=y, b=a] endmodule
    label "both" = z=1 & y=1;
    """
    tokens = [f"z={z},b=false,y={y},a=false" for z in (0, 1) for y in (0, 1)]
    network = w2f.Network.from_function(
        lambda _: [1.0, 0.0], vocabulary=tokens, labels=["go", "no"]
    )
    [result] = ask(text, network, 'q: probability(eventually env("both") within 2)')
    assert result.value == pytest.approx(7 / 16) == result.network.estimate


def test_a_loop_that_is_rarely_left_is_solved():
    text = """
    mdp
    module m
      s : [0..3];
      [go] s=0 -> 1e-12:(s'=2) + 3e-12:(s'=3) + 1-4e-12:true;
      [] s>1 -> true;
    endmodule
    label "won" = s=2;
    label "over" = s>1;
    """
    keys = {"vocabulary": ["s=1", "s=0"], "labels": ["go", "no"]}  # token 1 resets the counter
    network = w2f.Network.from_stepper(worlds.Counter(), **keys)
    queries = 'p: probability(eventually env("won")) < 0.3  n: expected_steps(env("over"))'
    chance, steps = ask(text, network, queries, calls=1000, samples=1)
    assert chance.value == pytest.approx(0.25) and chance.verdict == "holds"
    assert steps.value == pytest.approx(2.5e11)


def test_a_run_that_goes_on_for_ever_is_a_counterexample_only_if_that_is_sure():
    text = world("[go] true -> (s'=1); [stay] true -> true;") + 'label "there" = s=1;'
    keys = {"vocabulary": ["s=1", "s=0"], "labels": ["go", "stay"]}
    queries = 'q: certain(eventually env("there"))  p: probability(always stay) > 0.5'
    finite = ask(
        text, w2f.Network.from_stepper(worlds.Counter(), **keys), queries, samples=1, calls=1000
    )
    assert [it.verdict for it in finite] == ["violated", "holds"] and finite["q"].run.goes_on
    box = ask(text, w2f.Network.from_function(lambda _: [0, 1], **keys), queries, calls=1000)
    assert [(it.verdict, it.value) for it in box] == [("unknown", 0), ("unknown", 1)]


def test_the_command_writes_every_report(cli):
    nasty = "<b>*&"
    Path("world.prism").write_text(worlds.CORRIDOR, encoding="utf-8-sig", newline="\r\n")
    Path("policy.py").write_text("def act():\n    return lambda tokens: [0.25, 0.75, 0.0]\n")
    Path("card.toml").write_text(
        f'module = "policy.py:act"\nvocabulary = {worlds.TOKENS}\n'
        f"labels = {[*worlds.ACTIONS, nasty]}\n"
    )
    Path("q.wq").write_text(
        f'safe: certain(always not (env("pit") or label("{nasty}")))\n'
        'cost: expected_reward("cost", env("goal"))'
    )
    command = ["closed-loop", "card.toml", "world.prism", "q.wq", "--const", "slip=1/4"]
    reports = [
        word for ending in ("html", "md", "xml", "json") for word in ("--report", f"r.{ending}")
    ]
    done = cli(*command, *reports, "--export", "out", "--samples", "500")
    step = "in x=1,gust=false  sees wall=false  takes right, then pit"
    assert done.status == 1 and step in done.out and Path("out/loop.prism").is_file()
    assert step in ElementTree.parse("r.xml").find(".//failure").text
    record = json.loads(Path("r.json").read_text())
    jsonschema.validate(record, SCHEMA)
    assert record["results"][0]["run"]["end"] == {"x": 0, "gust": False}
    assert record["results"][1]["infinite"] and record["loop"]["constants"] == {"slip": "1/4"}
    assert record["repeat"]["command"] == f"wfa2formal {' '.join(command)} --samples 500"
    page, markdown = (Path(name).read_text(encoding="utf-8") for name in ("r.html", "r.md"))
    assert "<code>x=0,gust=false</code>" in page and "A drawing of the controller" in page
    assert "| `x=0,gust=false` | 100% |" in markdown and nasty not in page
    shown = re.sub(r"(?s)<style>.*?</style>|<[^>]*>", "", page) + markdown + done.out
    assert "automaton" not in shown.lower()
    assert "memory nodes" in (usage := " ".join(cli("closed-loop", "--help").out.split()))
    assert "[default: 1500000]" in usage and "automaton" not in usage
    assert "NAME=VALUE" in cli(*command[:-1], "slip").err


def test_a_choice_that_underflow_hides_is_refused():
    text = world("[go] true -> (s'=1); [stay] true -> true;")
    keys = {"vocabulary": ["s=0", "s=1"], "labels": ["go", "stay", "fly"], "outputs": "logits"}

    def verdict(lead):
        network = w2f.Network.from_function(lambda _: [0.0, 1.0, lead], **keys)
        return ask(text, network, "q: certain(always stay within 2)")["q"].verdict

    assert verdict(50) == "holds"
    with pytest.raises(w2f.Wfa2FormalError, match=r"'s=0'.* underflow"):
        verdict(500)
