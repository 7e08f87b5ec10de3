"""What a network reads and answers: its vocabulary, markers, labels and task."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, Self, TypedDict, get_args
from unicodedata import normalize

import numpy as np

from wfa2formal.alphabet import Alphabet, Task, Tokenizer
from wfa2formal.alphabet.features import Box, per_feature, require_ordered
from wfa2formal.errors import NetworkError, suggestion
from wfa2formal.files import FilePath, read_text
from wfa2formal.networks.names import Names, ordered_names
from wfa2formal.networks.outputs import OutputKind, shown

# Of the input in one call. Without time, the network takes one step a call.
InputAxes = Literal["batch,time", "time,batch", "time", "batch", "batch,1", "1,batch"]
MaskMeaning = Literal["tokens", "padding"]  # where a mask is true

MAX_CODEBOOK = 4096  # k-means then has about a dozen vectors for each centre
_TOKEN_KEYS = ("unknown", "padding", "start", "end")


class Options(TypedDict, total=False):
    """The keys of a card that every constructor of `Network` also takes."""

    task: Task
    unknown: str
    padding: str
    start: str
    end: str
    outputs: OutputKind
    tokenizer: FilePath | Callable[[str], Sequence[str]]
    normalise: bool
    features: int | Sequence[str]
    low: float | Sequence[float]
    high: float | Sequence[float]
    codebook: int


class GraphOptions(Options, total=False):
    """With those that say how to call an ONNX graph, where trials leave a doubt."""

    input_axes: InputAxes
    output_key: str | int
    mask: MaskMeaning
    state_key: str | int | Sequence[str | int]


class ModuleOptions(GraphOptions, total=False):
    """With those that only a PyTorch module takes."""

    unused_rows: int


@dataclass(frozen=True)
class Signature:
    vocabulary: tuple[str, ...]  # empty where the network reads vectors
    labels: tuple[str, ...]
    task: Task | None = None
    unknown: str | None = None
    padding: str | None = None
    start: str | None = None
    end: str | None = None
    outputs: OutputKind | None = None
    tokenizer: FilePath | Callable[[str], Sequence[str]] | None = None
    normalise: bool | None = None
    features: int | None = None
    codebook: int = 64
    input_axes: InputAxes | None = None
    output_key: str | int | None = None
    mask: MaskMeaning | None = None
    state_key: str | int | Sequence[str | int] | None = None
    unused_rows: int = 0
    feature_names: tuple[str, ...] = ()
    low: float | Sequence[float] | None = None
    high: float | Sequence[float] | None = None

    @classmethod
    def of(cls, vocabulary: Names, labels: Names, options: Options, kind: type = Options) -> Self:
        names = ordered_names(vocabulary, "vocabulary"), ordered_names(labels, "labels")
        keys: dict[str, Any] = {key: value for key, value in options.items() if value is not None}
        for key, value in keys.items():
            if key not in kind.__annotations__:
                raise NetworkError(
                    f"This kind of network takes no `{key}`."
                    + suggestion(key, kind.__annotations__)
                )
            if key in _TOKEN_KEYS:
                keys[key] = _spelling(str(value), names[0] + names[1])
        if not isinstance(keys.get("features", 0), int | np.integer):
            keys["feature_names"] = _feature_names(keys["features"])
            keys["features"] = len(keys["feature_names"])
        return cls(*names, **keys)

    def __post_init__(self) -> None:
        kinds = {"task": Task, "outputs": OutputKind, "input_axes": InputAxes, "mask": MaskMeaning}
        for key, allowed in zip(kinds, map(get_args, kinds.values()), strict=True):
            if (value := getattr(self, key)) not in (None, *allowed):
                raise NetworkError(
                    f"`{key}` is {value!r}; it must be one of {', '.join(map(repr, allowed))}."
                    + suggestion(str(value), allowed)
                )
        if not isinstance(self.normalise, bool | None):
            raise NetworkError(f"`normalise` is {self.normalise!r}; it must be true or false.")
        if bool(self.vocabulary) == (self.features is not None):
            raise NetworkError(
                "Give either `vocabulary`, for a network that reads tokens, or `features`, the "
                "width of the vectors that it reads."
            )
        if self.features is not None and self.features < 1:
            raise NetworkError(f"`features` is {self.features}; it must be at least 1.")
        if not 2 <= self.codebook <= MAX_CODEBOOK:
            raise NetworkError(f"`codebook` is {self.codebook}; it must be 2 to {MAX_CODEBOOK}.")
        if len(self.labels) < 2:
            raise NetworkError(
                "A network needs at least two labels. If it has a single output value, name both "
                "classes: the value belongs to the second."
            )
        self._check_markers()
        if self.features is not None:
            self.limits()
        elif self.low is not None or self.high is not None:
            raise NetworkError("`low` and `high` go with `features`, and not with a vocabulary.")

    def limits(self, sample: np.ndarray | None = None) -> Box:
        """From `low` to `high`. One that is not given is that of the sample's vectors, or none."""
        assert self.features is not None
        usual, remedy = Box.whole(self.features), "Swap or correct them."
        if sample is not None:
            usual = Box(sample.min(axis=0).astype(float), sample.max(axis=0).astype(float))
            remedy = "One of them is the sample's, since the card lacks it. Give both."
        try:
            low, high = (
                end if value is None else per_feature(key, value, self.features)
                for key, value, end in zip(Box._fields, (self.low, self.high), usual, strict=True)
            )
            require_ordered(Box(low, high), self.feature_names, remedy)
        except ValueError as error:
            raise NetworkError(str(error)) from None
        return Box(low, high)

    def _check_markers(self) -> None:
        for key in _TOKEN_KEYS:
            token = getattr(self, key)
            stops = key == "end" and self.predicts_tokens
            known = self.labels if stops else self.vocabulary
            if token is not None and token not in known:
                raise NetworkError(
                    f"`{key}` is {token!r}, which is not in the "
                    f"{'labels' if stops else 'vocabulary'}.{suggestion(token, known)}"
                )
        if self.unknown in self.markers:
            raise NetworkError(
                f"{self.unknown!r} is both `unknown` and a marker, and markers are never input "
                "tokens. Remove one of the two keys."
            )
        if self.vocabulary and not len(self.input_ids):
            raise NetworkError("The vocabulary holds only markers. Add the network's tokens.")

    @cached_property
    def markers(self) -> tuple[str, ...]:
        markers = (self.start, self.end, self.padding)
        return tuple(dict.fromkeys(marker for marker in markers if marker is not None))

    @cached_property
    def input_ids(self) -> np.ndarray:
        """The vocabulary id of each token of the alphabet."""
        return np.flatnonzero([token not in self.markers for token in self.vocabulary])

    @cached_property
    def predicts_tokens(self) -> bool:
        """Whether it is a language model by its task or, failing that, by a label for stopping."""
        if self.task is not None:
            return self.task == "language-model"
        return self.end in self.labels and self._labels_are_tokens

    @property
    def _labels_are_tokens(self) -> bool:
        return bool(self.vocabulary) and {*self.vocabulary} <= {*self.labels, *self.markers}

    def inferred_task(self, every_step: bool) -> Task:
        """The declared task, or the likeliest for the labels, markers and shape of the output."""
        if self.task is not None:
            return self.task
        if self.predicts_tokens:
            return "language-model"
        if not every_step:
            return "classifier"
        if self.end is not None:
            raise NetworkError(
                f"The network gives an output at each step and has the `end` token {self.end!r}. "
                'Set `task` to "classifier" if its answer is read after that token, or to "tagger".'
            )
        return "language-model" if self._labels_are_tokens else "tagger"

    def alphabet(self) -> Alphabet:
        """The input tokens; none yet for a network that reads vectors."""
        ids = np.setdiff1d(np.arange(len(self.vocabulary)), self.input_ids)
        return Alphabet(
            tuple(token for token in self.vocabulary if token not in self.markers),
            unknown=self.unknown,
            markers=self.markers,
            tokenizer=_tokenizer(self.tokenizer),
            normalise=self.normalise,
            marker_ids=tuple(ids.tolist()),
        )

    def shown(self, inputs: np.ndarray) -> str:
        """One of the network's own inputs, for a message."""
        if not self.vocabulary:
            return f"{len(inputs)} vectors, the last {shown(inputs[-1:].ravel())}"
        tokens = [self.vocabulary[number] for number in inputs[-30:]]
        return f"{tokens}" if len(inputs) <= 30 else f"{len(inputs)} tokens that end in {tokens}"

    @property
    def state_paths(self) -> tuple[str, ...] | None:
        """The results that `state_key` names."""
        if (key := self.state_key) is None:
            return None
        return tuple(map(str, key if isinstance(key, list | tuple) else [key]))

    @property
    def frame_length(self) -> int:
        return len(self.opening) + len(self.closing)

    @cached_property
    def opening(self) -> np.ndarray:
        """The ids fed before every sequence."""
        return self._ids(self.start)

    @cached_property
    def closing(self) -> np.ndarray:
        """The ids fed before an output is read."""
        reads_end = self.task != "tagger" and not self.predicts_tokens
        return self._ids(self.end if reads_end else None)

    def _ids(self, marker: str | None) -> np.ndarray:
        return np.array([] if marker is None else [self.vocabulary.index(marker)], np.int64)

    def framed(self, inputs: np.ndarray) -> np.ndarray:
        """A batch of inputs between the start and end tokens."""
        if not self.frame_length:
            return inputs
        opening, closing = (np.tile(ids, (len(inputs), 1)) for ids in (self.opening, self.closing))
        return np.concatenate([opening, inputs, closing], axis=1)

    def probe(self, count: int, steps: int) -> np.ndarray:
        """Arbitrary inputs, always the same, without markers."""
        random = np.random.default_rng([count, steps])
        if self.features is not None:
            return random.standard_normal((count, steps, self.features), np.float32)
        # Networks treat their first ids specially more often than the rest.
        reach = np.where(random.random((count, steps)) < 0.1, 4, len(self.input_ids))
        return self.input_ids[random.integers(np.minimum(reach, len(self.input_ids)))]


