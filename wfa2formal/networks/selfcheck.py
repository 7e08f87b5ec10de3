"""Testing that resuming from stored states gives what plain calls on whole inputs give."""

import numpy as np

from wfa2formal.errors import NetworkError
from wfa2formal.networks.batching import BlackBox, Stepped
from wfa2formal.networks.determinism import ROUNDING
from wfa2formal.networks.outputs import mismatch
from wfa2formal.networks.signature import Signature
from wfa2formal.sequences import Sequences

NONCAUSAL = (
    "its output depends on more than its recurrent state, as with positions, windows or attention "
    "between steps"
)
_SHORT_ROUNDING = 1e-4  # a few steps leave rounding no time to grow
_FEWEST_PROBES = 24  # three of each length
_COVERED_TOKENS = 1024  # with the next, keeps loading a network well under a second
_PROBED_VALUES = 1 << 20
_LONG = (20, 45, 100, 260)  # just past the lengths at which authors usually cut their inputs
_SAMPLE_INPUTS = 6  # the longest is among them, so few must do


def short_probes(signature: Signature, *, stepped: bool) -> Sequences:
    """Inputs of up to 7 tokens. They use the first and last ids, where special tokens live."""
    size = len(signature.input_ids)
    most = min(size, _COVERED_TOKENS, _PROBED_VALUES // len(signature.labels)) if stepped else 0
    count = max(most // 2, _FEWEST_PROBES)
    probes = _probes(signature, np.arange(count) % 8)
    if signature.vocabulary:
        covered = np.unique(np.arange(-count, count) % size)
        # A token that a mask leaves out shows that only beside another.
        places = np.flatnonzero(np.repeat(probes.lengths > 1, probes.lengths))
        probes.tokens[np.random.default_rng(0).permutation(places)[: len(covered)]] = covered
    return probes


def probe_obstacle(
    stepped: Stepped, plain: BlackBox, signature: Signature, short: Sequences, raw: np.ndarray
) -> str:
    """Why the network cannot be stepped, or nothing. `raw` answers each prefix of `short`."""
    try:
        routes = stepped.read(stepped.trace(short)), stepped.answers(short, every_prefix=True)
        if max(mismatch(route, raw) for route in routes) > _SHORT_ROUNDING:
            return NONCAUSAL
        if _differs(stepped, plain, _probes(signature, np.full(stepped.batch_size, 2))):
            return "in large batches, stepping it differs from calling it"
        if _differs(stepped, plain, _probes(signature, np.array(_LONG))):
            return "on long inputs, stepping it differs from calling it"
    except (NetworkError, ValueError) as error:
        return f"stepping it failed ({error.__cause__ or error})"
    return ""


def sample_obstacle(stepped: Stepped, plain: BlackBox, sample: Sequences) -> str:
    """The same on real inputs, which may reach behaviour that arbitrary ones do not."""
    ranks = np.linspace(0, len(sample) - 1, _SAMPLE_INPUTS).astype(int)
    chosen = sample.select(np.argsort(sample.lengths, kind="stable")[np.unique(ranks)])
    differs = _differs(stepped, plain, chosen)
    return "on the sample, stepping it differs from calling it" if differs else ""


def _differs(stepped: Stepped, plain: BlackBox, sequences: Sequences) -> bool:
    """Resumes just before the end, where even a forgetful network shows a lost state.

    The batch is shuffled there, which shows whether each state stays with its input.
    """
    count, heads = len(sequences), np.maximum(sequences.lengths - 1, 0)
    last = (sequences.offsets[1:] - 1)[sequences.lengths > 0]
    vectors = None if sequences.vectors is None else sequences.vectors[last]
    tails = Sequences.from_lengths(sequences.tokens[last], sequences.lengths - heads, vectors)
    order = np.random.default_rng(0).permutation(count)
    states = stepped.run(sequences.select(np.arange(count), heads), None)
    raw = stepped.read(stepped.run(tails.select(order), states[order]))
    return mismatch(raw, plain.answers(sequences, every_prefix=False)[order]) > ROUNDING


def _probes(signature: Signature, lengths: np.ndarray) -> Sequences:
    inputs = signature.probe(1, int(lengths.sum()))[0]
    if signature.vocabulary:
        return Sequences.from_lengths(np.searchsorted(signature.input_ids, inputs), lengths)
    return Sequences.from_lengths(np.zeros(len(inputs)), lengths, inputs)
