"""Opening the FILE of a command."""

import logging
from dataclasses import replace
from pathlib import Path

from wfa2formal.automata import Automaton, load


def open_automaton(path: Path) -> Automaton:
    """A `.wfa` file or, by its ending, a machine in AALpy's or LearnLib's DOT."""
    if path.suffix.lower() not in (".dot", ".gv"):
        return load(path)
    from wfa2formal.automata.aalpy_bridge import read_aalpy_dot

    return read_aalpy_dot(path)


def open_to_read_text(path: Path, card: Path | None) -> Automaton:
    """The automaton, with the card's tokenizer if there is a card. Passes on its warnings."""
    automaton = open_automaton(path)
    for warning in automaton.provenance.warnings:
        logging.getLogger(__name__).warning(warning)
    if card is None:
        return automaton
    from wfa2formal.networks import Network

    network = Network.from_card(card)
    network.require_fit(automaton.alphabet)
    tokenizer, normalise = network.alphabet.tokenizer, network.alphabet.normalise
    alphabet = replace(automaton.alphabet, tokenizer=tokenizer, normalise=normalise)
    return replace(automaton, alphabet=alphabet)
