"""Writing a first, commented card for a model file and its weights."""

import json
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from wfa2formal.errors import FileError, NetworkError, UsageError
from wfa2formal.files import replacing, require_writable
from wfa2formal.networks.cards.user_code import definitions, resolve, running
from wfa2formal.networks.names import read_names

_TITLE = "# Paths are relative to this card. Loading it runs the Python that it names."
_USUAL_FILES = {"vocabulary": ("vocab", "vocabulary", "tokenizer"), "labels": ("labels", "classes")}
# For each optional token: what it is usually called, an example and its meaning.
_TOKENS = {
    "unknown": ("unk|unknown|oov", "<unk>", "stands for tokens outside the vocabulary"),
    "padding": ("pad|padding", "<pad>", "never an input token"),
    "start": ("s|sos|bos|start|cls", "<s>", "fed before every sequence"),
    "end": ("/s|eos|end|sep", "</s>", "fed last to a classifier; a language model's stop label"),
}


def draft_card(
    path: Path,
    model: str,
    weights: Path | None,
    *,
    vocabulary: Path | None,
    labels: Path | None,
    features: int | None,
) -> list[str]:
    """The lines of a card for `path`, all but its task."""
    require_writable(path)
    if path.exists():
        raise FileError(f"{path} exists already. Remove it, or choose another name with -o.")
    if vocabulary is not None and features is not None:
        raise UsageError("A network reads tokens or vectors. Give --vocabulary or --features.")
    place, _, name = model.rpartition(":") if re.search(r":[\w.]+$", model) else (model, "", "")
    beside = (weights or Path(place)).parent
    files = {
        key: given or _usual_file(beside, key)
        for key, given in (("vocabulary", vocabulary), ("labels", labels))
    }
    known = {key: read_names(file, key) if file.exists() else () for key, file in files.items()}
    guesses = _special_tokens(known["vocabulary"], known["labels"])
    arguments: list[str] = []
    if not place.lower().endswith(".onnx"):
        if weights is None:
            raise NetworkError(f"Name the weights too: wfa2formal init {model} WEIGHTS.")
        padding = known["vocabulary"].index(guesses["padding"]) if "padding" in guesses else None
        name, arguments = _module(place, name, weights, padding)
    if place.lower().endswith((".py", ".onnx")):
        place = _relative(Path(place), path)
    inputs = [
        _line("vocabulary", _relative(files["vocabulary"], path), "a token a line, from id 0"),
        *_token_lines(guesses),
        "# " + _line("tokenizer", "characters", "or tokenizer.json, or text.py:split"),
        "# " + _line("normalise", True, "mend letter case, attached punctuation and curly quotes"),
    ]
    if features is not None:
        inputs = [_line("features", features, "the width of an input vector")]
    return [
        _line("module", f"{place}:{name}" if name else place),
        *([_line("weights", _relative(weights, path))] if weights else []),
        *inputs,
        _line("labels", _relative(files["labels"], path), "in the order of the outputs"),
        "# " + _line("outputs", "logits", "or log-probabilities, probabilities, sigmoid"),
        *arguments,
    ]


def write_card(path: Path, lines: list[str], task: str | None) -> None:
    line = _line("task", task or "classifier", "classifier, tagger or language-model")
    with replacing(path) as stream:
        stream.write("\n".join([_TITLE, line if task else f"# {line}", *lines, ""]).encode())


def _module(place: str, name: str, path: Path, padding: int | None) -> tuple[str, list[str]]:
    """The class in a file that fits the weights, and its [arguments] table."""
    from torch import nn

    from wfa2formal.networks.cards.constructors import infer_arguments, open_parameters
    from wfa2formal.networks.pytorch.checkpoints import read_weights

    weights = read_weights(path)
    if name:
        factories = {name: resolve(f"{place}:{name}", Path())}
    else:
        factories = {
            key: value
            for key, value in definitions(place, Path()).items()
            if isinstance(value, type)
            and issubclass(value, nn.Module)
            and not value.__module__.startswith("torch.")
        }
    with running(f"Trying {place}", Path(place).parent, "Write the card by hand."):
        fits = {key: infer_arguments(factory, weights) for key, factory in factories.items()}
    names = [key for key, fit in fits.items() if fit.exact] or list(fits)
    if len(names) != 1:
        raise NetworkError(
            f"{place} defines the modules {names}. Name the class or factory, as in {place}:Name."
        )
    values, lines = fits[names[0]].values, ["", "[arguments]"]
    for key, parameter in open_parameters(factories[names[0]]).items():
        if key in values:
            lines.append(_line(key, values[key]))
        elif padding is not None and re.fullmatch(r"pad(ding)?_?(token_)?(id|idx|index)", key):
            lines.append(_line(key, padding, "the id of `padding` (guessed)"))
        elif parameter.default is parameter.empty:
            lines.append(f"# {key} = ...  needed, but the weights do not show it")
        elif isinstance(parameter.default, str | int | float):
            lines.append("# " + _line(key, parameter.default, "the default; is it as in training?"))
    return names[0], lines


def _special_tokens(vocabulary: tuple[str, ...], labels: tuple[str, ...]) -> dict[str, str]:
    """For each optional key, the first token with a name that is usual for it."""
    return {
        key: token
        for key, (pattern, _, _) in _TOKENS.items()
        for token in reversed(vocabulary + (labels if key == "end" else ()))
        if token[:1] in "<[" and re.fullmatch(rf".({pattern})[>\]]", token, re.I)
    }


def _token_lines(guesses: dict[str, str]) -> Iterator[str]:
    for key, (_, example, meaning) in _TOKENS.items():
        if key in guesses:
            yield _line(key, guesses[key], f"{meaning} (guessed)")
        else:
            yield "# " + _line(key, example, meaning)


def _usual_file(folder: Path, key: str) -> Path:
    paths = [folder / f"{stem}{end}" for stem in _USUAL_FILES[key] for end in (".txt", ".json")]
    return next(filter(Path.exists, paths), paths[0])


def _relative(file: Path, card: Path) -> str:
    return Path(os.path.relpath(file.resolve(), card.resolve().parent)).as_posix()


def _line(key: str, value: Any, comment: str = "") -> str:
    # JSON's strings, numbers and lists are TOML too.
    setting = f"{key} = {json.dumps(value, ensure_ascii=False)}"
    return f"{setting:<30} # {comment}" if comment else setting
