"""The one interface through which everything else runs a network."""

from __future__ import annotations

import copy
import hashlib
import json
import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np
from numpy.typing import ArrayLike

from wfa2formal.alphabet import Alphabet, Sample, learn_codebook, read_vectors
from wfa2formal.alphabet.features import Box
from wfa2formal.deadline import Deadline
from wfa2formal.errors import AutomatonError, NetworkError, SampleError, UsageError
from wfa2formal.files import FilePath
from wfa2formal.networks import selfcheck
from wfa2formal.networks.backend import Backend, Capability, States, Stepper
from wfa2formal.networks.backends.functions import function_backend, stepper_backend
from wfa2formal.networks.batching import BlackBox, Stepped
from wfa2formal.networks.bounds.leads import Bounder, BounderCache
from wfa2formal.networks.cards.reading import naming, open_card
from wfa2formal.networks.cost import Cost, Meter
from wfa2formal.networks.determinism import repeatable
from wfa2formal.networks.names import Names
from wfa2formal.networks.onnx.models import onnx_backend
from wfa2formal.networks.outputs import Outputs, blank_output, convert, infer_kind, shown
from wfa2formal.networks.signature import GraphOptions, ModuleOptions, Options, Signature
from wfa2formal.sequences import Sequences

if TYPE_CHECKING:
    from torch import nn

_log = logging.getLogger(__name__)


