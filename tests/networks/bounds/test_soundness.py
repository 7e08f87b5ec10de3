"""Every sampled and attacked point lies within the bounds, as the module itself computes it."""

import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn.utils import rnn

from tests.vector_models import STYLES, WIDTH, Layers, hard_points, made, network_of, scores
from wfa2formal import Network
from wfa2formal.alphabet.features import Box
from wfa2formal.deadline import Deadline
from wfa2formal.networks.bounds import curves, forms
from wfa2formal.networks.bounds.graph import Unbounded
from wfa2formal.networks.bounds.leads import score_ranges
from wfa2formal.networks.bounds.planes import Mesh, Surface

pytestmark = pytest.mark.usefixtures("one_thread")
FIRST = np.zeros((1, 1), np.int64)


def bounds(network, low, high, lengths, tuned=False):
    bounder, box = network.bounder(lengths), Box(low[None], high[None])
    if tuned:
        last = np.array([len(lengths) - 1])
        return bounder.tuned_leads(box, FIRST, last, Deadline(), signs=False)
    return bounder.leads(box, FIRST, Deadline())


def assert_inside(module, leads, points, lengths):
    low, high = (end[0, :, 0] for end in score_ranges(leads))
    for step, length in enumerate(lengths):
        seen = scores(module, points[:, :length]).detach().numpy()
        assert (low[step] <= seen).all() and (seen <= high[step]).all()
    return float((high - low).max())


@pytest.mark.parametrize("style", STYLES)
def test_bounds_hold_at_every_step(style):
    rng, lengths = np.random.default_rng(1), range(1, 4)
    module = made(style, seed=len(style))
    network, widths = network_of(module), {}
    # The last two saturate the gates.
    for scale, radius in (1, 0), (1, 0.01), (1, 0.4), (1, 30), (40, 1):
        centre = (scale * rng.normal(size=(3, WIDTH))).astype(np.float32).astype(float)
        low, high = centre - radius * rng.random(centre.shape), centre + radius
        leads = bounds(network, low, high, lengths, tuned=radius == 0.4)
        widths[radius] = assert_inside(module, leads, hard_points(module, low, high, rng), lengths)
    assert widths[0] < 2e-3 and widths[0.01] < 0.2


@pytest.mark.parametrize("kind", [nn.LSTM, nn.GRU])
def test_tuning_is_tighter_and_still_holds(kind):
    rng, module = np.random.default_rng(2), made(lambda: Layers(kind), gain=3)
    centre, network, lengths = rng.normal(size=(4, WIDTH)), network_of(module), range(4, 5)
    low, high = centre - 0.25, centre + 0.25
    points = hard_points(module, low, high, rng)
    plain, tuned = (bounds(network, low, high, lengths, tuned) for tuned in (False, True))
    assert_inside(module, tuned, points, lengths)
    assert (tuned.high - tuned.low).sum() < 0.95 * (plain.high - plain.low).sum()


def test_merging_symbols_keeps_long_inputs_inside(monkeypatch):
    monkeypatch.setattr(forms, "KEPT_SYMBOLS", 20)
    monkeypatch.setattr(forms, "KEPT_STEPS", 0)
    rng, module = np.random.default_rng(3), made("lstm")
    centre, lengths = rng.normal(size=(25, WIDTH)), range(25, 26)
    low, high = centre - 0.05, centre + 0.05
    leads = bounds(network_of(module), low, high, lengths)
    assert assert_inside(module, leads, hard_points(module, low, high, rng), lengths) < 0.05


class Running(nn.Module):
    """A running sum, whose range is known exactly."""

    def forward(self, x):
        total = x[:, 0]
        for frame in x.unbind(1)[1:]:
            total = total + frame
        return total


def test_merged_symbols_still_count(monkeypatch):
    monkeypatch.setattr(forms, "KEPT_SYMBOLS", 4)
    monkeypatch.setattr(forms, "KEPT_STEPS", 0)
    network, edge = network_of(Running(), input_axes="batch,time"), np.ones((20, WIDTH))
    leads = bounds(network, -edge, edge, range(20, 21))
    assert 40 <= leads.high[0, 0, 0, 1] < 40.01 and -40.01 < leads.low[0, 0, 0, 1] <= -40


def test_bent_planes_pay_for_gates_that_all_reach_their_extremes():
    class Products(nn.Module):
        def forward(self, x):
            return Running()(x * x[..., [1, 2, 0]])

    # The first logit minus the second is the sum of x1 * (x0 - x2) over the steps.
    network, edge = network_of(Products(), input_axes="batch,time"), np.ones((2, WIDTH))
    leads = bounds(network, -edge, edge, range(2, 3), tuned=True)
    assert 4 <= leads.high[0, 0, 0, 1] < 4.1 and -4.1 < leads.low[0, 0, 0, 1] <= -4


def test_rounding_that_swallows_the_input_is_allowed_for():
    class Absorbing(nn.Module):
        def forward(self, x):
            return (x.sum(dim=1) + 1e7) - 1e7

    module, point = Absorbing(), np.array([[0.4, 0.1, 0.0]])
    assert scores(module, point[None])[0].tolist() == pytest.approx([1 / 3] * 3)
    leads = bounds(
        network_of(module, outputs="logits", input_axes="batch,time"), point, point, range(1, 2)
    )
    assert_inside(module, leads, point[None], [1])


@pytest.mark.parametrize("style", ["relu rnn", "lstm"])
def test_a_box_that_could_overflow_has_no_bounds(style):
    edge = np.full((2, WIDTH), 3e38)
    leads = bounds(network_of(made(style)), -edge, edge, range(2, 3), tuned=True)
    assert np.isnan(leads.low).all() and np.isnan(leads.high).all()


