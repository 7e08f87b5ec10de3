"""Modules in the many styles in which people write them.

Each takes ids and has `answer(ids)`: its own output for one input, written out by hand.
"""

from collections import namedtuple
from dataclasses import dataclass

import torch
from torch import nn
from torch.nn import functional as F
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

TOKENS, LABELS, WIDTH, HIDDEN = 6, 3, 4, 8
VOCABULARY, NAMES = list("abcdef"), ["x", "y", "z"]
STEPPED, BLACK_BOXES = {}, {}


class Style(nn.Module):
    """Batch-first ids in, logits of the last step out."""

    def __init_subclass__(cls, state=None):
        if state is not None:
            (STEPPED if state else BLACK_BOXES)[cls] = state

    def __init__(self):
        super().__init__()
        self.embed = nn.Embedding(TOKENS, WIDTH)
        self.out = nn.Linear(HIDDEN, LABELS)
        self.build()

    def build(self):
        self.rnn = nn.GRU(WIDTH, HIDDEN, batch_first=True)

    def steps(self, ids):
        return self.rnn(self.embed(ids))[0]

    def forward(self, ids):
        return self.out(self.steps(ids)[:, -1])

    def answer(self, ids):
        return self(ids[None])[0].softmax(-1)


class Plain(Style, state=HIDDEN):
    pass


class TwoLayerLstm(Style, state=4 * HIDDEN):
    def build(self):
        self.rnn = nn.LSTM(WIDTH, HIDDEN, 2, batch_first=True, dropout=0.5)


class TimeMajor(Style, state=HIDDEN):
    def build(self):
        self.rnn = nn.RNN(WIDTH, HIDDEN, nonlinearity="relu")

    def forward(self, ids):
        return self.out(self.rnn(self.embed(ids))[1])  # (1, batch, labels)

    def answer(self, ids):
        return self(ids[:, None])[0, 0].softmax(-1)


class TimeMajorTagger(TimeMajor, state=HIDDEN):
    def forward(self, ids):
        return self.out(self.steps(ids))

    def answer(self, ids):
        return self(ids[:, None])[-1, 0].softmax(-1)


class TransposesInside(Style, state=HIDDEN):
    def build(self):
        self.rnn = nn.GRU(WIDTH, HIDDEN)

    def forward(self, ids):
        return self.out(self.steps(ids.t())).permute(1, 2, 0)  # as cross-entropy wants it

    def answer(self, ids):
        return self(ids[None])[0, :, -1].softmax(-1)


class Projected(Style, state=HIDDEN + 12):
    def build(self):
        self.rnn = nn.LSTM(WIDTH, 12, proj_size=HIDDEN, batch_first=True)


class SeparateLayers(Style, state=HIDDEN + 10):
    def build(self):
        self.lower = nn.LSTM(WIDTH, 5, batch_first=True)
        self.upper = nn.GRU(5, HIDDEN, batch_first=True)

    def steps(self, ids):
        return self.upper(torch.relu(self.lower(self.embed(ids))[0]))[0]


class Packed(Style, state=HIDDEN):
    def forward(self, ids, text_lengths):
        packed = pack_padded_sequence(self.embed(ids), text_lengths, True, enforce_sorted=False)
        steps, _ = pad_packed_sequence(self.rnn(packed)[0], batch_first=True)
        return self.out(steps[torch.arange(len(ids)), text_lengths - 1])

    def answer(self, ids):
        return self(ids[None], torch.tensor([len(ids)]))[0].softmax(-1)


class SortsByLength(Packed, state=HIDDEN):
    def forward(self, ids, lengths=None):
        lengths, order = lengths.sort(0, True)
        _, last = self.rnn(pack_padded_sequence(self.embed(ids)[order], lengths, True))
        return self.out(last[0, order.argsort()])


class Masked(Style, state=HIDDEN):
    def forward(self, ids, attention_mask):
        last = attention_mask.sum(1) - 1
        return {"loss": None, "logits": self.out(self.steps(ids)[torch.arange(len(ids)), last])}

    def answer(self, ids):
        return self(ids[None], torch.ones(1, len(ids), dtype=int))["logits"][0].softmax(-1)


class LearnedStart(Style, state=2 * HIDDEN):
    def build(self):
        self.rnn = nn.LSTM(WIDTH, HIDDEN, batch_first=True)
        self.start = nn.Parameter(torch.randn(2, 1, 1, HIDDEN))

    def steps(self, ids):
        h, c = self.start.repeat(1, 1, len(ids), 1)
        return self.rnn(input=self.embed(ids), hx=(h, c))[0]


class WordLanguageModel(Style, state=2 * HIDDEN):
    """The state is required, and steps and batch come out as one axis."""

    def build(self):
        self.rnn = nn.LSTM(WIDTH, HIDDEN)

    def init_hidden(self, batch):
        return torch.ones(1, batch, HIDDEN), torch.zeros(1, batch, HIDDEN)

    def forward(self, ids, hidden):
        steps, hidden = self.rnn(self.embed(ids), hidden)
        return F.log_softmax(self.out(steps).view(-1, LABELS), dim=1), hidden

    def answer(self, ids):
        return self(ids[:, None], self.init_hidden(1))[0][-1].exp()


