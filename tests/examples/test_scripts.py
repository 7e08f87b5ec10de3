import runpy
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest
import torch

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Run an example in an empty folder, and give its variables."""
    monkeypatch.chdir(tmp_path)

    def run(name, *arguments):
        monkeypatch.setattr(sys, "argv", [name, *arguments])
        return runpy.run_path(str(EXAMPLES / name), run_name="__main__")

    return run


def outcome(result):
    return result.verdict, result.evidence


def test_the_tomita_counterexample_is_real(run):
    script = run("tomita.py")
    assert script["accuracy"] == 1
    short, every = script["results"]
    assert (outcome(short), outcome(every)) == (("holds", "proved"), ("violated", "proved"))
    accepts = script["model"](torch.tensor([list(map(int, every.witness))]))[0, -1].argmax() == 1
    assert accepts and "000" in "".join(every.witness)
    assert "1 of 2 claims is violated" in Path("tomita.html").read_text(encoding="utf-8")


def test_the_classifier_is_misled_by_one_more_word(run):
    script = run("classifier.py")
    results, model = script["results"], script["model"]
    assert outcome(results["padded"]) == ("holds", "proved")
    ids = [script["VOCABULARY"].index(word) for word in results["one_more"].witness]
    assert model(torch.tensor([ids])).argmax() != 0
    shipping = torch.stack([model(script["inputs"][:, :end]).argmax(1) == 1 for end in (1, 2, 3)])
    early = results["early"].network
    assert early.low <= shipping.any(0).float().mean() <= early.high


def test_the_language_model_writes_logs_like_its_own(run):
    results = run("language_model.py")["results"]
    assert outcome(results["use_after_close"]) == ("holds", "proved")
    # In the logs, the first close follows an open and 2.5 calls on average.
    assert results["first_close"].network.estimate == pytest.approx(4.5, abs=0.5)


@pytest.mark.parametrize(("weight", "failures"), [("0.8", 0), ("0.5", 1)])
def test_the_gate_fails_only_the_bad_model(run, weight, failures):
    with pytest.raises(SystemExit) as stop:
        run("ci_gate.py", weight)
    assert stop.value.code == failures
    assert len(ElementTree.parse("gate.xml").findall(".//failure")) == failures


def test_retraining_on_counterexamples_makes_the_claim_hold(run):
    script = run("retraining.py")
    assert script["shares"][0] < 0.9 and outcome(script["result"]) == ("holds", "proved")
    padded = [script["VOCABULARY"].index(word) for word in [*script["rows"][1], *["please"] * 4]]
    assert script["model"](torch.tensor([padded])).argmax() == 1


def test_the_sensors_alarm_can_stay_off_when_hot_but_not_when_scorching(run, one_thread):
    script = run("sensor.py")
    stable, silent, *others = script["results"]
    assert {outcome(result) for result in (stable, *others)} == {("holds", "proved")}
    witness = torch.tensor([silent.witness])
    assert witness[0, -1, 0] > 80 and script["model"](witness)[0, -1].argmax() == 0


def test_the_walker_forgets_the_sign_on_a_long_walk(run):
    script = run("closed_loop/policy.py")
    results = script["results"]
    assert outcome(results["mostly"]) == ("holds", "proved")
    seen = list(map(script["OBSERVATIONS"].index, results["always"].witness))
    assert script["model"](torch.tensor([seen]))[0, -1, 1:].argmax() + 1 != seen[0]
    assert results["energy"].value == pytest.approx(2 * 3 / 0.4)
