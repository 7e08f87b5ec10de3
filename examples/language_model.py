"""How often does a language model break the rules of the logs that it learned from?

In the logs, a file is opened, read or written, and closed, once or several times.

    python examples/language_model.py
"""

import random

import torch
from torch import Tensor, nn

import wfa2formal as w2f

VOCABULARY = ["<s>", "</s>", "open", "read", "write", "close"]
QUERIES = """
let misuse = token(["close"]) and next token(["read", "write", "close"])

use_after_close: probability(eventually misuse) over generated <= 0.05
writes_early:    probability(eventually token(["write"]) within 3) over generated
first_close:     expected_steps(token(["close"])) over generated
expects_no_read: certain(finally score(read) < 0.1) over "open" ["read", "write"]{0,8} "close"
"""


class LanguageModel(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.embedding = nn.Embedding(len(VOCABULARY), 8)
        self.gru = nn.GRU(8, 16, batch_first=True)
        self.out = nn.Linear(16, len(VOCABULARY))

    def forward(self, tokens: Tensor) -> Tensor:
        return self.out(self.gru(self.embedding(tokens))[0])


def log() -> list[str]:
    calls = []
    for _ in range(rng.randint(1, 2)):
        calls += ["open", *rng.choices(["read", "write"], [3, 1], k=rng.randint(1, 4)), "close"]
    return calls


rng = random.Random(0)
logs = [log() for _ in range(1000)]
rows = [torch.tensor([VOCABULARY.index(call) for call in ["<s>", *it, "</s>"]]) for it in logs]
texts = nn.utils.rnn.pad_sequence(rows, batch_first=True)  # with <s>, which is never a target

torch.manual_seed(0)
model = LanguageModel()
optimiser = torch.optim.Adam(model.parameters(), lr=0.02)
for batch in texts[torch.randint(len(texts), (100, 64))]:
    optimiser.zero_grad()
    logits = model(batch[:, :-1]).transpose(1, 2)
    nn.functional.cross_entropy(logits, batch[:, 1:], ignore_index=0).backward()
    optimiser.step()

network = w2f.Network.from_module(
    model, vocabulary=VOCABULARY, labels=VOCABULARY, task="language-model", start="<s>", end="</s>"
)
results = w2f.verify(network, logs, QUERIES, states=24)
print(results)
results.write("language_model.html")
