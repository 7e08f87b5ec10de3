"""Markov chains and MDPs whose one property answers a query about an automaton."""

from wfa2formal.markov.compiling import (
    Compiler,
    Problem,
    compile_queries,
    input_layout,
    input_model,
)
from wfa2formal.markov.model import END, NONE, Model, Property
from wfa2formal.markov.product import Product, WitnessPath
from wfa2formal.markov.umb import write_umb

__all__ = [
    "END",
    "NONE",
    "Compiler",
    "Model",
    "Problem",
    "Product",
    "Property",
    "WitnessPath",
    "compile_queries",
    "input_layout",
    "input_model",
    "write_umb",
]
