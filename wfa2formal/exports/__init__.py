"""Automata as files that PRISM, Storm and Graphviz read."""

from wfa2formal.exports.documents import Document
from wfa2formal.exports.exporter import export
from wfa2formal.exports.formats import AutomatonFormat, ModelFormat

__all__ = ["AutomatonFormat", "Document", "ModelFormat", "export"]
