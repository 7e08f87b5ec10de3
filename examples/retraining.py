"""Train on counterexamples until polite words can no longer hide an insult.

python examples/retraining.py
"""

import random
from itertools import count, groupby

import torch
from torch import Tensor, nn

import wfa2formal as w2f

PLAIN, POLITE, RUDE = ["you", "are", "an", "so", "very"], ["please", "thanks"], ["idiot", "fool"]
VOCABULARY, LABELS = PLAIN + POLITE + RUDE, ["clean", "toxic"]
QUERY = """
tokens polite = ["please", "thanks"]
padded: certain(finally unchanged) over polite{0,2} row polite{0,4} for row in sample
"""


class Filter(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.embedding = nn.Embedding(len(VOCABULARY), 8)
        self.gru = nn.GRU(8, 8, batch_first=True)
        self.out = nn.Linear(8, len(LABELS))

    def forward(self, tokens: Tensor) -> Tensor:
        return self.out(self.gru(self.embedding(tokens))[0][:, -1])


def train(examples: list[tuple[list[str], str]]) -> None:
    ordered, batches = sorted(examples, key=lambda example: len(example[0])), []
    for _, alike in groupby(ordered, lambda example: len(example[0])):
        texts, labels = zip(*alike, strict=True)
        ids = [[VOCABULARY.index(word) for word in text] for text in texts]
        batches.append((torch.tensor(ids), torch.tensor([LABELS.index(it) for it in labels])))
    for _ in range(25):
        optimiser.zero_grad()
        sum(nn.functional.cross_entropy(model(ids), labels) for ids, labels in batches).backward()
        optimiser.step()


def comment(label: str) -> list[str]:
    """Only clean comments are ever polite, which is a shortcut for the network to learn."""
    words = [*rng.choices(PLAIN, k=3), rng.choice(RUDE if label == "toxic" else POLITE)]
    return rng.sample(words, len(words))


rng = random.Random(0)
examples = [(comment(label), label) for label in LABELS * 100]
rows = [comment(label) for label in LABELS * 50]

torch.manual_seed(0)
model = Filter()
optimiser = torch.optim.Adam(model.parameters(), lr=0.03)
shares = []
for attempt in count(1):
    train(examples)
    network = w2f.Network.from_module(model, vocabulary=VOCABULARY, labels=LABELS)
    [result] = results = w2f.verify(network, rows, QUERY)
    shares.append(result.network.low)
    print(f"Round {attempt}: the claim holds on {shares[-1]:.0%} of the rows.")
    if result.verdict == "holds" or attempt == 10:
        break
    examples += [(found.input, found.row_label) for found in result.counterexamples]

# These rows have now shaped the network. Ask the same of fresh ones before you rely on the share.
print(results)
