"""DOT, a drawing of the automaton for Graphviz."""

import logging
from typing import BinaryIO

from wfa2formal.automata import Automaton
from wfa2formal.exports.drawing import MAX_DRAWN_STATES, draw
from wfa2formal.exports.formats import AutomatonFormat


def write(automaton: Automaton, stream: BinaryIO) -> None:
    if automaton.states > MAX_DRAWN_STATES:
        logging.getLogger(__name__).warning(
            f"The drawing shows the {MAX_DRAWN_STATES} most visited of {automaton.states:,} "
            "states. The other formats hold them all."
        )
    stream.write(draw(automaton, notes=automaton.provenance.warnings).encode())


FORMAT = AutomatonFormat(".dot", write, ("dot -Tsvg -O {model}",))
