"""Ask formal questions of a trained recurrent network.

Names load on first use, so that `check` and `export` never import torch.
"""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

_HOMES = {
    "Automaton": "automata",
    "load": "api.automata",
    "read_sequences": "samples",
    "Network": "networks",
    "Outputs": "networks",
    "Stepper": "networks",
    "extract": "api.extracting",
    "score": "extraction",
    "explain": "explanation",
    "learning_analysis": "extraction.learning",
    "LearningAnalysis": "extraction.learning",
    "edge_listing": "automata.edges",
    "check": "api.checking",
    "reach_probabilities": "checking",
    "Result": "results",
    "Results": "api.results",
    "export": "exports",
    "verify": "api.verifying",
    "compare": "api.comparing",
    "closed_loop": "api.looping",
    "assert_holds": "api.verifying",
    "from_arrays": "api.automata",
    "from_aalpy": "api.automata",
    "to_aalpy": "automata.aalpy_bridge",
    "read_aalpy_dot": "api.automata",
    "Wfa2FormalError": "errors",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
