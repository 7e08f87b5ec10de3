"""Topic classifiers of any size, trained on made-up text, to time untuned networks."""

import json
import shutil
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import save_file
from torch import Tensor, nn

TOPICS = 4
DESIGNS = (
    "one-way",
    "mean-pooled",
    "max-pooled",
    "attention",
    "bidirectional-last",
    "bidirectional",
    "bidirectional-pooled",
)


class Classifier(nn.Module):
    def __init__(self, tokens: int, hidden: int, design: str = "one-way") -> None:
        super().__init__()
        self.design, two_way = design, design.startswith("bidirectional")
        self.embedding = nn.Embedding(tokens, 16)
        self.lstm = nn.LSTM(16, hidden, batch_first=True, bidirectional=two_way)
        self.head = nn.Linear(hidden * (1 + two_way), TOPICS)
        if design == "attention":
            self.score = nn.Linear(hidden, 1)

    def forward(self, ids: Tensor) -> Tensor:
        steps, (last, _) = self.lstm(self.embedding(ids))
        match self.design:
            case "one-way" | "bidirectional-last":
                return self.head(steps[:, -1])
            case "bidirectional":
                return self.head(torch.cat([last[0], last[1]], dim=1))
            case "mean-pooled" | "bidirectional-pooled":
                return self.head(steps.mean(dim=1))
            case "max-pooled":
                return self.head(steps.max(dim=1).values)
            case "attention":
                return self.head((self.score(steps).softmax(dim=1) * steps).sum(dim=1))
        raise ValueError(f"The design {self.design!r} is not one of {DESIGNS}.")


@dataclass(frozen=True)
class Size:
    vocabulary: int = 10_000
    hidden: int = 32
    length: int = 25  # the longest input; the shortest is half that
    sample: int = 250_000  # tokens
    design: str = "one-way"


def _texts(size: Size, topics: np.ndarray, length: int, rng: np.random.Generator) -> np.ndarray:
    """Words by Zipf's law, a third of them moved to the nearest word of the text's topic."""
    words = (size.vocabulary ** rng.random((len(topics), length))).astype(int) - 1
    on_topic = words - words % TOPICS + topics[:, None]
    return np.where(rng.random(words.shape) < 1 / 3, on_topic, words) % size.vocabulary


def write_network(folder: Path, size: Size) -> Path:
    """A folder with a card, its files, train.txt and test.txt."""
    rng = np.random.default_rng(0)
    torch.manual_seed(0)
    model = Classifier(size.vocabulary, size.hidden, size.design)
    optimiser = torch.optim.Adam(model.parameters(), lr=0.01)
    for _ in range(150):
        topics = rng.integers(TOPICS, size=32)
        logits = model(torch.tensor(_texts(size, topics, rng.integers(5, 25), rng)))
        optimiser.zero_grad()
        nn.functional.cross_entropy(logits, torch.tensor(topics)).backward()
        optimiser.step()

    folder.mkdir()
    save_file(model.state_dict(), folder / "weights.safetensors")
    shutil.copyfile(__file__, folder / "model.py")
    words = np.array([f"w{number}" for number in range(size.vocabulary)], object)
    (folder / "vocab.txt").write_text("\n".join(words))
    (folder / "labels.txt").write_text("\n".join(f"topic{number}" for number in range(TOPICS)))
    card = {"task": "classifier", "module": "model.py:Classifier", "labels": "labels.txt"}
    card |= {"weights": "weights.safetensors", "vocabulary": "vocab.txt"}
    lines = [f"{key} = {json.dumps(value)}" for key, value in card.items()]
    lines += ["[arguments]", f"tokens = {size.vocabulary}", f"hidden = {size.hidden}"]
    lines += [f'design = "{size.design}"']
    (folder / "network.toml").write_text("\n".join(lines))
    for name, tokens in ("train.txt", size.sample), ("test.txt", min(size.sample // 4, 100_000)):
        count = max(20, int(tokens / size.length / 0.75))
        texts = _texts(size, rng.integers(TOPICS, size=count), size.length, rng)
        lengths = rng.integers(size.length // 2, size.length + 1, count)
        with (folder / name).open("w") as stream:
            for text, length in zip(texts, lengths, strict=True):
                print(*words[text[:length]], file=stream)
    return folder
