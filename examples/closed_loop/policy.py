"""A policy that must remember a sign, and the rare long walk on which it forgets.

python examples/closed_loop/policy.py
"""

from pathlib import Path

import torch
from torch import Tensor, nn

import wfa2formal as w2f

ACTIONS = ["forward", "left", "right"]
CORRIDOR, LEFT, RIGHT, JUNCTION = range(4)
OBSERVATIONS = [f"sign={sign},junction=false" for sign in range(3)] + ["sign=0,junction=true"]
QUERIES = """
let done = env("goal") or env("lost")
mostly: probability(eventually env("goal")) >= 0.95
always: certain(always not env("lost"))
energy: expected_reward("energy", done)
"""


class Walker(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.embedding = nn.Embedding(len(OBSERVATIONS), 4)
        self.rnn = nn.GRU(4, 8, batch_first=True)
        self.out = nn.Linear(8, len(ACTIONS))

    def forward(self, observations: Tensor) -> Tensor:
        return self.out(self.rnn(self.embedding(observations))[0])


torch.manual_seed(0)
model = Walker()
optimiser = torch.optim.Adam(model.parameters(), 0.03)
for _ in range(8):  # a little imitation of an expert, on walks of up to ten steps
    waits, steps = torch.randint(1, 4, ()), torch.randint(1, 7, ())
    walks = [[sign] * waits + [CORRIDOR] * steps + [JUNCTION] for sign in (LEFT, RIGHT)]
    turns = model(torch.tensor(walks))[:, -1]
    optimiser.zero_grad()
    nn.functional.cross_entropy(turns, torch.tensor([LEFT, RIGHT])).backward()
    optimiser.step()

network = w2f.Network.from_module(model, vocabulary=OBSERVATIONS, labels=ACTIONS)
results = w2f.closed_loop(
    network,
    Path(__file__).with_name("maze.prism"),
    QUERIES,
    constants={"N": 3},
    rounds=1,
    calls=100_000,
)
print(results)
results.write("maze.html")
