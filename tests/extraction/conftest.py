import numpy as np
import pytest
import torch
from torch import nn

from wfa2formal.networks import Network


class WordClassifier(nn.Module):
    """Untrained, but with weights large enough for every word and the history to matter."""

    def __init__(self, tokens, labels=3, pooled=False):
        super().__init__()
        torch.manual_seed(0)
        self.embedding = nn.Embedding(tokens, 3)
        self.gru = nn.GRU(3, 4, batch_first=True, bidirectional=pooled)
        self.head = nn.Linear(4 * (1 + pooled), labels, bias=False)
        self.pooled = pooled
        with torch.no_grad():
            self.head.weight *= 8
            self.gru.bias_ih_l0[:] = 0
            self.gru.bias_hh_l0[:] = 0

    def forward(self, ids):
        steps, _ = self.gru(self.embedding(ids))
        return self.head(steps.mean(dim=1) if self.pooled else steps[:, -1])


@pytest.fixture(scope="session")
def word_classifier():
    """Makes a network over that many words, and a sample for it."""

    def make(tokens, sequences=600, **options):
        words = [f"w{number}" for number in range(tokens)]
        module = WordClassifier(tokens, **options)
        labels = [f"c{number}" for number in range(module.head.out_features)]
        rng, frequency = np.random.default_rng(0), 1 / np.arange(5, tokens + 5)
        drawn = rng.choice(words, (sequences, 12), p=frequency / frequency.sum()).tolist()
        sample = [row[: rng.integers(3, 13)] for row in drawn]
        return Network.from_module(module, vocabulary=words, labels=labels), sample

    return make
