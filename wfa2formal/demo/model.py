"""A small recurrent network that tells rude comments from polite ones."""

import torch
from torch import Tensor, nn


class CommentFilter(nn.Module):
    def __init__(self, tokens: int, hidden: int) -> None:
        super().__init__()
        self.embedding = nn.Embedding(tokens, hidden)
        self.gru = nn.GRU(hidden, hidden, batch_first=True)
        self.head = nn.Linear(hidden, 2)

    def forward(self, ids: Tensor) -> Tensor:
        steps, _ = self.gru(self.embedding(ids))
        return self.head(steps[:, -1])


def train(batches: list[tuple[list[list[int]], list[int]]], tokens: int, hidden: int) -> nn.Module:
    torch.manual_seed(0)
    model = CommentFilter(tokens, hidden)
    optimiser = torch.optim.Adam(model.parameters(), lr=0.02)
    for ids, labels in batches:
        optimiser.zero_grad()
        nn.functional.cross_entropy(model(torch.tensor(ids)), torch.tensor(labels)).backward()
        optimiser.step()
    return model
