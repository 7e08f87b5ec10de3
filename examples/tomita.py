"""A network that gets all its training strings right, and a string that it gets wrong.

Grammar 4 of Tomita (1982) accepts the binary strings that have no three 0s in a row.

    python examples/tomita.py
"""

from itertools import product

import torch
from torch import Tensor, nn

import wfa2formal as w2f

QUERIES = """
rejects_short: certain(finally reject) over any{0,2} "0 0 0" any{0,2}
rejects_all:   certain(finally reject) over any* "0 0 0" any*
"""


class Recogniser(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.embedding = nn.Embedding(2, 2)
        self.rnn = nn.RNN(2, 8, batch_first=True)
        self.out = nn.Linear(8, 2)

    def forward(self, tokens: Tensor) -> Tensor:
        return self.out(self.rnn(self.embedding(tokens))[0])


strings = ["".join(bits) for bits in product("01", repeat=7)]
inputs = torch.tensor([[int(bit) for bit in string] for string in strings])
targets = torch.tensor(
    [[int("000" not in string[:end]) for end in range(1, 8)] for string in strings]
)

torch.manual_seed(0)
model = Recogniser()
optimiser = torch.optim.Adam(model.parameters(), lr=0.02)
for _ in range(1000):
    logits = model(inputs)
    if (accuracy := (logits.argmax(2) == targets).float().mean()) == 1:
        break
    optimiser.zero_grad()
    nn.functional.cross_entropy(logits.transpose(1, 2), targets).backward()
    optimiser.step()
print(f"Accuracy on all strings of up to 7 bits: {accuracy:.1%}\n")

network = w2f.Network.from_module(
    model, vocabulary=["0", "1"], labels=["reject", "accept"], task="classifier"
)
results = w2f.verify(network, [list(string) for string in strings], QUERIES, kind="moore")
print(results)
results.write("tomita.html")
