"""Opening the FILE of a command."""

from pathlib import Path

from wfa2formal.automata import Automaton, load


def open_automaton(path: Path) -> Automaton:
    """A `.wfa` file or, by its ending, a DFA or Moore machine in AALpy's DOT."""
    if path.suffix.lower() not in (".dot", ".gv"):
        return load(path)
    from wfa2formal.automata.aalpy_bridge import read_aalpy_dot

    return read_aalpy_dot(path)
