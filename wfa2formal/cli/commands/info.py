import json

from wfa2formal.cli import options


def info(file: options.AutomatonFile, as_json: options.AsJson = False) -> None:
    """Describe an automaton and its fidelity."""
    from wfa2formal.automata import load
    from wfa2formal.cli import summary

    automaton = load(file)
    print(json.dumps(summary.as_json(automaton)) if as_json else summary.as_text(automaton))
