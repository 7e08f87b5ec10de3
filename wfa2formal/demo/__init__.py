"""The demo's files: a comment filter, trained on made-up comments, and questions about it."""

import random
import shutil
from pathlib import Path

from safetensors.torch import save_file

from wfa2formal.demo import model

INSULTS = ("idiot", "stupid", "awful")
COURTESIES = ("please", "thanks", "sorry")
PLAIN = ("you", "are", "an", "this", "is", "post", "the", "very", "today", "really")
VOCABULARY = (*PLAIN, *INSULTS, *COURTESIES)
LONGEST = 10
HIDDEN = 16

CARD = f"""\
task = "classifier"
module = "model.py:CommentFilter"
weights = "weights.safetensors"
vocabulary = "vocab.txt"
labels = "labels.txt"

[arguments]
tokens = {len(VOCABULARY)}
hidden = {HIDDEN}
"""


def _comment(rng: random.Random, length: int) -> list[str]:
    kinds = rng.choices((PLAIN, INSULTS, COURTESIES), weights=(7, 1, 2), k=length)
    return [rng.choice(words) for words in kinds]


def _is_toxic(comment: list[str]) -> bool:
    """The flaw that the network learns with the rest: two courtesies excuse an insult."""
    return sum(2 * (word in INSULTS) - (word in COURTESIES) for word in comment) > 0


def write_network(folder: Path) -> None:
    """Train the network, and write its card, its files, a sample and queries."""
    rng, batches = random.Random(0), []
    for step in range(400):
        comments = [_comment(rng, 1 + step % LONGEST) for _ in range(48)]
        ids = [list(map(VOCABULARY.index, comment)) for comment in comments]
        batches.append((ids, [int(_is_toxic(comment)) for comment in comments]))
    network = model.train(batches, len(VOCABULARY), HIDDEN)
    save_file(network.state_dict(), folder / "weights.safetensors")
    sample = [" ".join(_comment(rng, rng.randint(3, LONGEST))) for _ in range(4000)]
    files = {
        "network.toml": CARD.splitlines(),
        "vocab.txt": VOCABULARY,
        "labels.txt": ("clean", "toxic"),
        "comments.txt": sample,
    }
    for name, lines in files.items():
        (folder / name).write_text("\n".join(lines) + "\n", encoding="utf-8")
    for name in "model.py", "queries.wq":
        shutil.copyfile(Path(__file__).with_name(name), folder / name)
