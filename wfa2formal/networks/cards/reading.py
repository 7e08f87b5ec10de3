"""Reading a card, and building the network that it names."""

import re
import tomllib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from wfa2formal.errors import NetworkError, suggestion
from wfa2formal.files import FilePath, read_text
from wfa2formal.networks.cards.user_code import resolve, running
from wfa2formal.networks.names import read_names
from wfa2formal.networks.onnx.contents import ModelFile

_TEXT_KEYS = "task module weights unknown padding start end outputs tokenizer input_axes mask"
KEYS: dict[str, tuple[type, ...]] = dict.fromkeys(_TEXT_KEYS.split(), (str,)) | {
    "vocabulary": (str, list),
    "labels": (str, list),
    "output_key": (str, int),
    "state_key": (str, int, list),
    "unused_rows": (int,),
    "normalise": (bool,),
    "quantise": (bool,),
    "features": (int, list),
    "low": (int, float, list),
    "high": (int, float, list),
    "codebook": (int,),
    "arguments": (dict,),
}
_TYPE_NAMES = {
    str: "text in quotes",
    list: "a list",
    int: "a whole number",
    float: "a decimal number",
    dict: "a table",
    bool: "true or false",
}


def read_card(path: FilePath) -> dict[str, Any]:
    """The keys of a card, checked for their names and types."""
    try:
        card = tomllib.loads(read_text(path, "card"))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise NetworkError(
            f"This is not valid TOML: {error}. Put text in straight quotes, and write paths with /."
        ) from error
    for key, value in card.items():
        if key not in KEYS:
            raise NetworkError(
                f"The key {key!r} is unknown.{suggestion(key.lower(), KEYS)} The keys are "
                f"{', '.join(KEYS)}; the module's own go under [arguments]."
            )
        if type(value) not in KEYS[key]:
            allowed = " or ".join(_TYPE_NAMES[kind] for kind in KEYS[key])
            raise NetworkError(f"`{key}` is {value!r}; it must be {allowed}.")
    for key in ("module", "labels"):
        if key not in card:
            raise NetworkError(f"The key `{key}` is missing. Add it above [arguments].")
    return card


def card_files(path: FilePath) -> list[Path]:
    """A card and the files that it names, which no output may replace."""
    with naming(path):
        card = read_card(path)
    values = (card.get(key) for key in ("module", "weights", "vocabulary", "labels", "tokenizer"))
    names = (re.sub(r"(?<=\.py):.*", "", value) for value in values if isinstance(value, str))
    files = [Path(path), *(Path(path).parent / name for name in names)]
    graphs = (
        ModelFile(file) for file in files if file.suffix.lower() == ".onnx" and file.is_file()
    )
    return files + [weights for graph in graphs for weights in graph.weight_files]


@contextmanager
def naming(path: FilePath) -> Iterator[None]:
    """Begin each complaint about a network with the name of its card."""
    try:
        yield
    except NetworkError as error:
        raise NetworkError(f"{path}: {error}") from error


def open_card(path: FilePath) -> tuple[Any, dict[str, Any]]:
    """The network that a card names (for ONNX, its path) and the options that go with it."""
    card, folder = read_card(path), Path(path).parent.resolve()  # ".." must follow links
    for key in ("vocabulary", "labels"):
        if isinstance(card.get(key), str):
            card[key] = read_names(folder / card[key], key)
    if (tokenizer := card.get("tokenizer", "")).endswith(".json"):
        card["tokenizer"] = folder / tokenizer
    elif ":" in tokenizer:
        card["tokenizer"] = resolve(tokenizer, folder)
    reference, weights = card.pop("module"), card.pop("weights", None)
    arguments, quantise = card.pop("arguments", {}), card.pop("quantise", False)
    if reference.lower().endswith(".onnx"):
        network = folder / reference
    else:
        network = _build(reference, folder, arguments)
    if hasattr(network, "load_state_dict"):
        from wfa2formal.networks.pytorch import quantisation
        from wfa2formal.networks.pytorch.weights import load_weights

        if weights is not None:
            load_weights(network, folder / weights)
        elif network.state_dict() and not quantisation.comes_trained(
            network, lambda: _build(reference, folder, arguments)
        ):
            raise NetworkError("The key `weights` is missing. Add it above [arguments].")
        network = quantisation.quantised(network) if quantise else network
    elif weights is not None or quantise:
        key = "quantise" if quantise else "weights"
        raise NetworkError(f"{reference} is no PyTorch module, so it takes no `{key}`.")
    return network, card


def _build(reference: str, folder: Path, arguments: dict[str, Any]) -> Any:
    factory = resolve(reference, folder)
    advice = "[arguments] must hold its arguments, and the card's other keys must stand above it."
    with running(f"Calling {reference}", folder, advice):
        return factory(**arguments)