class Network:
    """A trained network, run in batches of any size. Use it from one thread at a time.

    Token ids are those of `alphabet`; start, end and padding tokens are handled inside. States are
    opaque arrays whose first axis is the batch. docs/networks.md describes the constructors' keys.

    >>> def parity(tokens):
    ...     return [0.0, 1.0] if tokens.count("a") % 2 else [1.0, 0.0]
    >>> network = Network.from_function(parity, vocabulary=["a", "b"], labels=["even", "odd"])
    >>> network.replay([0, 1, 0]).top.tolist()
    [0, 1, 1, 0]
    """

    def __init__(self, backend: Backend, signature: Signature) -> None:
        self._backend, self._signature = backend, signature
        self.alphabet = signature.alphabet()
        self.labels, self.features = signature.labels, signature.features
        self.task = signature.inferred_task(backend.every_step)
        self.stop_label = signature.end if self.task == "language-model" else None
        self.answers_empty = backend.takes_empty or signature.frame_length > 0
        names = json.dumps([signature.vocabulary, signature.labels]).encode()
        self.digest = hashlib.sha256(backend.fingerprint + names).hexdigest()
        self.embeddings = (
            None if backend.embeddings is None else backend.embeddings[signature.input_ids]
        )
        self.calls = 0  # inputs whose output was read, or that a search passed through
        self.meter = Meter()

        raw = backend.call(signature.framed(signature.probe(32, 8)))
        self._kind = infer_kind(raw, signature.outputs, backend.activation)
        self._blank = blank_output(raw, self._kind)
        self._bounders = BounderCache(backend, signature, self._kind)
        self._connect(signature.input_ids)
        # Only a test of stepping needs every prefix, and a black box may be slow.
        stepped = self.offers(Capability.RESUME)
        short = selfcheck.short_probes(signature, stepped=stepped)
        raw = repeatable(lambda: self._plain.answers(short, every_prefix=stepped))
        self._outputs(raw.copy(), short, every_prefix=stepped)
        self.calls = 0
        if isinstance(self._engine, Stepped):
            obstacle = selfcheck.probe_obstacle(self._engine, self._plain, signature, short, raw)
            self._connect(self._table, obstacle)

    def _connect(self, table: np.ndarray, obstacle: str = "") -> None:
        """Choose the engine. `table` holds the network's own input for each token."""
        if obstacle:
            self._backend = self._backend.without(Capability.RESUME, obstacle)
        parts = self._backend, self._signature, table, self._blank, self.meter
        self._table, self._plain = table, BlackBox(*parts)
        self._engine = Stepped(*parts) if self.offers(Capability.RESUME) else self._plain

    @property
    def gives_logits(self) -> bool:
        """If so, a score of 0 is an underflow, and not the network's own value."""
        return self._kind not in ("probabilities", "sigmoid")

    def offers(self, capability: Capability) -> bool:
        return capability in self._backend.capabilities

    @property
    def cost(self) -> Cost:
        return self._backend.cost(len(self.labels))

    @contextmanager
    def until(self, deadline: Deadline) -> Iterator[None]:
        """In this block, a call after the deadline raises `OutOfTime`. The innermost one counts."""
        earlier, self.meter.deadline = self.meter.deadline, deadline
        try:
            yield
        finally:
            self.meter.deadline = earlier

    @property
    def description(self) -> str:
        if obstacle := self._backend.obstacles.get(Capability.RESUME):
            return f"The network is a black box, called on whole inputs, because {obstacle}."
        size = self.hidden(self.start()).shape[1]
        return f"The network is stepped, with a state of size {size}."

    @classmethod
    def from_card(cls, path: FilePath, *, device: str | None = None) -> Network:
        """The network that a TOML card describes. This runs the Python that the card names."""
        with naming(path):
            network, options = open_card(path)
            if isinstance(network, Path):
                return cls.from_onnx(network, device=device, **options)
            if hasattr(network, "load_state_dict"):
                return cls.from_module(network, device=device, **options)
            build = cls.from_function if callable(network) else cls.from_stepper
            return build(network, **options)

    @classmethod
    def from_module(
        cls,
        module: nn.Module,
        *,
        vocabulary: Names = (),
        labels: Names,
        device: str | None = None,
        **options: Unpack[ModuleOptions],
    ) -> Network:
        """A copy of a PyTorch module as it is now, in eval mode; the module itself is untouched."""
        from wfa2formal.networks.pytorch.modules import module_backend

        signature = Signature.of(vocabulary, labels, options, ModuleOptions)
        return cls(module_backend(module, signature, device), signature)

    @classmethod
    def from_onnx(
        cls,
        path: FilePath,
        *,
        vocabulary: Names = (),
        labels: Names,
        device: str | None = None,
        **options: Unpack[GraphOptions],
    ) -> Network:
        """An ONNX file with a dynamic time axis, or with a state that it takes and returns."""
        signature = Signature.of(vocabulary, labels, options, GraphOptions)
        return cls(onnx_backend(path, signature, device), signature)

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
        signature = Signature.of(vocabulary, labels, options)
        return cls(function_backend(function, signature, batched=batched), signature)

    @classmethod
    def from_stepper(
        cls, stepper: Stepper, *, vocabulary: Names = (), labels: Names, **options: Unpack[Options]
    ) -> Network:
        """Any recurrent network that implements the `Stepper` protocol."""
        signature = Signature.of(vocabulary, labels, options)
        return cls(stepper_backend(stepper, signature), signature)

    def bind(
        self, sample: Sample, *, seed: int = 0, alphabet: Alphabet | None = None
    ) -> tuple[Network, Sequences]:
        """The network to use with a sample, and the sample encoded for it.

        That is this network, unless it reads vectors and so needs a codebook (the one of an
        automaton's `alphabet`, or else learned from the sample), or unless the sample shows that it
        must be a black box.
        """
        network, width = self, self._signature.features
        if alphabet is not None:
            self.require_fit(alphabet)
        if width is not None and (alphabet is not None or self.alphabet.codebook is None):
            if alphabet is None:
                sample = _filled(read_vectors(sample, width))
                assert sample.vectors is not None
                alphabet = learn_codebook(sample.vectors, self._signature.codebook, seed)
            network = copy.copy(self)
            if (names := self._signature.feature_names) and names != alphabet.feature_names:
                alphabet = replace(alphabet, feature_names=names)
            assert alphabet.codebook is not None
            network.alphabet, network.embeddings = alphabet, alphabet.codebook
            network._connect(alphabet.codebook)
        sequences = _filled(network.alphabet.encode(sample, few=0))
        if isinstance(network._engine, Stepped):
            obstacle = selfcheck.sample_obstacle(network._engine, network._plain, sequences)
            if obstacle:
                network = copy.copy(network)
                network._connect(network._table, obstacle)
                _log.warning(network.description)
        return network, sequences

    def require_fit(self, alphabet: Alphabet) -> None:
        """Refuse the alphabet of an automaton that reads other inputs than this network."""
        width = None if alphabet.codebook is None else alphabet.codebook.shape[1]
        if width != self._signature.features or not (
            width or alphabet.tokens == self.alphabet.tokens
        ):
            raise AutomatonError(
                "The automaton and the network read different inputs: their vocabularies, markers "
                "or vector widths differ. Use the card from which the automaton was extracted."
            )

    def start(self, count: int = 1) -> States:
        """That many copies of the state before any token."""
        return self._engine.start(count)

    def advance(self, states: States, tokens: ArrayLike) -> States:
        """The states after one token each (batch,), or after several (batch, steps)."""
        matrix = np.asarray(tokens, np.intp)
        matrix = matrix[:, None] if matrix.ndim == 1 else matrix
        if len(matrix) != len(states):
            raise ValueError(f"There are {len(states)} states but {len(matrix)} rows of tokens.")
        states = self._engine.advance(states, matrix)
        if (row := _first_nan(states)) is not None:
            raise self._not_a_number(self._table[matrix[row]], "an input that ends with")
        return states

    def read(self, states: States) -> Outputs:
        """The outputs in these states; for a classifier, after its end token."""
        return self._outputs(self._engine.read(states), states)

    def hidden(self, states: States) -> np.ndarray:
        """The recurrent state (batch, size): h and c of all layers."""
        if isinstance(self._engine, BlackBox):
            raise NetworkError(f"This needs hidden states. {self.description}")
        return self._engine.hidden(states).astype(np.float32)

    def summary(self, states: States) -> tuple[Outputs, np.ndarray]:
        """For a black box that offers `SUMMARY`: the outputs, and the vectors that its head read.

        Such a vector describes a prefix but proves nothing.
        """
        raw, vectors = self._plain.summary(states)
        return self._outputs(raw, states), vectors.astype(np.float32, copy=False)

    def run(self, sequences: Sequences, origins: States | None = None) -> States:
        """The state after each sequence, read from the start or from its origin."""
        states = self._engine.run(replace(sequences, vectors=None), origins)
        if (row := _first_nan(states)) is not None:
            where = "the input" if origins is None else "an input that ends with"
            raise self._not_a_number(self._table[sequences[row]], where)
        return states

    def trace(self, sequences: Sequences) -> States:
        """The state after every prefix, in the per-prefix layout of `Sequences`."""
        states = self._engine.trace(replace(sequences, vectors=None))
        if (row := _first_nan(states)) is not None:
            raise self._not_a_number(self._table[sequences.prefixes(np.array([row]))[0]])
        return states

    def answers(
        self, sequences: Sequences, *, every_prefix: bool, plainly: bool = False
    ) -> Outputs:
        """Outputs on whole sequences or on every prefix; on the raw vectors if there are any.

        If `plainly`, each comes from an ordinary call on a batch of whole inputs, never by steps.
        """
        raw = (self._plain if plainly else self._engine).answers(sequences, every_prefix)
        return self._outputs(raw, sequences, every_prefix)

    def limits(self, sample: Sequences | None = None) -> Box:
        """Of its vectors: the card's `low` and `high`, or else the range of any sample."""
        if sample is None or sample.vectors is not None:
            return self._signature.limits(None if sample is None else sample.vectors)
        return self._signature.limits(self._table[sample.tokens])

    def gradient(
        self, inputs: np.ndarray, pull: tuple[np.ndarray, np.ndarray] | None = None
    ) -> np.ndarray | None:
        """For vectors (inputs, steps, features), or None if the network gives none.

        `pull` holds weights on the labels' logits, and the scores of these inputs.
        """
        if not self.offers(Capability.GRADIENTS):
            return None
        weights, scores = pull or np.ones((2, len(inputs), len(self.labels)))
        if len(self._blank) == 1:
            weights = weights[:, 1:] - weights[:, :1]
        elif not self.gives_logits:
            weights = weights / np.maximum(scores, 1e-30)
        self.meter.deadline.check()
        return self._backend.capabilities[Capability.GRADIENTS](inputs, weights)

    def bounder(self, lengths: range) -> Bounder:
        """For its outputs after so many vectors. It raises `Unbounded` if there can be none."""
        return self._bounders.get(lengths, self.meter.deadline)

    def tops(self, scores: np.ndarray, top: np.ndarray) -> np.ndarray:
        """(outputs, networks) the top label of each network that this one stands for."""
        return top[:, None]

    def replay(self, tokens: ArrayLike) -> Outputs:
        """Outputs on all n + 1 prefixes, each from a plain call with a batch of one."""
        ids = np.asarray(tokens, np.intp)
        rows = [self.plain_call(ids[:end]) for end in range(len(ids) + 1)]
        return Outputs(*map(np.concatenate, zip(*rows, strict=True)))

    def plain_call(self, steps: np.ndarray) -> Outputs:
        """The output on one whole input, of ids or vectors, by a plain call with a batch of one."""
        one = Sequences.single(steps)
        return self._outputs(self._plain.answers(one, every_prefix=False), one)

    def _outputs(
        self, raw: np.ndarray, asked: Sequences | States, every_prefix: bool = False
    ) -> Outputs:
        self.calls += len(raw)
        outputs = convert(raw, self._kind, spoil=True)
        if (row := _first_nan(outputs.scores)) is None:
            return outputs
        if isinstance(asked, Sequences):
            one = (asked.prefixes if every_prefix else asked.select)(np.array([row]))
            inputs = self._table[one.tokens] if one.vectors is None else one.vectors
        elif self._engine is self._plain:
            inputs = self._table[np.frombuffer(asked[row], np.int32)]
        else:
            inputs = None
        if not np.isfinite(raw[row]).all():
            raise self._not_a_number(inputs)
        raise NetworkError(
            f'The network\'s output {shown(raw[row])} does not fit outputs = "{self._kind}". '
            "Set `outputs` to what the network returns."
        )

    def _not_a_number(self, inputs: np.ndarray | None, where: str = "the input") -> NetworkError:
        place = "a stored state" if inputs is None else f"{where} {self._signature.shown(inputs)}"
        return NetworkError(
            f"The network gives NaN or infinity on {place}. Check its weights for NaN, and its "
            "arithmetic for an overflow or a division by zero."
        )


def require_network(network: object) -> None:
    if not isinstance(network, Network):
        raise UsageError(
            f"This needs a Network, not a {type(network).__name__}. "
            "Make one with `Network.from_card` or `Network.from_module`."
        )


def _filled(sequences: Sequences) -> Sequences:
    if not len(sequences.tokens):
        raise SampleError("The sample is empty. It needs at least one sequence with a token.")
    return sequences


def _first_nan(values: np.ndarray) -> int | None:
    if values.dtype.kind != "f" or not np.isnan(values.min(initial=0)):
        return None
    return int(np.argwhere(np.isnan(values))[0, 0])
