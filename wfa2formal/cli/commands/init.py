from pathlib import Path
from typing import Annotated

from typer import Argument, Option


def init(
    model: Annotated[str, Argument(metavar="MODEL", help="model.py, model.py:Name or model.onnx.")],
    weights: Annotated[
        Path | None, Argument(metavar="WEIGHTS", help="A safetensors file or a state dict.")
    ] = None,
    vocabulary: Annotated[
        Path | None, Option(help="A token a line, or JSON. [default: vocab.txt beside WEIGHTS]")
    ] = None,
    labels: Annotated[
        Path | None, Option(help="A label a line, or JSON. [default: labels.txt beside WEIGHTS]")
    ] = None,
    output: Annotated[Path, Option("--output", "-o", help="The card to write.")] = Path(
        "network.toml"
    ),
) -> None:
    """Write a commented card for a network, and try it."""
    from wfa2formal.networks.drafting import write_card

    network = write_card(output, model, weights, vocabulary, labels)
    print(
        f"Wrote {output}: a {network.task} with {len(network.alphabet):,} tokens and "
        f"{len(network.labels):,} labels.\n{network.description}\n"
        "Check the card's task and its guessed keys, then run: "
        f"wfa2formal extract {output} SAMPLE -o network.wfa"
    )
