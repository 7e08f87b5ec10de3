"""Word-level LSTM language models, trained briefly. Every word is a token and a label."""

import json
import shutil
from collections import Counter
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import save_file
from torch import Tensor, nn

HIDDEN, UPDATES, BATCH = 64, 600, 32
SAMPLE_LINES, UNSEEN_LINES = 12_500, 500  # of 20 words on average
MARKERS = {"start": "<s>", "end": "</s>", "unknown": "<unk>"}
START, END, UNKNOWN = range(3)


class LanguageModel(nn.Module):
    def __init__(self, words: int) -> None:
        super().__init__()
        self.embedding = nn.Embedding(words, HIDDEN)
        self.lstm = nn.LSTM(HIDDEN, HIDDEN, batch_first=True)
        self.head = nn.Linear(HIDDEN, words)

    def forward(self, ids: Tensor) -> Tensor:
        return self.head(self.lstm(self.embedding(ids))[0])


def made_up_text(words: int) -> list[list[str]]:
    """Words by Zipf's law. Half are the favourite successor of the last word or the one before."""
    rng, lines = np.random.default_rng(0), SAMPLE_LINES + UNSEEN_LINES
    text = (words ** rng.random((lines, 30))).astype(int) - 1
    favourite = (words ** rng.random(words) ** 0.7).astype(int) - 1
    for step in range(2, text.shape[1]):
        cue = np.where(text[:, step - 1] < 3, text[:, step - 2], text[:, step - 1])
        text[:, step] = np.where(rng.random(lines) < 0.5, favourite[cue], text[:, step])
    return [[f"w{word}" for word in line[: rng.integers(10, 31)]] for line in text]


def trained(lines: list[list[int]], words: int) -> LanguageModel:
    """The softmax covers each batch's own words, corrected for their chance of being there."""
    rng = np.random.default_rng(0)
    torch.manual_seed(0)
    model = LanguageModel(words)
    counts = torch.tensor([word for line in lines for word in line]).bincount(minlength=words) + 0.5
    model.head.bias.data = (counts / counts.sum()).log()
    present = (-(-counts * BATCH / len(lines)).expm1()).log()
    optimiser = torch.optim.Adam(model.parameters(), lr=0.01, fused=True)
    for _ in range(UPDATES):
        batch = [torch.tensor(lines[line]) for line in rng.integers(len(lines), size=BATCH)]
        ids = nn.utils.rnn.pad_sequence(batch, batch_first=True, padding_value=START)
        real = ids[:, 1:] != START
        hidden = model.lstm(model.embedding(ids[:, :-1]))[0][real]
        shown, wanted = ids[:, 1:][real].unique(return_inverse=True)
        logits = hidden @ model.head.weight[shown].T + (model.head.bias - present)[shown]
        optimiser.zero_grad()
        nn.functional.cross_entropy(logits, wanted).backward()
        optimiser.step()
    return model


def write_network(folder: Path, words: int, source: str | None) -> None:
    """A folder with a card, its files, train.txt and test.txt."""
    if source is None:
        text, spare = made_up_text(words), [f"w{word}" for word in range(words)]
    else:
        text, spare = [line.split() for line in Path(source).read_text("utf-8").splitlines()], []
    sample, unseen = text[:-UNSEEN_LINES][:SAMPLE_LINES], text[-UNSEEN_LINES:]
    common = [word for word, _ in Counter(word for line in sample for word in line).most_common()]
    vocabulary = list(dict.fromkeys([*MARKERS.values(), *common, *spare]))[:words]
    ids = {word: number for number, word in enumerate(vocabulary)}
    encoded = [[START, *(ids.get(word, UNKNOWN) for word in line), END] for line in sample]
    model = trained(encoded, len(vocabulary))

    folder.mkdir(parents=True)
    save_file(model.state_dict(), folder / "weights.safetensors")
    shutil.copyfile(__file__, folder / "model.py")
    card = {"task": "language-model", "module": "model.py:LanguageModel", **MARKERS}
    card |= {"weights": "weights.safetensors", "vocabulary": "labels.txt", "labels": "labels.txt"}
    settings = [f"{key} = {json.dumps(value)}" for key, value in card.items()]
    files = {
        "network.toml": [*settings, "[arguments]", f"words = {len(vocabulary)}"],
        "labels.txt": vocabulary,
        "train.txt": map(" ".join, sample),
        "test.txt": map(" ".join, unseen),
    }
    for name, lines in files.items():
        (folder / name).write_text("\n".join(lines), "utf-8")
