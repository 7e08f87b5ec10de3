import json
import re
from dataclasses import replace
from importlib.resources import files
from itertools import product
from xml.etree import ElementTree

import jsonschema
import numpy as np
import pytest
from markdown_it import MarkdownIt

import wfa2formal as w2f
from tests.oracles import build_automaton
from tests.report.cases import HOSTILE, QUERIES, Page, as_verified, fidelity, two_as
from wfa2formal.alphabet import Alphabet
from wfa2formal.automata import HELD_OUT, Provenance
from wfa2formal.automata.edges import shown
from wfa2formal.errors import UsageError
from wfa2formal.report.spelling import number, percent
from wfa2formal.report.wording import headline

SCHEMA = json.loads(files("wfa2formal.report").joinpath("schema.json").read_text())
ENDINGS = [".html", ".md", ".json", ".xml"]


def only(results, *names, **changes):
    return replace(results, results=tuple(results[name] for name in names), **changes)


def rendered(markdown):
    return Page(MarkdownIt("commonmark").enable(["table", "strikethrough"]).render(markdown))


def test_json_follows_its_schema_and_holds_nothing_undocumented(checked, verified, written):
    for results in checked, verified:
        record = json.loads(written(results, ".json"))
        jsonschema.validate(record, SCHEMA)
        assert record.keys() <= SCHEMA["properties"].keys()
        assert record["results"][1].keys() <= SCHEMA["$defs"]["result"]["properties"].keys()
    reach, never, *_ = record["results"]
    assert reach["network"] == {
        "estimate": 0.12,
        "low": 0.1,
        "high": 0.14,
        "samples": 2000,
        "effective_samples": None,
    }
    assert never["replay"] == {"holds": False, "step": 4, "labels": ["no"] * 3 + ["yes"] * 2}
    assert record["status"] == 1
    assert record["repeat"]["command"].endswith("queries, kind='moore', seed=5)")


def test_a_real_verification_follows_the_schema_too(written):
    def parity(tokens):
        return [0.0, 1.0] if tokens.count("a") % 2 else [1.0, 0.0]

    network = w2f.Network.from_function(parity, vocabulary=["a", "b"], labels=["no", "yes"])
    sample = [list(word) for word in product("ab", repeat=6)]
    results = w2f.verify(network, sample, QUERIES, kind="moore", calls=2000, samples=200)
    jsonschema.validate(json.loads(written(results, ".json")), SCHEMA)
    assert ["2", "a decides", "yes", "0.000"] in [
        it[:4] for it in Page(written(results, ".html")).rows
    ]


def test_an_infinite_mean(ask, written):
    endless = build_automaton([[0, 0]], [0], labels="ab", task="language-model")
    results = ask(endless, "wait: expected_steps(b) over generated <= 5")
    [record] = json.loads(written(results, ".json"), parse_constant=pytest.fail)["results"]
    assert (record["value"], record["infinite"], record["verdict"]) == (None, True, "violated")
    assert "infinite, the mean number of tokens" in Page(written(results, ".html")).text


@pytest.mark.parametrize(("required", "often"), [(False, "system-out"), (True, "error")])
def test_junit_passes_only_what_leaves_the_status_at_zero(checked, written, required, often):
    results = as_verified(checked, require="proved" if required else None)
    suite = ElementTree.fromstring(written(results, ".xml")).find("testsuite")
    outcomes = {case.get("name"): case[0].tag for case in suite.iter("testcase")}
    assert outcomes == {
        "reach": "system-out",
        "never": "failure",
        "can": "error",
        "undefined": "error",
        "often": often,
        "best": "system-out",
    }
    assert all(
        (only(results, name).status == 0) == (tag == "system-out") for name, tag in outcomes.items()
    )
    assert [suite.get(key) for key in ("tests", "failures", "errors")] == [
        "6",
        "1",
        str(2 + required),
    ]
    assert "counterexample: b a a" in suite.find("testcase/failure").get("message")


def test_every_format_carries_warnings_and_caveats(ask, written):
    automaton = two_as(
        alphabet=Alphabet(("a", "b"), codebook=np.eye(2, dtype=np.float32)),
        provenance=Provenance("test", fidelity={HELD_OUT: fidelity(rate=0.5)}),
    )
    results = ask(automaton, "best: max_probability(finally yes)")
    texts = [str(results), results._repr_html_(), *(written(results, it) for it in ENDINGS)]
    for text in texts:
        for words in "no better than a constant", "of a codebook":
            assert words in text
    assert "no better than a constant" in results.automaton._repr_html_()


def test_a_search_says_what_it_rests_on_in_every_format(verified, written):
    for text in str(verified), *(written(verified, ending) for ending in ENDINGS):
        assert "2,000 random walks" in text
        assert "with 99% confidence, at most 0.23% of such inputs" in text
        assert "no witness, but one may still exist" in text