class Probabilities(Style, state=HIDDEN):
    def forward(self, ids):
        steps = self.steps(ids)
        return steps, self.out(steps[:, -1]).softmax(-1)

    def answer(self, ids):
        return self(ids[None])[1][0]


@dataclass
class Result:
    features: torch.Tensor
    logits: torch.Tensor


class Dataclass(Style, state=HIDDEN):
    record = Result

    def forward(self, ids):
        last = self.steps(ids)[:, -1]
        return self.record(last[:, :LABELS], self.out(last))

    def answer(self, ids):
        return self(ids[None]).logits[0].softmax(-1)


class Named(Dataclass, state=HIDDEN):
    record = namedtuple("Record", "features logits")


class Double(Style, state=HIDDEN):
    def build(self):
        super().build()
        self.double()


class Squeezes(Style, state=HIDDEN):
    def forward(self, ids):
        return F.log_softmax(self.out(self.rnn(self.embed(ids))[1].squeeze()), dim=1)

    def answer(self, ids):
        return self(torch.stack([ids, ids]))[0].exp()


class OneSentenceAtATime(TimeMajor, state=HIDDEN):
    def forward(self, sentence):
        steps, _ = self.rnn(self.embed(sentence).view(len(sentence), 1, -1))
        return self.out(steps.view(len(sentence), -1))

    def answer(self, ids):
        return self(ids)[-1].softmax(-1)


class OneHotInput(Style, state=HIDDEN):
    def build(self):
        self.embed = nn.Linear(TOKENS, WIDTH)
        super().build()

    def answer(self, ids):
        return self(F.one_hot(ids, TOKENS).float()[None])[0].softmax(-1)


class StackedCells(Style, state=4 * HIDDEN):
    def build(self):
        self.cells = nn.ModuleList([nn.LSTMCell(WIDTH, HIDDEN), nn.LSTMCell(HIDDEN, HIDDEN)])

    def steps(self, ids):
        states, outputs = [None, None], []
        for x in self.embed(ids).unbind(1):
            for depth, cell in enumerate(self.cells):
                states[depth] = cell(x, states[depth])
                x = F.dropout(states[depth][0], 0.5, self.training)
            outputs.append(x)
        return torch.stack(outputs, 1)


class CellsLayerByLayer(Style, state=2 * HIDDEN):
    def build(self):
        self.cells = nn.ModuleList([nn.GRUCell(WIDTH, HIDDEN), nn.RNNCell(HIDDEN, HIDDEN)])

    def steps(self, ids):
        columns = list(self.embed(ids).unbind(1))
        for cell in self.cells:
            h = torch.zeros(len(ids), HIDDEN)
            columns = [h := cell(x, h) for x in columns]
        return torch.stack(columns, 1)


class NormalisedCell(Style, state=HIDDEN):
    def build(self):
        self.cell, self.norm = nn.GRUCell(WIDTH, HIDDEN), nn.LayerNorm(HIDDEN)
        self.start = nn.Parameter(torch.randn(HIDDEN))

    def forward(self, ids):
        h = self.start.expand(len(ids), -1)
        for t in range(ids.size(1)):
            h = self.norm(self.cell(self.embed(ids[:, t]), h))
        return self.out(h)


class MinimalGate(nn.Module):
    def __init__(self):
        super().__init__()
        self.gate, self.new = nn.Linear(WIDTH + HIDDEN, HIDDEN), nn.Linear(WIDTH + HIDDEN, HIDDEN)

    def forward(self, x, h):
        f = torch.sigmoid(self.gate(torch.cat([x, h], -1)))
        return (1 - f) * h + f * torch.tanh(self.new(torch.cat([x, f * h], -1)))


class CustomCell(Style, state=HIDDEN):
    def build(self):
        self.cell = MinimalGate()

    def forward(self, ids):
        h, outputs = torch.zeros(len(ids), HIDDEN), torch.zeros(*ids.shape, LABELS)
        for t in range(ids.shape[1]):
            h = self.cell(self.embed(ids[:, t]), h)
            outputs[:, t] = self.out(h)
        return outputs

    def answer(self, ids):
        return self(ids[None])[0, -1].softmax(-1)


class BareArithmetic(Style, state=2 * HIDDEN):
    def build(self):
        self.w = nn.Parameter(torch.randn(WIDTH, 4 * HIDDEN) / 2)
        self.u = nn.Parameter(torch.randn(HIDDEN, 4 * HIDDEN) / 2)

    def forward(self, ids):
        h = c = torch.zeros(len(ids), HIDDEN)
        for x in self.embed(ids).transpose(0, 1):
            i, f, g, o = (x @ self.w + h @ self.u).chunk(4, dim=1)
            c = f.sigmoid() * c + i.sigmoid() * g.tanh()
            h = o.sigmoid() * c.tanh()
        return self.out(h)


