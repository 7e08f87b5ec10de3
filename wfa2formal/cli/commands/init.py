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
        Path | None,
        Option(
            help="A label a line, or JSON; for a language model, its vocabulary. "
            "[default: labels.txt beside WEIGHTS]"
        ),
    ] = None,
    features: Annotated[
        int | None, Option(help="The width of an input, for a network that reads vectors.")
    ] = None,
    output: Annotated[Path, Option("--output", "-o", help="The card to write.")] = Path(
        "network.toml"
    ),
) -> None:
    """Write a commented card for a network, and try it."""
    from wfa2formal.errors import FileError, NetworkError
    from wfa2formal.files import read_text
    from wfa2formal.networks import Network
    from wfa2formal.networks.cards.template import draft_card, write_card

    lines = draft_card(
        output, model, weights, vocabulary=vocabulary, labels=labels, features=features
    )
    write_card(output, lines, task=None)
    try:
        network = Network.from_card(output)
    except (NetworkError, FileError) as error:
        raise NetworkError(f"Wrote {output}, but it does not load yet; edit it. {error}") from error
    write_card(output, lines, network.task)
    inputs = f"{len(network.alphabet):,} tokens" if features is None else f"{features:,} features"
    print(
        f"{read_text(output, 'card')}\n"
        f"Wrote {output}: a {network.task.replace('-', ' ')} with {inputs} and "
        f"{len(network.labels):,} labels.\n{network.description}\n"
        "Check the task, the guessed keys and the defaults against your training.\n"
        "Then put queries such as `share: probability(finally LABEL)` in a file, and run:\n"
        f"wfa2formal verify {output} SAMPLE QUERIES"
    )
