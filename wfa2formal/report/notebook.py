"""Fragments of the HTML report, for notebooks. Their styles touch nothing around them."""

from wfa2formal.automata import Automaton
from wfa2formal.checking import Results
from wfa2formal.report.page import fill


def results_html(results: Results) -> str:
    return fill("notebook_results.html.jinja", results.automaton, results)


def automaton_html(automaton: Automaton) -> str:
    return fill("notebook_automaton.html.jinja", automaton, ())
