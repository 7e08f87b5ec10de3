"""A small classifier, and a comparison of a network with plain calls on one input each."""

import numpy as np
import torch
from torch import nn

from wfa2formal.sequences import Sequences

KEYS = {"vocabulary": ["a", "b", "c"], "labels": ["no", "yes"], "outputs": "logits"}
INPUTS = [[1], [2, 0], [0, 0], [1, 2], [0, 2, 1, 1, 0], [2, 2, 2, 1, 0], [1, 0, 2]]


class Lstm(nn.Module):
    def __init__(self, layers=1):
        super().__init__()
        self.embed = nn.Embedding(3, 8)
        self.rnn = nn.LSTM(8, 8, layers, batch_first=True)
        self.head = nn.Linear(8, 2)

    def forward(self, ids):
        return self.head(self.rnn(self.embed(ids))[0][:, -1])


def assert_scores(network, logits):
    with torch.no_grad():
        expected = torch.cat([logits(torch.tensor([ids])) for ids in INPUTS]).softmax(-1)
    sequences = Sequences.of(map(np.array, INPUTS))
    for scores in (
        network.answers(sequences, every_prefix=False).scores,
        network.read(network.trace(sequences)).scores[sequences.whole_prefixes],
        [network.replay(ids).scores[-1] for ids in INPUTS],
    ):
        np.testing.assert_allclose(scores, expected, atol=2e-6)
