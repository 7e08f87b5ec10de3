"""UMB, the binary format that PRISM and Storm both load fastest."""

from typing import BinaryIO

from wfa2formal.exports.documents import Document
from wfa2formal.exports.formats import PRISM_OPTIONS, ModelFormat
from wfa2formal.markov import write_umb


def write(document: Document, stream: BinaryIO) -> None:
    model = document.model
    write_umb(model, stream, actions=document.actions if model.kind == "mdp" else None)


FORMAT = ModelFormat(
    ".umb",
    write,
    (
        f"prism -importmodel {{model}} {{properties}} {PRISM_OPTIONS}",
        "storm --explicit-umb {model} --prop {properties} --sound",
    ),
)
