"""Bounds on how far some labels' logits lead the others', at some steps of boxes of inputs."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from wfa2formal.alphabet.features import LARGEST, Box
from wfa2formal.deadline import Deadline
from wfa2formal.networks.backend import Backend, Capability
from wfa2formal.networks.bounds.backward import tightened
from wfa2formal.networks.bounds.forms import KEPT_SYMBOLS, Form, Propagation
from wfa2formal.networks.bounds.graph import Activation, Frame, Graph, Node, Unbounded, schedule
from wfa2formal.networks.outputs import Conversion, convert
from wfa2formal.networks.signature import Signature

TIE = 1e-4  # a smaller lead might not survive the rounding of a softmax
MOST_TUNED = 8192  # values of activations in all bounds that are tuned at once; each takes 20 kB
_NUMBERS_AT_ONCE = 1 << 19  # in one node's generators; more only fall out of the cache
_MOST_BOXES = 256

# For each kind of output, the last operations that fit it: with one value, and with several.
_LINKS: dict[Conversion, tuple[tuple[str | None, ...], ...]] = {
    "logits": ((None,), (None, "log_softmax")),
    "log-probabilities": (("log_sigmoid",), (None, "log_softmax")),
    "probabilities": (("sigmoid",), ("softmax",)),
    "sigmoid": (("sigmoid",), ("sigmoid",)),
    "sigmoid-logits": ((), (None,)),
}


class Leads(NamedTuple):
    """Ends (boxes, steps, leaders, labels) of a leader's logit minus a label's; NaN if unknown.

    Where each label has a sigmoid of its own, the one leader is the constant 0.
    """

    low: np.ndarray
    high: np.ndarray
    independent: bool
    influence: np.ndarray  # (boxes, length, features) about how much each input widens them


class Bounder:
    """For a graph, and the ids of its raw outputs at each step that is read."""

    def __init__(self, graph: Graph, raw: list[np.ndarray], kind: Conversion) -> None:
        self._independent = "sigmoid" in kind and len(raw[0]) > 1
        self._outputs = [_logits(graph, ids, kind) for ids in raw]
        self._nodes = schedule(self._outputs)
        self.activations = sum(it.size for it in self._nodes if isinstance(it, Activation))
        symbols = self.activations + sum(it.size for it in self._nodes if isinstance(it, Frame))
        numbers = max(it.size for it in self._nodes) * min(symbols + 1, 4 * KEPT_SYMBOLS)
        self.batch_size = int(np.clip(_NUMBERS_AT_ONCE // numbers, 1, _MOST_BOXES))
        self.work = len(self._nodes) * numbers  # about that for one box

    @property
    def tunable(self) -> bool:
        return self.activations <= MOST_TUNED

    def leads(self, boxes: Box, leaders: np.ndarray, deadline: Deadline) -> Leads:
        """`leaders` is (boxes, leaders)."""
        return self._leads(Propagation(self._nodes, *boxes), leaders, deadline)

    def _leads(self, forward: Propagation, leaders: np.ndarray, deadline: Deadline) -> Leads:
        ends, influence = {}, np.zeros_like(forward.low)
        outputs, rows = {*self._outputs}, np.arange(len(leaders))[:, None]

        def lead(values: np.ndarray, others: np.ndarray) -> np.ndarray:
            if self._independent:
                return -others[:, None]
            return values[rows, leaders][:, :, None] - others[:, None]

        def read(form: Form) -> np.ndarray:
            sizes = np.abs(lead(form.generators, form.generators))
            radius = sizes.sum(axis=3) + lead(form.own, -form.own)
            centre, widening = lead(form.centre, form.centre), sizes.sum(axis=(1, 2))
            for time, symbols in forward.input_symbols.items():
                if form.first <= symbols.start and symbols.stop <= form.stop:
                    influence[:, time] += widening[:, np.subtract(symbols, form.first)]
            low = np.maximum(centre - radius, lead(form.low, form.high))
            return np.stack([low, np.minimum(centre + radius, lead(form.high, form.low))])

        for node, form in forward:
            deadline.check()
            if node in outputs:
                with np.errstate(all="ignore"):
                    ends[node] = read(form)
        both = np.stack([ends[node] for node in self._outputs], axis=2)
        if not self._independent:
            both[:, rows, :, np.arange(leaders.shape[1]), leaders] = 0
        both[:, forward.overflows] = np.nan
        return Leads(both[0], both[1], self._independent, np.nan_to_num(influence))

    def tuned_leads(
        self, box: Box, leaders: np.ndarray, steps: np.ndarray, deadline: Deadline, *, signs: bool
    ) -> Leads:
        """Tighter at those steps, for a batch of one. If only `signs` matter, less is tuned."""
        forward = Propagation(self._nodes, *box, keep=True)
        leads = self._leads(forward, leaders, deadline)
        if forward.overflows.any():
            return leads
        signs &= not self._independent
        for step, place in ((s, p) for s in steps.tolist() for p in range(leads.low.shape[2])):
            low, high, output = leads.low[0, step, place], leads.high[0, step, place], self._outputs
            weights = -np.eye(len(low))
            if not self._independent:
                weights[:, leaders[0, place]] += 1
            weights, ends = np.vstack([weights, -weights]), np.append(low, -high)
            wanted = weights.any(axis=1)
            if signs:  # of a range across 0, the end that is nearer to it
                wanted &= (ends <= TIE) & (ends >= np.roll(ends, len(low)))
            order = np.flatnonzero(wanted)[np.argsort(ends[wanted])]
            size = 1 if signs else max(MOST_TUNED // max(self.activations, 1), 1)
            for rows in (order[at : at + size] for at in range(0, len(order), size)):
                enough = TIE if signs else np.inf
                found = tightened(forward, output[step], 0 * rows, weights[rows], enough, deadline)
                ends[rows] = np.fmax(ends[rows], found)
                if signs and ends[rows[0]] <= TIE:  # the hardest is first, and all are needed
                    break
            low[:], high[:] = ends[: len(low)], -ends[len(low) :]
        return leads


class BounderCache:
    """Traces a network once for each set of lengths, and tests each graph against plain calls."""

    def __init__(self, backend: Backend, signature: Signature, kind: Conversion) -> None:
        self._backend, self._signature, self._kind = backend, signature, kind
        self._made: dict[range, Bounder | str] = {}

    def get(self, lengths: range, deadline: Deadline) -> Bounder:
        if lengths not in self._made:
            try:
                self._made[lengths] = self._tested(lengths, deadline)
            except Unbounded as error:
                self._made[lengths] = str(error)
        if isinstance(made := self._made[lengths], str):
            raise Unbounded(made)
        return made

    def _tested(self, lengths: range, deadline: Deadline) -> Bounder:
        backend = self._backend
        if Capability.BOUNDS not in backend.capabilities:
            raise Unbounded(backend.obstacles.get(Capability.BOUNDS, "it is no PyTorch module"))
        graph, outputs = backend.capabilities[Capability.BOUNDS](lengths, deadline)
        bounder = Bounder(graph, outputs, self._kind)
        # Other points than the one that was traced: typical of the card's range, and small ones.
        probes, (low, high) = self._signature.probe(2, lengths[-1]), self._signature.limits()
        known = high - low < LARGEST
        probes[0] = np.where(known, low + (high - low) * ndtr(probes[0]), probes[0])
        for point in probes[:, None]:
            raw = np.concatenate([backend.call(point[:, :length]) for length in lengths])
            seen, top = convert(raw, self._kind)
            leads = bounder.leads(Box(*[point.astype(np.float64)] * 2), top[None, -1:], deadline)
            least, most = (end[0, :, 0] for end in score_ranges(leads))
            if ((seen < least) | (seen > most)).any():
                raise Unbounded("the operations that were recorded do not give its outputs")
        return bounder


def score_ranges(leads: Leads) -> tuple[np.ndarray, np.ndarray]:
    """The ends of each label's float32 score, judged from each leader."""
    with np.errstate(all="ignore"):
        if leads.independent:
            low, high = 1 / (1 + np.exp(leads.high)), 1 / (1 + np.exp(leads.low))
        else:
            least, most = np.exp(-np.minimum(leads.high, 1e300)), np.exp(-leads.low)
            others = 1 - np.eye(least.shape[-1])
            low = 1 / (1 + np.minimum(most, 1e300) @ others / np.minimum(least, 1e200))
            high = 1 / (1 + np.minimum(least, 1e300) @ others / most)
            low = np.where((most > 1e290).any(axis=-1, keepdims=True), 0, low)
    # Subtracting logits before the exponential moves a small score by a few parts in 100,000,
    # and a score that is 1 minus another has no digits below a few millionths.
    slack = TIE / 2 + 1e-7 * low.shape[-1]
    return np.maximum(low * (1 - slack) - 1e-6, 0), np.minimum(high * (1 + slack) + 1e-6, 1)


def _logits(graph: Graph, raw: np.ndarray, kind: Conversion) -> Node:
    """One for each label."""
    link, logits = graph.unlinked(raw)
    fitting = _LINKS[kind][len(raw) > 1]
    if link not in fitting:
        schedule([graph.node(raw)])  # if an operation is to blame, this names it
        if None not in fitting:
            raise Unbounded(f"its {kind} outputs do not come straight from a softmax or a sigmoid")
        logits = raw
    return graph.node(logits if len(raw) > 1 else np.append(graph.affine([], np.zeros(1)), logits))