def test_the_table_counts_inputs_in_place_of_a_best_chance(checked, verified):
    rows = [" ".join(row.split()) for row in f"{checked}\n{verified}".splitlines()]
    assert "never violated a path fails" in rows
    assert "never violated - 1 of 3 tried fails proved" in rows
    assert "can unknown - 0 of 2,000 tried succeed searched" in rows


def test_every_format_states_the_share_of_unknown_tokens_and_needs_no_automaton(written):
    network = w2f.Network.from_function(
        lambda text: [text.count("a") % 2], vocabulary=["a", "?"], labels=["no", "yes"], unknown="?"
    )
    results = w2f.verify(network, ["a a a zebra"], "q: certain(finally yes) over any{3}")
    for text in str(results), results._repr_html_(), *(written(results, it) for it in ENDINGS):
        assert re.search("25.0% of the sample.{1,5}s tokens are unknown", text)
        assert "4 of 8 inputs fail" in text or text.startswith("{")
    record = json.loads(written(results, ".json"))
    jsonschema.validate(record, SCHEMA)
    assert (record["automaton"], record["unknown_token_share"]) == (None, 0.25)


def test_the_headline_claims_no_more_than_the_evidence(checked, verified):
    assert headline(checked) == "1 of 4 claims is violated on the automaton"
    assert headline(only(checked, "can", "often")) == "Both claims hold on the automaton"
    assert headline(only(checked, "can", "undefined")).startswith("1 of 2 claims is unknown")
    assert headline(only(verified, "often")) == "The claim holds in tests"
    assert "proof was required" in headline(only(as_verified(checked, require="proved"), "often"))


def test_hostile_text_stays_text_in_html(hostile, checked, written):
    plain = Page(written(checked, ".html"))
    for html in written(hostile, ".html"), hostile._repr_html_(), hostile.automaton._repr_html_():
        page = Page(html)
        assert page.tags <= plain.tags | {"ul", "li", "details", "summary"}
        assert not [name for name, _ in page.attributes if name == "src" or name.startswith("on")]
        assert all(it.startswith(("#", "data:")) for name, it in page.attributes if name == "href")
        assert html.replace("\n", "").isprintable()
        assert all(shown(token) in page.text for token in HOSTILE)


def test_hostile_text_stays_text_in_markdown(hostile, checked, written):
    markdown = written(hostile, ".md")
    page = rendered(markdown)
    assert page.tags <= rendered(written(checked, ".md")).tags | {"blockquote"}
    assert markdown.replace("\n", "").isprintable()
    for step, token in enumerate(HOSTILE, 1):
        assert [str(step), shown(token), shown(token)] in [row[:3] for row in page.rows]
    assert all(note in page.text for note in HOSTILE if note.isprintable())


def test_hostile_text_stays_text_in_xml_json_and_the_terminal(hostile, written):
    witness = " ".join(map(shown, HOSTILE))
    assert witness in ElementTree.fromstring(written(hostile, ".xml")).find(".//failure").text
    assert json.loads(written(hostile, ".json"))["results"][0]["witness"] == list(HOSTILE)
    assert witness in str(hostile) and str(hostile).replace("\n", "").isprintable()


def test_markdown_has_no_column_for_an_automaton_that_was_not_used(verified, written):
    bare = replace(verified, results=(replace(verified[0], value=None),), surrogate=None)
    for results, more in (verified, ["Automaton"]), (bare, []):
        heading, first, *_ = rendered(written(results, ".md")).rows
        assert heading == ["Query", "Verdict", *more, "Network", "Evidence"]
        assert first[-1].startswith(f"{results[0].evidence}:")


def test_markdown_has_the_facts_of_the_page(verified, written):
    rows = rendered(written(verified, ".md")).rows
    assert ["4", "a", "yes", "0.050", "yes", "0.200", "decides"] in rows
    assert ["held-out", "100", "90.0% (85.0% to 95.0%)", "60.0%", "70.0%", "20.0%", "10.0%"] in rows


def test_rounding_never_crosses_a_threshold_or_makes_a_certainty():
    assert [number(it) for it in (1 / 3, 0.99996, 1 - 1e-16, 123456.7, 1e-9)] == [
        "0.3333",
        "0.99996",
        "1",
        "123,500",
        "1e-09",
    ]
    assert number(0.0100004, apart_from=[0.01]) == "0.0100004"
    assert number(0.123449, apart_from=[0.12342]) == "0.12345"
    assert list(map(percent, (0, 1e-9, 0.9996, 1))) == ["0%", "<0.1%", ">99.9%", "100%"]


def test_an_unknown_ending_leaves_the_file_alone(checked, tmp_path):
    (path := tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(UsageError, match=r"\.html, \.md, \.json or \.xml"):
        checked.write(path)
    assert path.read_text() == "mine"