@pytest.mark.parametrize(
    "gate", [None, curves.SIGMOID, curves.TANH, curves.IDENTITY, curves.NORMAL]
)
def test_planes_enclose_each_surface(gate):
    rng = np.random.default_rng(4)
    kinked = curves.RELU, curves.clamp(-1, 1), curves.leaky_relu(0.1), curves.elu(0.7)
    for curve in curves.IDENTITY, curves.TANH, curves.SIGMOID, curves.SOFTPLUS, *kinked:
        centre, radius = 3 * rng.normal(size=(2, 1, 60)), 10 ** rng.uniform(-2, 1, (2, 1, 60))
        slopes, count = 0.3 * rng.normal(size=(2, 1, 60)), 2 if gate else 1
        slopes[0] *= gate is not None
        lines = np.linspace(centre[0] - radius[0], centre[0] + radius[0], 5 if gate else 1)
        ends = (np.broadcast_to(centre[1] + side * radius[1], lines.shape) for side in (-1, 1))
        surface, units = Surface(gate, curve, lines, *ends), rng.uniform(-1.1, 1.1, (2, 2000, 60))
        x, y = centre + radius * (units := units.clip(-1, 1))
        height = (gate.at(x) if gate else 1) * curve.at(y)
        excess = height - slopes[0] * x - slopes[1] * y
        with np.errstate(all="ignore"):
            least, most = surface.offsets(*slopes)
            arrays = (np.moveaxis(it[-count:], 0, 2) for it in (centre, radius, slopes))
            mesh = Mesh.of(surface, *arrays, most - least)
        assert (least - 1e-9 <= excess).all() and (excess <= most + 1e-9).all()
        factor, bends = rng.normal(size=(1, 60)), rng.random((1, 60, count))
        units = np.moveaxis(units[-count:], 0, 2)
        bent = factor * (height - (mesh.slopes * units).sum(2)) + (bends * units**2).sum(2)
        assert (mesh.least(factor, mesh.slopes, bends)[0] - 1e-9 <= bent).all()


class Branching(nn.Module):
    def forward(self, x):
        return x * 0 if x.max() > 1000 else x


class Escaping(nn.Module):
    def forward(self, x):
        return x + torch.tensor(x.detach().numpy() > 1000)


class Hiding(nn.Module):
    def forward(self, x):
        try:
            return x * 0 if x.max() > 1000 else x
        except Exception:
            return x


class Compiled(nn.Module):
    """Like the next five, it passes every input that a plain call would try."""

    def __init__(self):
        super().__init__()
        with warnings.catch_warnings(action="ignore"):  # PyTorch deprecates TorchScript
            excess = torch.jit.trace(lambda x: (x - 1000).relu(), torch.zeros(1))
        self.excess = lambda x: excess(x)

    def forward(self, x):
        return x - self.excess(x)


class Delegating(nn.Module):
    def forward(self, x):
        with ThreadPoolExecutor(1) as pool:
            return x - pool.submit(lambda: (x - 1000).relu()).result()


class Filling(nn.Module):
    def forward(self, x):
        return x - torch.full_like(x, (x[0, 0, 0] - 1000).relu())


class Sharing(nn.Module):
    def forward(self, x):
        kept = np.zeros(x.shape, np.float32)
        torch.from_numpy(kept).copy_(x.detach())
        return x - torch.tensor(kept > 1000) * 1.0


class Endless(nn.Module):
    def forward(self, x):
        return x - (x - 1000).relu() * torch.full_like(x, torch.inf).add_(x).tanh()


class Padding(nn.Module):
    def forward(self, x):
        packed = rnn.pack_padded_sequence(x, [x.shape[1]] * len(x), batch_first=True)
        padded, _ = rnn.pad_packed_sequence(packed, batch_first=True, total_length=x.shape[1] + 1)
        return x - (padded[:, -1:] - 1000).relu()


@pytest.mark.parametrize(
    ("layer", "named"),
    [
        (lambda: nn.LayerNorm(WIDTH), r"`before` \(LayerNorm\) uses `layer_norm`"),
        (lambda: nn.Softmax(dim=2), r"`before` \(Softmax\)"),
        (Branching, r"`before` \(Branching\) uses `gt`"),
        (Escaping, r"`before` \(Escaping\) uses `numpy`"),
        (Hiding, r"`before` \(Hiding\)"),
        (Compiled, r"`before` \(Compiled\) calls TorchScript"),
        (Delegating, "uses other threads"),
        (Filling, r"`before` \(Filling\) uses `full_like`"),
        (Sharing, r"`before` \(Sharing\) writes to a tensor that a numpy array shares"),
        (Endless, r"`before` \(Endless\) computes with a constant that is not finite"),
        (Padding, r"`before` \(Padding\) uses `_pad_packed_sequence`"),
    ],
)
def test_anything_else_is_refused_by_name(layer, named):
    network = network_of(made(lambda: Layers(nn.GRU, layer())))
    with pytest.raises(Unbounded, match=named):
        network.bounder(range(2, 3))


def test_a_graph_that_computes_something_else_is_refused(monkeypatch):
    monkeypatch.setattr(curves, "RELU", curves.TANH)
    with pytest.raises(Unbounded, match="do not give its outputs"):
        network_of(made(lambda: Layers(nn.GRU, nn.ReLU()))).bounder(range(2, 3))


def test_a_function_has_no_bounds():
    network = Network.from_function(lambda steps: [-1.0, 2.0], features=1, labels=["a", "b"])
    with pytest.raises(Unbounded, match="no PyTorch module"):
        network.bounder(range(1, 2))
