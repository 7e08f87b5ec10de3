"""Small modules that read real vectors, in the styles that sound bounds must follow."""

import numpy as np
import torch
from torch import nn
from torch.nn import functional
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

from wfa2formal import Network

WIDTH, HIDDEN, LABELS = 3, 5, ["a", "b", "c"]


class Layers(nn.Module):
    def __init__(self, kind, before=None, after=None, values=3, **options):
        super().__init__()
        self.before, self.after = before or nn.Identity(), after or nn.Identity()
        self.rnn = kind(WIDTH, HIDDEN, batch_first=True, **options)
        self.head = nn.Linear(HIDDEN * (1 + self.rnn.bidirectional), values)

    def forward(self, x):
        return self.after(self.head(self.rnn(self.before(x))[0][:, -1]))


class Cell(nn.Module):
    """Time-major, with an output at each step that is written in place."""

    def __init__(self, kind):
        super().__init__()
        self.cell, self.head = kind(WIDTH, HIDDEN), nn.Linear(HIDDEN, 3)
        self.register_buffer("mean", torch.tensor([0.5, -1.0, 0.0]))

    def forward(self, x):
        outputs, state = torch.zeros(*x.shape[:2], 3), None
        for step, frame in enumerate((x - self.mean) / 2):
            state = self.cell(frame, state)
            outputs[step] = self.head(state[0] if isinstance(state, tuple) else state)
        return outputs


class ByHand(nn.Module):
    def __init__(self):
        super().__init__()
        self.gates, self.out = nn.Linear(WIDTH + HIDDEN, 2 * HIDDEN), nn.Parameter(torch.rand(5, 3))

    def forward(self, x):
        h = torch.zeros(len(x), HIDDEN).to(x)
        for frame in x.unbind(1):
            keep, new = self.gates(torch.cat([frame, h], dim=1)).chunk(2, dim=1)
            h = (1 - torch.sigmoid(keep)) * new.tanh() + h * torch.sigmoid(keep)
            h += 0.1
        return functional.log_softmax(-h @ self.out, dim=-1)


class Packed(nn.Module):
    def __init__(self):
        super().__init__()
        self.rnn, self.head = nn.GRU(WIDTH, HIDDEN, batch_first=True), nn.Linear(HIDDEN, 3)
        self.norm, self.drop = nn.BatchNorm1d(HIDDEN), nn.Dropout(0.3)
        self.norm.running_mean.normal_()
        self.norm.running_var.uniform_(0.5, 2)

    def forward(self, x, lengths):
        packed = pack_padded_sequence(x.float(), lengths, batch_first=True, enforce_sorted=False)
        steps, _ = pad_packed_sequence(self.rnn(packed)[0], batch_first=True)
        return self.head(self.drop(self.norm(steps.mean(dim=1))))


def dense(*activations):
    return nn.Sequential(
        *(it for one in activations for it in (nn.Linear(3, 3), one)), nn.Linear(3, 3)
    )


STYLES = {
    "lstm": lambda: Layers(nn.LSTM, num_layers=2),
    "gru": lambda: Layers(nn.GRU, after=nn.Softmax(dim=1), bias=False),
    "rnn, both ways": lambda: Layers(nn.RNN, bidirectional=True),
    "relu rnn": lambda: Layers(nn.RNN, dense(nn.ReLU(inplace=True)), nonlinearity="relu"),
    "kinks": lambda: Layers(nn.GRU, dense(nn.LeakyReLU(0.2), nn.Hardtanh()), dense(nn.ELU())),
    "smooth": lambda: Layers(nn.RNN, dense(nn.GELU(), nn.SiLU()), dense(nn.Softplus())),
    "one logit": lambda: Layers(nn.LSTM, values=1),
    "one probability": lambda: Layers(nn.GRU, after=nn.Sigmoid(), values=1),
    "sigmoids": lambda: Layers(nn.GRU, after=nn.Sigmoid()),
    "lstm cell": lambda: Cell(nn.LSTMCell),
    "gru cell": lambda: Cell(nn.GRUCell),
    "by hand": ByHand,
    "packed": Packed,
}


def made(style, seed=0, gain=2.0):
    torch.manual_seed(seed)
    module = (STYLES[style] if isinstance(style, str) else style)().eval()
    with torch.no_grad():
        for weights in module.parameters():
            weights *= gain
    return module


def network_of(module, **options):
    single = getattr(getattr(module, "head", None), "out_features", 3) == 1
    return Network.from_module(
        module, labels=LABELS[: 3 - single], **{"features": WIDTH, "codebook": 4} | options
    )


def scores(module, inputs):
    """(inputs, labels) on whole inputs, by the module alone."""
    x = torch.as_tensor(inputs, dtype=torch.float32)
    if isinstance(module, Cell):
        return module(x.transpose(0, 1))[-1].softmax(1)
    raw = module(x, torch.full((len(x),), x.shape[1])) if isinstance(module, Packed) else module(x)
    last = getattr(module, "after", None)
    if raw.shape[1] == 1:
        second = raw if isinstance(last, nn.Sigmoid) else raw.sigmoid()
        return torch.cat([1 - second, second], 1)
    return raw if isinstance(last, nn.Sigmoid | nn.Softmax) else raw.softmax(1)


def hard_points(module, low, high, rng, count=48):
    """Random points of a box, its corners, and points pushed to each label's extremes."""
    points = low + (high - low) * rng.uniform(-1, 2, (count, *low.shape)).clip(0, 1)
    found = [points]
    for stride in 1, 0.5, 0.25, 0.1:
        x = torch.tensor(points, dtype=torch.float32, requires_grad=True)
        out, turn = scores(module, x), np.arange(count)
        signs = torch.tensor(turn // out.shape[1] % 2 * 2.0 - 1)
        [slope] = torch.autograd.grad((signs * out[turn, turn % out.shape[1]]).sum(), x)
        points = np.clip(
            points + stride * (high - low) * slope.sign().nan_to_num().numpy(), low, high
        )
        found.append(points)
    return np.concatenate(found)