class LayerInALoop(Style, state=HIDDEN):
    def forward(self, ids):
        h = None
        for x in self.embed(ids).split(1, dim=1):
            _, h = self.rnn(x, h)
        return self.out(h[0])


class LayerThenRunningSum(Style, state=2 * HIDDEN):
    def forward(self, ids):
        total = torch.zeros(HIDDEN)
        for h in self.steps(ids).unbind(1):
            total = total / 2 + h
        return self.out(total)


class OneStepPerCall(Style, state=HIDDEN):
    """The caller loops over one-hot letters."""

    def build(self):
        self.mix = nn.Linear(TOKENS + HIDDEN, HIDDEN)

    def initHidden(self):
        return torch.zeros(1, HIDDEN)

    def forward(self, letter, hidden):
        hidden = torch.tanh(self.mix(torch.cat((letter, hidden), 1)))
        return F.log_softmax(self.out(hidden), dim=1), hidden

    def answer(self, ids):
        hidden = self.initHidden()
        for letter in F.one_hot(ids, TOKENS).float():
            output, hidden = self(letter[None], hidden)
        return output[0].exp()


class BidirectionalAtItsLastStep(Style, state=HIDDEN):
    def build(self):
        self.rnn = nn.LSTM(WIDTH, HIDDEN // 2, batch_first=True, bidirectional=True)


class BidirectionalTagger(BidirectionalAtItsLastStep, state=HIDDEN):
    def steps(self, ids):
        start = torch.tensor([0.5, -1.0])[:, None, None].repeat(1, len(ids), HIDDEN // 2)
        return self.rnn(self.embed(ids), (start, start))[0]

    def forward(self, ids):
        return self.out(self.steps(ids))

    def answer(self, ids):
        return self(ids[None])[0, -1].softmax(-1)


class Bidirectional(BidirectionalAtItsLastStep, state=0):
    def forward(self, ids):
        return self.out(torch.cat([*self.rnn(self.embed(ids))[1][0]], 1))


class MaxPooling(Style, state=2 * HIDDEN + 1):
    def forward(self, ids):
        return self.out(self.steps(ids).amax(1))


class Attention(Style, state=2 * HIDDEN + 1):
    def forward(self, ids):
        steps = self.steps(ids)
        return self.out((steps[..., :1].softmax(1) * steps).sum(1))


class WeightsBeforeLogits(Attention):
    """With two labels, the weights (batch, steps) have the shape of a tagger's output."""

    def build(self):
        super().build()
        self.out = nn.Linear(HIDDEN, 2)

    def forward(self, ids):
        return self.steps(ids)[..., 0].softmax(1), super().forward(ids)

    def answer(self, ids):
        return self(ids[None])[1][0].softmax(-1)


class StateBeforeLogits(Style, state=LABELS):
    def build(self):
        self.rnn, self.out = nn.GRU(WIDTH, LABELS, batch_first=True), nn.Linear(LABELS, LABELS)

    def forward(self, ids):
        state = self.steps(ids)[:, -1]
        return state, self.out(state)

    def answer(self, ids):
        return self(ids[None])[1][0].softmax(-1)


class StateOnADevice(Style, state=HIDDEN):
    def init_hidden(self, batch_size, device):
        return torch.ones(1, batch_size, HIDDEN, device=device)

    def forward(self, ids, hidden):
        return self.out(self.rnn(self.embed(ids), hidden)[1][0])

    def answer(self, ids):
        return self(ids[None], torch.ones(1, 1, HIDDEN))[0].softmax(-1)


class StateOfAFixedBatch(StateOnADevice, state=HIDDEN):
    def init_hidden(self):
        return torch.ones(1, 32, HIDDEN)


class Positions(Style, state=0):
    def steps(self, ids):
        return self.rnn(self.embed(ids) + torch.arange(ids.shape[1])[:, None] / 50)[0]


class Backwards(Style, state=0):
    def steps(self, ids):
        return super().steps(ids.flip(1))


class Truncates(Style, state=0):
    def steps(self, ids):
        return super().steps(ids[:, -512:])


class StartsFromItsInput(Style, state=0):
    def steps(self, ids):
        x = self.embed(ids)
        return self.rnn(x, x[None, :, 0].repeat(1, 1, 2))[0]


class ReordersItsBatch(Style, state=0):
    def steps(self, ids):
        return super().steps(ids.flip(0)).flip(0)


class StopsAtAToken(Style, state=0):
    def forward(self, ids):
        last = ((ids == TOKENS - 1).cumsum(1) == 0).sum(1).clamp(max=ids.shape[1] - 1)
        return self.out(self.steps(ids)[torch.arange(len(ids)), last])


class TerseGru(nn.GRU):
    def forward(self, x):
        return super().forward(x)[0]


class OverridesItsLayer(Style, state=0):
    def build(self):
        self.rnn = TerseGru(WIDTH, HIDDEN, batch_first=True)

    def steps(self, ids):
        return self.rnn(self.embed(ids))


class BagOfWords(Style, state=WIDTH + 1):
    def steps(self, ids):
        return self.embed(ids).mean(1, keepdim=True).repeat(1, 1, 2)
