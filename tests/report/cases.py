"""Results to report on, and a reader of the pages."""

import json
from dataclasses import fields, replace
from html.parser import HTMLParser

import numpy as np

from tests.oracles import build_automaton
from wfa2formal.api.results import Results
from wfa2formal.automata import HELD_OUT, Fidelity, Provenance
from wfa2formal.options import VerificationOptions
from wfa2formal.results import Attempt, Estimate, Refinement, Replay, ResultSet, Verification
from wfa2formal.sequences import Sequences

QUERIES = """
tokens letters = ["a", "b"]
reach: probability(eventually yes within 2)
never: certain(always no) over "b a a" letters{2}
can: possible(finally yes)
undefined: probability(no given false) > 0
often: probability(finally yes) >= 0.25
best: max_probability(finally yes)
"""
HOSTILE = (
    "<script>alert(1)</script>",
    '"><img src=x.png onerror=alert(1)>',
    "a|b`c``",
    "```",
    "\x1b[31m\x00\x07\n# *x*",
    "[link](x.html)",
    "\u202e]]>&amp;\\",
    "[bold]_x_ ~~y~~",
)


def fidelity(rate=0.9, constant=0.6, label="no", confusion=([0, 0, 57], [0, 1, 3], [1, 0, 7])):
    shares = {"observed": 0.7, "asked": 0.2, "guessed": 0.1}
    rates = rate, rate - 0.05, rate + 0.05
    return Fidelity(100, 100, *rates, *rates, label, constant, 0.8, list(confusion), shares)


def two_as(**changes):
    """Says yes from the first "a a" on. Two of the sample's four inputs end so."""
    sample = [[(0, 1), (0, 2)], [(1, 0)], [(0, 1), (1, 0)], [(1, 0), (0, 1), (0, 2)]]
    automaton = build_automaton(
        [[1, 0], [2, 0], [2, 2]],
        [0, 0, 1],
        sample=sample,
        scores=[[0.9, 0.1], [0.7, 0.3], [0.2, 0.8]],
        examples=Sequences.from_lengths(np.zeros(3, int), np.arange(3)),
        provenance=Provenance("test", seed=7, fidelity={HELD_OUT: fidelity()}),
    )
    return replace(automaton, **changes)


def hostile():
    """An automaton whose tokens, labels, state names and notes are all markup, and its queries."""
    places = range(len(HOSTILE))
    measured = fidelity(0.5, 0.6, HOSTILE[0], [[place, place, 1] for place in places])
    automaton = build_automaton(
        [list(places)] * len(HOSTILE),
        places,
        tokens=HOSTILE,
        labels=HOSTILE,
        state_names=HOSTILE,
        sample=[[(place, place) for place in places]],
        examples=Sequences.from_lengths(np.array(places), np.ones(len(HOSTILE), int)),
        provenance=Provenance(HOSTILE[1], notes=list(HOSTILE), fidelity={HELD_OUT: measured}),
    )
    quoted = list(map(json.dumps, HOSTILE))
    everything = " ".join(f"[{token}]" for token in quoted)
    lines = [f"all: certain(false) over {everything}  # </pre> ``` \x1b[2J"]
    lines += [f"_q{n}_: possible(eventually label({it}))" for n, it in enumerate(quoted)]
    return automaton, "\n".join(lines)


def as_verified(results, **options):
    """The results of QUERIES as if a network had been run, with every level of evidence."""
    scores = np.array([[1 - yes, yes] for yes in (0.11, 0.12, 0.13, 0.44, 0.95, 0.96)])
    found = {
        "reach": {"evidence": "tested", "network": Estimate(0.12, 0.1, 0.14, 2000)},
        "never": {
            "evidence": "proved",
            "replay": Replay(scores, scores.argmax(axis=1), False, 4),
            "attempts": (Attempt("candidates from the automaton", 3, 15, witnesses=1),),
        },
        "can": {
            "verdict": "unknown",
            "evidence": "searched",
            "witness": None,
            "witness_path": None,
            "network": Estimate(0, 0, 0.00221, 2000),
            "attempts": (Attempt("random inputs", 2000, 9000),),
        },
        "undefined": {"evidence": "inconclusive"},
        "often": {"evidence": "tested", "network": Estimate(0.5, 0.47, 0.53, 2000)},
        "best": {},
    }
    run = Verification(
        options=VerificationOptions(kind="moore", seed=5, **options),
        network_digest="a" * 64,
        network_description="The network is stepped.",
        sample_digest="b" * 64,
        calls=4015,
        refinements=(Refinement(("reach",), 12, 2, 3, 11, kept=True),),
    )
    answers = tuple(replace(one, **found[one.name]) for one in results)
    parts = {it.name: getattr(results, it.name) for it in fields(ResultSet)}
    return Results.of(ResultSet(**parts | {"results": answers, "verification": run}))


class Page(HTMLParser):
    """The tags, attributes, text and table rows of some HTML."""

    def __init__(self, html):
        super().__init__()
        self.tags, self.attributes, self.pieces, self.rows, self._cell = set(), [], [], [], None
        self.feed(html)
        self.text = " ".join("".join(self.pieces).split())
        self.rows = [[" ".join("".join(cell).split()) for cell in row] for row in self.rows]

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes += attributes
        if tag == "tr":
            self.rows.append([])
        elif tag in ("td", "th"):
            self.rows[-1].append(cell := [])
            self._cell = cell

    def handle_endtag(self, tag):
        if tag in ("td", "th"):
            self._cell = None

    def handle_data(self, data):
        self.pieces.append(data)
        if self._cell is not None:
            self._cell.append(data)
