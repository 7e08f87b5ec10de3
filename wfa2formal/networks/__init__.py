"""Trained networks, whatever they are written in, behind one batched interface."""

from wfa2formal.networks.backend import Capability, States, Stepper
from wfa2formal.networks.cards.reading import card_files
from wfa2formal.networks.network import Network, require_network
from wfa2formal.networks.outputs import Outputs

__all__ = ["Capability", "Network", "Outputs", "States", "Stepper", "card_files", "require_network"]
