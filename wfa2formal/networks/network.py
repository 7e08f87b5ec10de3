"""The one interface through which everything else runs a network."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np
from numpy.typing import ArrayLike

from wfa2formal.alphabet import Alphabet, Sample, Task
from wfa2formal.errors import NetworkError, SampleError
from wfa2formal.files import FilePath
from wfa2formal.networks.callables import function_source, stepper_source
from wfa2formal.networks.cards import read_card
from wfa2formal.networks.engines import BlackBox, Stepped
from wfa2formal.networks.outputs import Outputs, convert, infer_kind
from wfa2formal.networks.signature import Names, Options, Signature, ordered_names
from wfa2formal.networks.source import Source, States, Stepper
from wfa2formal.sequences import Sequences

if TYPE_CHECKING:
    from torch import nn


class Network:
    """A trained network. Token ids are the alphabet's; markers are handled inside."""

    def __init__(self, source: Source, signature: Signature) -> None:
        self._source, self._signature = source, signature
        tokens = tuple(signature.vocabulary[number] for number in signature.input_ids)
        self.alphabet = Alphabet(tokens, signature.unknown, signature.markers)
        self.labels = signature.labels
        self.task: Task = signature.task or (
            "language-model" if signature.predicts_tokens else "classifier"
        )
        self.stop_label = signature.end if self.task == "language-model" else None
        self.black_box = source.recurrence is None
        self.description = f"A black box: {source.obstacle}." if self.black_box else "Stepped."
        self.answers_empty = source.takes_empty or bool(
            len(signature.opening) + len(signature.closing)
        )
        names = json.dumps([signature.vocabulary, signature.labels]).encode()
        self.digest = hashlib.sha256(source.fingerprint + names).hexdigest()
        self._table = signature.input_ids
        self.embeddings = None if source.embeddings is None else source.embeddings[self._table]
        self.calls = 0
        raw = source.call(signature.framed(signature.probe(32, 8)))
        self._kind = signature.outputs or infer_kind(raw, source.activation)
        blank = np.full_like(raw[0], 0 if self._kind == "logits" else 1 / len(self.labels))
        if source.recurrence is not None and not source.takes_empty:
            source.recurrence.output(source.recurrence.initial)[:] = blank
        engine = BlackBox if self.black_box else Stepped
        self._engine = engine(source, signature, self._table, blank)

    @classmethod
    def from_card(cls, path: FilePath, *, device: str | None = None) -> Network:
        return cls.from_module(**read_card(path), device=device)

    @classmethod
    def from_module(
        cls,
        module: nn.Module,
        *,
        vocabulary: Names = (),
        labels: Names,
        device: str | None = None,
        output_key: str | int | None = None,
        **options: Unpack[Options],
    ) -> Network:
        from wfa2formal.networks.modules import module_source

        signature = _signature(vocabulary, labels, options)
        source = module_source(module, signature, device=device, output_key=output_key)
        return cls(source, signature)

    @classmethod
    def from_function(
        cls,
        function: Callable[..., Any],
        *,
        vocabulary: Names = (),
        labels: Names,
        batched: bool = False,
        **options: Unpack[Options],
    ) -> Network:
        """A black box from a function of one token list or, if `batched`, of a list of them."""
        signature = _signature(vocabulary, labels, options)
        return cls(function_source(function, signature, batched=batched), signature)

    @classmethod
    def from_stepper(
        cls, stepper: Stepper, *, vocabulary: Names = (), labels: Names, **options: Unpack[Options]
    ) -> Network:
        signature = _signature(vocabulary, labels, options)
        return cls(stepper_source(stepper, signature), signature)

    def bind(
        self, sample: Sample, *, seed: int = 0, alphabet: Alphabet | None = None
    ) -> tuple[Network, Sequences]:
        sequences = self.alphabet.encode(sample)
        if not len(sequences.tokens):
            raise SampleError("The sample is empty.")
        return self, sequences

    def start(self, count: int = 1) -> States:
        return self._engine.start(count)

    def advance(self, states: States, tokens: ArrayLike) -> States:
        tokens = np.asarray(tokens, np.intp)
        return self._engine.advance(states, tokens[:, None] if tokens.ndim == 1 else tokens)

    def read(self, states: States) -> Outputs:
        return self._outputs(self._engine.read(states))

    def hidden(self, states: States) -> np.ndarray:
        if isinstance(self._engine, BlackBox):
            raise NetworkError(f"The network shows no hidden state. {self.description}")
        return self._engine.hidden(states).astype(np.float32)

    def run(self, sequences: Sequences, origins: States | None = None) -> States:
        return self._engine.run(sequences, origins)

    def trace(self, sequences: Sequences) -> States:
        return self._engine.trace(sequences)

    def answers(self, sequences: Sequences, *, every_prefix: bool) -> Outputs:
        return self._outputs(self._engine.answers(sequences, every_prefix))

    def replay(self, tokens: ArrayLike) -> Outputs:
        inputs = self._table[np.asarray(tokens, np.intp)]
        rows = [self._engine.call(inputs[None, :end]) for end in range(len(inputs) + 1)]
        return self._outputs(np.concatenate(rows))

    def _outputs(self, raw: np.ndarray) -> Outputs:
        self.calls += len(raw)
        return convert(raw, self._kind)


def _signature(vocabulary: Names, labels: Names, options: Options) -> Signature:
    names = ordered_names(vocabulary, "vocabulary"), ordered_names(labels, "labels")
    return Signature(*names, **options)
