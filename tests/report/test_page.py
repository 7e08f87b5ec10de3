import json
import os
import re
import shutil
import subprocess
from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Thread

import numpy as np
import pytest
from scipy.sparse import csr_array

from tests.oracles import build_automaton
from tests.report.cases import Page, fidelity, two_as
from wfa2formal.alphabet import Alphabet
from wfa2formal.automata import HELD_OUT, Automaton, Observed, Provenance
from wfa2formal.report.plots import Axis
from wfa2formal.sequences import Sequences


def test_a_witness_is_shown_step_by_step(checked, verified, written):
    rows = Page(written(checked, ".html")).rows
    assert ["2", "a", "no", "0.700", "q1"] in rows
    assert ["3", "a decides", "yes", "0.200", "q2"] in rows
    # The network decides one step later, and it has the last word.
    rows = Page(written(verified, ".html")).rows
    assert ["3", "a", "no", "0.560", "yes", "0.200", "q2"] in rows
    assert ["4", "a decides", "yes", "0.050", "yes", "0.200", "q2"] in rows


def test_a_long_witness_keeps_its_ends_and_the_deciding_step(ask, written):
    results = ask(two_as(), 'long: certain(always no) over "b"{300} "a a" "b"{300}')
    rows = [row for row in Page(written(results, ".html")).rows if row[0].isdigit()]
    assert [int(row[0]) for row in rows] == [*range(1, 5), *range(299, 306), *range(599, 603)]
    assert [row[0] for row in rows if "decides" in row[1]] == ["302"]


def test_the_empty_input_is_a_counterexample_too(ask, written):
    results = ask(two_as(), "some: certain(eventually no) over any*")
    assert "Counterexample: the empty input" in Page(written(results, ".html")).text


def test_the_page_has_trust_drawing_states_and_recipe(verified, written):
    html = written(verified, ".html")
    page = Page(html)
    assert ["no", "57", "3"] in page.rows and ["yes", "7", "0"] in page.rows
    assert "got 11 right and was kept" in page.text
    assert ["q2", "yes", "16.7%", "a a"] in page.rows  # 2 of the sample's 12 prefixes
    for words in "85.0% to 95.0%", "b:no", "3. a", "counterexample of never", "tokens letters":
        assert words in page.text
    assert html == written(verified, ".html")


def test_plots_put_the_numbers_where_they_belong(verified, written):
    html = written(verified, ".html")
    often = html[html.index('id="query-5"') : html.index('id="query-6"')]
    assert re.findall(r">([\d.]+)</text>", often) == ["0", "0.2", "0.4", "0.6"]
    ends = re.search(r'"interval" x1="(.*?)%" x2="(.*?)%"', often).groups()
    assert list(map(float, ends)) == pytest.approx([47 / 0.6, 53 / 0.6], abs=0.01)
    points = re.search(r'<polyline points="(.*?)"', html)[1].split()
    across, down = np.array([point.split(",") for point in points], float).T
    assert across.tolist() == list(range(5, 101, 5))
    assert (100 - down) / 100 * 0.5 == pytest.approx(verified["reach"].curve, abs=1e-3)


@pytest.mark.parametrize("top", [0, 1e-12, 0.03, 0.5, 0.7, 1, 14.4, 1e9])
def test_an_axis_covers_its_values(top):
    ticks = Axis.covering([top]).ticks
    assert 3 <= len(ticks) <= 6 and ticks[-1] >= top * (1 - 1e-9)


def test_an_imported_automaton_has_no_fidelity_weights_or_examples(ask, written):
    results = ask(build_automaton([[1, 0], [1, 1]], [0, 1]), "can: possible(finally yes)")
    page = Page(written(results, ".html"))
    assert "no comparison with a network" in page.text and ["q1", "yes"] in page.rows
    assert "no comparison with a network" in written(results, ".md")


