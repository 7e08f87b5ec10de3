"""Small classifiers that have nearly learned a regular language, and claims that they have."""

import re
from pathlib import Path

import numpy as np
import torch
from torch import nn

import wfa2formal as w2f

PAIRS = '("0 0"|"1 1")'
EVEN = f'({PAIRS}|("0 1"|"1 0") {PAIRS}* ("0 1"|"1 0"))'
# Tomita's languages: a regular expression, and patterns of inputs that are in it and that are not.
TOMITA = {
    4: ("(?!.*000).*", '("1"|"0 1"|"0 0 1")+ "0"{0,2}', 'any* "0 0 0" any*'),
    5: ("(00|11|(01|10)(00|11)*(01|10))*", f"{EVEN}+", f'{EVEN}* ("0 1"|"1 0") {PAIRS}*'),
    7: ("0*1*0*1*", '"0"+ "1"* "0"* "1"* | "1"+ "0"* "1"*', '"0"* "1"+ "0"+ "1"+ "0" any*'),
}
LOCK_CLAIMS = [
    "certain(always (yes implies always yes))",
    "certain(always (yes implies score(yes) >= 0.9))",
    'certain(finally score(yes) < 0.9) over "a b c" any{7} "d"',
]
LETTERS = "abcdefghijklmnopqrst"


class Classifier(nn.Module):
    def __init__(self, tokens, width, hidden, cell):
        super().__init__()
        self.embedding = nn.Embedding(tokens, width)
        self.rnn = {"gru": nn.GRU, "lstm": nn.LSTM}[cell](width, hidden, batch_first=True)
        self.head = nn.Linear(hidden, 2)

    def forward(self, ids):
        return self.head(self.rnn(self.embedding(ids))[0])


def trained(path, module, tokens, texts, language):
    """The module, fitted to every prefix of the texts, or as an earlier run left it at `path`."""
    if path.exists():
        module.load_state_dict(torch.load(path))
    else:
        ids = torch.tensor([[tokens.index(token) for token in text] for text in texts])
        ends = range(1, ids.shape[1] + 1)
        wanted = torch.tensor([[int(bool(language(text[:n]))) for n in ends] for text in texts])
        optimiser = torch.optim.Adam(module.parameters(), 0.01)
        for _ in range(1500):
            rows = torch.randint(len(ids), (64,))
            loss = nn.functional.cross_entropy(module(ids[rows]).transpose(1, 2), wanted[rows])
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
            if loss < 5e-4:
                break
        path.parent.mkdir(parents=True, exist_ok=True)
        torch.save(module.state_dict(), path)
    return w2f.Network.from_module(
        module, vocabulary=list(tokens), labels=["no", "yes"], task="classifier"
    )


def tomita(folder: Path, number, cell, seed):
    """A name, a network, a sample and claims."""
    name, rng = f"tomita{number}-{cell}-{seed}", np.random.default_rng(seed)
    torch.manual_seed(seed)
    expression, inside, outside = TOMITA[number]
    flips = rng.random((2000, 12)) < rng.uniform(0.15, 0.7, (2000, 1))
    flips[:, 0] = rng.random(2000) < 0.5
    texts = ["".join(map(str, row)) for row in flips.cumsum(axis=1) % 2]
    language = re.compile(expression).fullmatch
    network = trained(folder / f"{name}.pt", Classifier(2, 4, 16, cell), "01", texts, language)
    claims = [f"certain(finally yes) over {inside}", f"certain(finally no) over {outside}"]
    return name, network, [list(text[: rng.integers(1, 13)]) for text in texts], claims


def lock(folder: Path, cell, seed):
    """The label is `yes` once a code of seven letters has occurred."""
    name, rng = f"lock-{cell}-{seed}", np.random.default_rng(seed)
    torch.manual_seed(seed)
    code = "".join(rng.permutation(list(LETTERS))[:7])

    def text():
        pieces = ""
        while len(pieces) < 24:
            piece = list(code[: rng.integers(1, 10)] if rng.random() < 0.5 else "a")
            if len(piece) == 1 or rng.random() < 0.5:
                piece[rng.integers(len(piece))] = rng.choice(list(LETTERS))
            pieces += "".join(piece)
        return pieces[:24]

    texts, module = [text() for _ in range(4000)], Classifier(len(LETTERS), 16, 32, cell)
    network = trained(folder / f"{name}.pt", module, LETTERS, texts, lambda text: code in text)
    return name, network, [list(text[: rng.integers(1, 25)]) for text in texts], LOCK_CLAIMS


def black_boxes():
    """Functions whose scores give no hint: a counter, and a lock with a long code."""
    rng, code = np.random.default_rng(0), "dbeafcghhadb"

    def case(name, holds, extra, claim):
        network = w2f.Network.from_function(
            lambda text: [float(holds("".join(text)))],
            vocabulary=list(LETTERS[:8]),
            labels=["no", "yes"],
        )
        sample = [rng.choice(list(LETTERS[:8]), rng.integers(1, 9)).tolist() for _ in range(100)]
        return name, network, sample + extra, [claim]

    yield case("counter", lambda text: "c" * 80 in text, [], "certain(finally no)")
    framed = 'certain(finally no) over "a a a" any{12} "c"'
    yield case("long code", lambda text: code in text, [list(code)] * 20, framed)


def networks(folder: Path):
    for cell in "gru", "lstm":
        for seed in 10, 11, 12:
            yield from (tomita(folder, number, cell, seed) for number in TOMITA)
            yield lock(folder, cell, seed)
