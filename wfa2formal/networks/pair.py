"""Two networks side by side, as one whose labels are the first's and then the other's."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from wfa2formal.alphabet import Alphabet, Tokenizer
from wfa2formal.alphabet.encoding import of_other
from wfa2formal.errors import NetworkError
from wfa2formal.networks.backend import Backend, Capability, States
from wfa2formal.networks.network import Network
from wfa2formal.networks.outputs import Outputs
from wfa2formal.networks.signature import Signature
from wfa2formal.sequences import Sequences


class NetworkPair(Network):
    """Its top label is the first network's. Either's is the first maximum of its half's scores."""

    def __init__(self, first: Network, other: Network) -> None:
        _require_comparable(first, other)
        alphabet = _joint_alphabet(first.alphabet, other.alphabet)
        sides = [_Side(network, alphabet, first.labels) for network in (first, other)]
        resumes = all(side.network.offers(Capability.RESUME) for side in sides) and len(alphabet)
        obstacle = "one of the two networks is one, or they read vectors"
        capabilities = {Capability.RESUME: _BothStates(sides)} if resumes else {}
        if resumes and capabilities[Capability.RESUME].whole:
            capabilities[Capability.WHOLE_STATE] = capabilities[Capability.RESUME]
        backend = Backend(
            lambda inputs: np.hstack([side.call(inputs) for side in sides]),
            (first.digest + other.digest).encode(),
            capabilities=capabilities,
            obstacles=({} if resumes else {Capability.RESUME: obstacle})
            | {Capability.BOUNDS: "they do not cover two networks side by side"},
            takes_empty=True,  # each gives what stands for its own output, as it does when stepped
        )
        self.own_labels = first.labels
        labels = (*first.labels, *map(of_other, first.labels))
        super().__init__(
            backend,
            Signature(
                alphabet.tokens,
                labels,
                first.task,
                outputs="sigmoid",
                features=first.features,
                feature_names=first._signature.feature_names,
                low=first._signature.low,
                high=first._signature.high,
            ),
        )
        self.alphabet, self.stop_label = alphabet, first.stop_label
        self.answers_empty = first.answers_empty and other.answers_empty

    def tops(self, scores: np.ndarray, top: np.ndarray) -> np.ndarray:
        return np.column_stack([top, scores[:, len(self.own_labels) :].argmax(axis=1)])

    def _outputs(
        self, raw: np.ndarray, asked: Sequences | States, every_prefix: bool = False
    ) -> Outputs:
        scores = super()._outputs(raw, asked, every_prefix).scores
        return Outputs(scores, scores[:, : len(self.own_labels)].argmax(axis=1))


class _Side:
    """One network, with the pair's tokens and the pair's order of labels."""

    def __init__(self, network: Network, alphabet: Alphabet, labels: tuple[str, ...]) -> None:
        self.network, own = network, network.alphabet
        unknown = own.ids.get(own.unknown or "", 0)
        found = (_own_token(own, token) for token in alphabet.tokens)
        self.tokens = np.array([unknown if token is None else token for token in found], np.int32)
        places = {label: place for place, label in enumerate(network.labels)}
        self._columns = np.array([places[label] for label in labels])

    def call(self, inputs: np.ndarray) -> np.ndarray:
        if inputs.ndim == 2:
            batch = Sequences.from_matrix(self.tokens[inputs])
        else:
            blank = Sequences.from_matrix(np.zeros(inputs.shape[:2]))
            batch = replace(blank, vectors=inputs.reshape(-1, inputs.shape[2]))
        return self.scores(self.network.answers(batch, every_prefix=False, plainly=True))

    def scores(self, outputs: Outputs) -> np.ndarray:
        """Rounding or another order may tie the top label with an earlier one, which gives way."""
        scores, top = outputs.scores[:, self._columns], np.argsort(self._columns)[outputs.top]
        best = scores[np.arange(len(top)), top, None]
        ties = (scores >= best) & (np.arange(scores.shape[1]) < top[:, None])
        return np.where(ties, np.nextafter(best, np.float32(0)), scores)