def large(states=3000, tokens=8, labels=30):
    rng = np.random.default_rng(0)
    successor, top = rng.integers(states, size=(states, tokens)), np.arange(states) % labels
    source, token = np.divmod(np.arange(successor.size), tokens)
    counts = rng.integers(1, 9, successor.size)
    confusion = [[label, (label + 1) % labels, 1 + label] for label in range(labels)]
    return Automaton(
        kind="moore",
        task="classifier",
        alphabet=Alphabet(tuple(f"token{number}" for number in range(tokens))),
        labels=tuple(f"label{number}" for number in range(labels)),
        start=0,
        token_class=np.arange(tokens),
        row_of=successor,
        rows=csr_array(np.eye(states)),
        row_source=np.zeros_like(successor),
        top=top,
        scores=np.eye(labels)[top],
        final=np.eye(labels)[top],
        provenance=Provenance("test", fidelity={HELD_OUT: fidelity(confusion=confusion)}),
        observed=Observed(source, token, successor.ravel(), counts, np.full(states, 4)),
        examples=Sequences.from_lengths(
            rng.integers(tokens, size=40 * states), np.full(states, 40)
        ),
    )


def test_a_large_automaton_gets_a_summary_and_a_small_page(ask, written):
    queries = [f"p{n}: probability(eventually label{n} within 5) <= 0.5" for n in range(25)]
    queries += [f"c{n}: certain(always not label{n}) over any{{3}}" for n in range(25)]
    html = written(ask(large(), "\n".join(queries)), ".html")
    page = Page(html)
    assert len(html.encode()) < 3_000_000
    assert "7 of the 3,000 states are drawn" in page.text
    assert sum(bool(re.fullmatch(r"q\d+", row[0])) for row in page.rows) == 3000
    matrix = [row[1:] for row in page.rows if len(row) == 13][1:]
    assert np.array(matrix, int).sum() == sum(range(1, 31))


def test_notebook_styles_are_scoped(checked):
    for html in checked._repr_html_(), checked.automaton._repr_html_():
        styles = re.search(r"<style>(.*)</style>", html, re.DOTALL)[1]
        assert re.findall(r"^[^\s/}].*", styles, re.MULTILINE) == [".w2f {"]


def browse(path):
    """The console's messages, and the addresses that the page itself asked for."""
    browser = shutil.which("chromium") or shutil.which("chromium-browser")
    if browser is None:
        pytest.skip("Chromium is not on PATH")
    log = path.with_suffix(".net.json")
    flags = [
        "--headless",
        "--disable-gpu",
        "--disable-quic",
        "--no-first-run",
        "--disable-background-networking",
        "--disable-component-update",
        "--disable-sync",
        "--enable-logging=stderr",
        "--dump-dom",
    ]
    flags += [f"--user-data-dir={path.with_suffix('')}", f"--log-net-log={log}"]
    flags += ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]  # stay on this host
    flags += ["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)
    run = subprocess.run(
        [browser, *flags, path.as_uri()], capture_output=True, text=True, check=True, timeout=120
    )
    assert "How to repeat it" in run.stdout
    events = [event.get("params", {}) for event in json.loads(log.read_text())["events"]]
    # The browser's own requests have no initiator, and those of a file have the opaque one.
    asked = [event["url"] for event in events if event.get("initiator") == "null"]
    return [line for line in run.stderr.splitlines() if ":CONSOLE" in line], asked


def test_chromium_logs_no_error_and_requests_nothing(verified, hostile, tmp_path):
    for name, results in ("plain", verified), ("hostile", hostile):
        results.write(path := tmp_path / f"{name}.html")
        assert browse(path) == ([], [])


def test_the_browser_test_sees_errors_and_requests(tmp_path):
    with HTTPServer(("127.0.0.1", 0), BaseHTTPRequestHandler) as server:
        Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            address, path = f"http://127.0.0.1:{server.server_port}/", tmp_path / "bad.html"
            path.write_text(f'How to repeat it<img src="{address}"><svg><path d="oops"/></svg>')
            messages, asked = browse(path)
        finally:
            server.shutdown()
    assert "oops" in "".join(messages) and set(asked) == {address}
