"""Each kind of question beside the plain batched torch loop that a user could write for it.

    python benchmarks/questions.py [QUESTION ...] [--repeats N]

The networks are the benchmark's own. Both sides start from the sample's file and a loaded network,
and must agree. The loop sorts inputs by length, so that nothing is padded. Times are the least of
a few runs in turn, in CPU seconds.
"""

import argparse
from collections import defaultdict
from collections.abc import Callable, Iterator
from copy import deepcopy
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

import torch
from harness import print_header, print_row, timed
from synthetic import Classifier, Size, write_network
from torch import Tensor

import wfa2formal as w2f
from wfa2formal.networks.cards.reading import open_card

SIZES = {
    "small": Size(vocabulary=12, sample=10_000),
    "large": Size(vocabulary=30_000, hidden=96, length=40, sample=600_000),
    "two-way": Size(design="bidirectional"),
}
BATCH, DRAWS = 512, 20_000
FILLERS = [f"w{number}" for number in range(1, 7)]


@dataclass
class Plain:
    """What the user has. The other module is the same, but for one label's bias."""

    module: Classifier
    other: Classifier
    vocabulary: list[str]
    sample: Path

    def rows(self) -> list[list[int]]:
        ids = {token: number for number, token in enumerate(self.vocabulary)}
        return [[ids[it] for it in line.split()] for line in self.sample.read_text().splitlines()]

    def hits(self, batch: Tensor, every_step: bool = False) -> Tensor:
        """Whether the first label is on top."""
        if not every_step:
            return self.module(batch).argmax(-1) == 0
        if self.module.design == "one-way":
            steps = self.module.lstm(self.module.embedding(batch))[0]
            return self.module.head(steps).argmax(-1) == 0
        return torch.stack([self.hits(batch[:, : end + 1]) for end in range(batch.shape[1])], 1)


def batches(rows: list[list[int]]) -> Iterator[Tensor]:
    by_length = defaultdict(list)
    for row in rows:
        by_length[len(row)].append(row)
    for alike in by_length.values():
        yield from torch.tensor(alike).split(BATCH)


def share(parts: Iterator[Tensor]) -> float:
    return torch.cat(list(parts)).double().mean().item()


def last_step(plain: Plain) -> float:
    return share(map(plain.hits, batches(plain.rows())))


def any_step(plain: Plain) -> float:
    return share(plain.hits(it, every_step=True).any(1) for it in batches(plain.rows()))


def mixed(plain: Plain) -> float:
    steps = [plain.hits(it, every_step=True) for it in batches(plain.rows())]
    return share(it[:, -1] for it in steps) + share(it.any(1) for it in steps)


def enumerated(plain: Plain) -> float:
    tails = (tail for length in range(7) for tail in product(range(1, 7), repeat=length))
    return share(map(plain.hits, batches([[0, 4, 8, 0, *tail] for tail in tails])))


def drawn(plain: Plain) -> float:
    return share(map(plain.hits, torch.randint(len(plain.vocabulary), (DRAWS, 12)).split(BATCH)))


def compared(plain: Plain) -> float:
    both = ((plain.module(it), plain.other(it)) for it in batches(plain.rows()))
    return share(own.argmax(-1) != other.argmax(-1) for own, other in both)


LAST, ANY = "last: probability(finally topic0)", "some: probability(eventually topic0)"
QUESTIONS: dict[str, tuple[Callable[[Plain], float], str | None]] = {
    "finally": (last_step, LAST),
    "eventually": (any_step, ANY),
    "mixed": (mixed, f"{LAST}\n{ANY}\nnever: certain(always not topic0)"),
    "enumerated": (enumerated, f'{LAST} over "w0 w4 w8 w0" {FILLERS}{{0,6}}'.replace("'", '"')),
    "drawn": (drawn, f"{LAST} over any{{12}}"),
    "compare": (compared, None),
}


def measure(folder: Path, questions: list[str], repeats: int) -> Iterator[tuple[str, str]]:
    module, keys = open_card(folder / "network.toml")
    other = deepcopy(module.eval())
    other.head.bias.data[0] += 0.5
    plain = Plain(module, other, keys["vocabulary"], folder / "train.txt")
    network, second = (w2f.Network.from_module(it, **keys) for it in (module, other))

    def ours(text: str | None) -> float:
        sample = w2f.read_sequences(plain.sample)
        if text is None:
            return w2f.compare(network, second, sample).disagreement
        numbers = (it for it in w2f.verify(network, sample, text) if it.query.averages)
        return sum(it.network.estimate for it in numbers)

    for name in questions:
        (loop, text), times = QUESTIONS[name], []
        for _ in range(repeats):
            wanted, loop_time = timed(torch.inference_mode()(lambda loop=loop: loop(plain)))
            found, own_time = timed(lambda text=text: ours(text))
            if abs(found - wanted) > (0.03 if loop is drawn else 1e-4):
                raise SystemExit(f"{name}: the loop gives {wanted}, and wfa2formal {found}.")
            times.append((loop_time, own_time))
        loop_time, own_time = map(min, zip(*times, strict=True))
        yield name, f"{loop_time:.3f} / {own_time:.3f} = {loop_time / own_time:.2f}x"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("questions", nargs="*", default=list(QUESTIONS))
    parser.add_argument("--repeats", type=int, default=3)
    given = parser.parse_args()
    print_header("Network", "Question", "Loop / Python, s")
    with TemporaryDirectory() as root:
        for name, size in SIZES.items():
            folder = write_network(Path(root, name), size)
            for cells in measure(folder, given.questions, given.repeats):
                print_row(name, *cells)


if __name__ == "__main__":
    main()