class _BothStates:
    shows_steps = False

    def __init__(self, sides: list[_Side]) -> None:
        self._sides, self._starts = sides, [side.network.start() for side in sides]
        self.size = sum(start.size for start in self._starts)
        joint = np.result_type(*self._starts)
        # A float holds only the integers of a narrower type exactly.
        self.whole = all(side.network.offers(Capability.WHOLE_STATE) for side in sides) and all(
            start.dtype == joint or start.itemsize < joint.itemsize for start in self._starts
        )

    def initial(self, blank: np.ndarray) -> States:
        return self._joined(self._starts)

    def feed(self, states: States, inputs: np.ndarray, steps: np.ndarray | None = None) -> States:
        parts = self._parts(states)
        return self._joined([side.network.advance(own, side.tokens[inputs]) for side, own in parts])

    def output(self, states: States) -> np.ndarray:
        return np.hstack([side.scores(side.network.read(own)) for side, own in self._parts(states)])

    def hidden(self, states: States) -> np.ndarray:
        return np.hstack([side.network.hidden(own) for side, own in self._parts(states)])

    def _joined(self, parts: list[States]) -> States:
        pairs = zip(parts, self._starts, strict=True)
        return np.hstack([part.reshape(len(part), start.size) for part, start in pairs])

    def _parts(self, states: States) -> list[tuple[_Side, States]]:
        halves = zip(
            self._sides, np.hsplit(states, [self._starts[0].size]), self._starts, strict=True
        )
        return [
            (side, half.reshape(-1, *start.shape[1:]).astype(start.dtype, copy=False))
            for side, half, start in halves
        ]


def _require_comparable(first: Network, other: Network) -> None:
    if only := sorted({*first.labels} ^ {*other.labels}):
        owner = "first" if only[0] in first.labels else "other"
        raise NetworkError(
            f"The two networks must have the same labels, and only the {owner} has {only[0]!r}. "
            "Give them the same names in their cards."
        )
    for key, own, others in (
        ("task", first.task, other.task),
        ("features", first.features, other.features),
        ("tokenizer", first.alphabet.tokenizer, other.alphabet.tokenizer),
        ("normalise", bool(first.alphabet.normalise), bool(other.alphabet.normalise)),
    ):
        if own != others:
            raise NetworkError(
                f"The two networks differ in `{key}`, so their answers cannot be compared step by "
                "step. Give both cards the same value."
            )


def _own_token(alphabet: Alphabet, token: str) -> int | None:
    """The one known token that a network makes of another network's."""
    words = [token] if token in alphabet.ids else alphabet.words([token])
    return alphabet.find(words[0]) if len(words) == 1 else None


def _joint_alphabet(first: Alphabet, other: Alphabet) -> Alphabet:
    """The tokens that each knows by name, or can read as `unknown`. A marker of either is none."""

    def readable(token: str, alphabet: Alphabet) -> bool:
        return _own_token(alphabet, token) is not None or bool(
            alphabet.unknown and alphabet.words([token])
        )

    if first.tokens and all(_own_token(other, token) is None for token in first.tokens):
        raise NetworkError("The two vocabularies share no token, and tokens are matched by name.")
    own = [token for token in first.tokens if readable(token, other)]
    more = [
        token
        for token in other.tokens
        if first.find(token) is None and token != other.unknown and readable(token, first)
    ]
    return replace(
        first,
        tokens=(*own, *more),
        unknown=other.unknown and first.unknown,
        markers=tuple(dict.fromkeys(first.markers + other.markers)),
        tokenizer=_joint_tokenizer(first.tokenizer, other.tokenizer),
        numbered_by=first,
    )


def _joint_tokenizer(first: Tokenizer, other: Tokenizer) -> Tokenizer:
    """Two functions of one name need not be alike, so each text is given to both."""
    if first.function is other.function:
        return first

    def split(text: str) -> list[str]:
        if (tokens := first.split(text)) != other.split(text):
            raise NetworkError(
                f"the two networks split {text[:80]!r} differently, so their answers cannot be "
                "compared step by step. Give both cards the same `tokenizer`"
            )
        return tokens

    return replace(first, function=split)
