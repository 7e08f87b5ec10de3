"""Questions about each row, beside a plain batched torch loop over all variants.

    python benchmarks/rows.py FOLDER [NETWORK ...] [--rows N ...] [--groups N]

FOLDER has a folder for each text classifier, with network.toml, train.txt and test.txt. Rows are
the test file's, repeated with the training file's if there are too few. Both sides get the same
rows, and must find the same ones to fail. The command is set against the loop as a script of its
own, so that both pay for starting Python and torch. Times are CPU seconds.
"""

import argparse
import inspect
import json
import os
import subprocess
import sys
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from importlib import import_module
from itertools import combinations, islice, product
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import torch
from harness import print_header, print_row

import wfa2formal as w2f
from wfa2formal.networks.cards.reading import open_card

FILLERS, APPENDED = 8, 2
GROUP_SIZE, SWAPS = 3, 2  # of words of like frequency, after the 50 commonest
SWAPPED_WORDS = 20  # rows are cut, or the loop would take hours on the longest
BATCH = 1024
PATTERNS = {"appended": f"row filler{{0,{APPENDED}}}", "swaps": f"swaps(row, alike, edits={SWAPS})"}


def write_task(network: Path, folder: Path, count: int, group_count: int) -> None:
    train, test = ((network / it).read_text().splitlines() for it in ("train.txt", "test.txt"))
    rows = ((test + train) * 2)[:count]
    (folder / "appended.txt").write_text("\n".join(rows))
    (folder / "swaps.txt").write_text(
        "\n".join(" ".join(it.split()[:SWAPPED_WORDS]) for it in rows)
    )
    counts = Counter(word for line in train for word in line.split())
    words = [word for word, _ in counts.most_common()[50:] if word[0] != "<"]
    groups = [words[at : at + GROUP_SIZE] for at in range(0, group_count * GROUP_SIZE, GROUP_SIZE)]
    (folder / "words.json").write_text(json.dumps([words[:FILLERS], groups]))
    names = f"tokens filler = {json.dumps(words[:FILLERS])}", f"groups alike = {json.dumps(groups)}"
    for (kind, pattern), name in zip(PATTERNS.items(), names, strict=True):
        query = f"q: certain(finally unchanged) over {pattern} for row in sample"
        (folder / f"{kind}.wq").write_text(f"{name}\n{query}")


def variants(
    kind: str, row: list[int], fillers: list[int], mates: dict[int, list[int]]
) -> Iterator[list[int]]:
    """The row itself comes first."""
    for edits in range((APPENDED if kind == "appended" else SWAPS) + 1):
        if kind == "appended":
            yield from (row + list(tail) for tail in product(fillers, repeat=edits))
            continue
        for places in combinations([at for at, word in enumerate(row) if word in mates], edits):
            for words in product(*(mates[row[at]] for at in places)):
                variant = row.copy()
                for at, word in zip(places, words, strict=True):
                    variant[at] = word
                yield variant


def plain_loop(module: Any, card: dict[str, Any], folder: Path, kind: str) -> list[int]:
    """The failing rows. Variants of one length share a batch, so that nothing is padded."""
    ids = {token: number for number, token in enumerate(card["vocabulary"])}
    fillers, groups = json.loads((folder / "words.json").read_text())
    mates = {
        ids[it]: [ids[mate] for mate in group if mate != it] for group in groups for it in group
    }
    by_length, own, failing = defaultdict(list), {}, set()
    for number, line in enumerate((folder / f"{kind}.txt").read_text().splitlines(), 1):
        row = [ids.get(word, ids[card["unknown"]]) for word in line.split()]
        for variant in variants(kind, row, [ids[word] for word in fillers], mates):
            by_length[len(variant)].append((number, variant))
    packs = "lengths" in inspect.signature(module.forward).parameters
    for length, waiting in sorted(by_length.items()):
        rest = iter(waiting)
        while batch := list(islice(rest, BATCH)):
            inputs = torch.tensor([variant for _, variant in batch])
            with torch.inference_mode():
                logits = (
                    module(inputs, torch.full([len(batch)], length)) if packs else module(inputs.T)
                )
            labels = logits.argmax(dim=1) if logits.ndim > 1 else logits > 0
            for (number, _), label in zip(batch, labels.tolist(), strict=True):
                if own.setdefault(number, label) != label:
                    failing.add(number)
    return sorted(failing)


def with_wfa2formal(network: w2f.Network, folder: Path, kind: str) -> list[int]:
    [result] = w2f.verify(
        network, w2f.read_sequences(folder / f"{kind}.txt"), folder / f"{kind}.wq"
    )
    return [row.row for row in result.rows if row.verdict != "holds"]


def clocked(work: Callable[[], Any]) -> tuple[Any, float]:
    """With the CPU time of child processes."""
    started = sum(os.times()[:4])
    return work(), sum(os.times()[:4]) - started


def measure(home: Path, folder: Path, kind: str) -> list[str]:
    card = home / "network.toml"
    (module, keys), network = open_card(card), w2f.Network.from_card(card)
    wanted, loop = clocked(partial(plain_loop, module.eval(), keys, folder, kind))
    import_module("wfa2formal.api.verifying")  # a program pays for that once
    found, python = clocked(partial(with_wfa2formal, network, folder, kind))
    if found != wanted:
        raise SystemExit(f"The two disagree on the rows {sorted({*found} ^ {*wanted})}.")
    script, command = (
        clocked(partial(subprocess.run, [sys.executable, *words], capture_output=True))
        for words in (
            [__file__, card, "--loop", folder, kind],
            ["-m", "wfa2formal", "verify", card, folder / f"{kind}.txt", folder / f"{kind}.wq"],
        )
    )
    if script[0].returncode or command[0].returncode > 1:
        raise SystemExit((script[0].stderr + command[0].stderr).decode())
    pairs = (loop, python), (script[1], command[1])
    return [f"{len(found):,}", *(f"{a:.2f} / {b:.2f} = {a / b:.1f}x" for a, b in pairs)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("networks", nargs="*", default=["news", "toxic"])
    parser.add_argument("--rows", type=int, nargs="+", default=[1000, 10_000])
    parser.add_argument("--groups", type=int, default=1000)
    parser.add_argument("--loop", nargs=2, help=argparse.SUPPRESS)
    given = parser.parse_args()
    if given.loop:
        module, keys = open_card(given.folder)
        print(plain_loop(module.eval(), keys, Path(given.loop[0]), given.loop[1]))
        return
    print_header(
        "Network", "Rows", "Variants", "Failing", "Loop / Python, s", "Script / command, s"
    )
    for name, count in product(given.networks, given.rows):
        with TemporaryDirectory() as folder:
            write_task(given.folder / name, Path(folder), count, given.groups)
            for kind in PATTERNS:
                print_row(
                    name, f"{count:,}", kind, *measure(given.folder / name, Path(folder), kind)
                )


if __name__ == "__main__":
    main()
