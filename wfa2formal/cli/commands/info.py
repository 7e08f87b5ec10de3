import json

from wfa2formal.cli import options


def info(file: options.AutomatonFile, as_json: options.AsJson = False) -> None:
    """Describe an automaton and its fidelity; list a Moore machine's edges."""
    from wfa2formal.automata.edges import edge_listing
    from wfa2formal.cli import summary
    from wfa2formal.cli.automaton_file import open_automaton

    automaton = open_automaton(file)
    if as_json:
        print(json.dumps(summary.as_json(automaton)))
        return
    print(summary.as_text(automaton))
    if automaton.kind == "moore":
        print(f"\n{edge_listing(automaton)}")