def _feature_names(names: Any) -> tuple[str, ...]:
    listed = tuple(names) if isinstance(names, Iterable) and not isinstance(names, str) else [None]
    if not all(isinstance(name, str) for name in listed) or len({*listed}) < len(listed):
        raise NetworkError(
            f"`features` is {repr(names)[:80]}; it must be a whole number, or a list of different "
            "names in quotes."
        )
    return tuple(map(str, listed))


def _tokenizer(choice: FilePath | Callable[[str], Sequence[str]] | None) -> Tokenizer:
    if callable(choice):
        return Tokenizer("python", getattr(choice, "__name__", type(choice).__name__), choice)
    if choice is None or choice == "words":
        return Tokenizer()
    if choice == "characters":
        return Tokenizer("characters")
    if not str(choice).endswith(".json"):
        raise NetworkError(
            f'`tokenizer` is {choice!r}; it must be "words", "characters", a tokenizer.json '
            'or a Python function, such as "text.py:split".'
        )
    return Tokenizer("huggingface", read_text(choice, "tokenizer"))


def _spelling(token: str, names: tuple[str, ...]) -> str:
    """The token in the Unicode normal form that `names` use."""
    forms = token, normalize("NFC", token), normalize("NFD", token)
    return next((form for form in forms if form in names), token)
