"""Questions about an LSTM that sends support tickets to the right team.

python examples/classifier.py
"""

import random

import torch
from torch import Tensor, nn

import wfa2formal as w2f

TEAMS = {
    "billing": ["invoice", "refund", "charge"],
    "shipping": ["parcel", "courier", "delivery"],
    "account": ["password", "login", "profile"],
}
FILLER = ["my", "the", "is", "wrong", "late", "again", "please", "help"]
VOCABULARY = [*FILLER, *(word for words in TEAMS.values() for word in words)]
QUERIES = """
tokens filler = ["please", "help", "again"]

early:    probability(eventually shipping within 3)
sticks:   probability(finally billing given eventually score(billing) >= 0.9) >= 0.9
padded:   certain(finally billing) over "my invoice is wrong" filler{0,3}
one_more: certain(finally billing) over "my invoice is wrong" any
"""


class Router(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.embedding = nn.Embedding(len(VOCABULARY), 8)
        self.lstm = nn.LSTM(8, 16, batch_first=True)
        self.out = nn.Linear(16, len(TEAMS))

    def forward(self, tokens: Tensor) -> Tensor:
        return self.out(self.lstm(self.embedding(tokens))[0][:, -1])


def ticket(team: str) -> list[str]:
    words = rng.choices(FILLER, k=6)
    words.insert(rng.randrange(7), rng.choice(TEAMS[team]))
    return words


rng = random.Random(0)
teams = rng.choices(list(TEAMS), k=2000)
tickets = [ticket(team) for team in teams]
inputs = torch.tensor([[VOCABULARY.index(word) for word in words] for words in tickets])
targets = torch.tensor([list(TEAMS).index(team) for team in teams])

torch.manual_seed(0)
model = Router()
optimiser = torch.optim.Adam(model.parameters(), lr=0.02)
for batch in torch.randint(len(inputs), (100, 64)):
    optimiser.zero_grad()
    nn.functional.cross_entropy(model(inputs[batch]), targets[batch]).backward()
    optimiser.step()

network = w2f.Network.from_module(model, vocabulary=VOCABULARY, labels=list(TEAMS))
results = w2f.verify(network, tickets, QUERIES, states=24)
print(results)
results.write("classifier.html")
