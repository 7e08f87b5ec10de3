"""Pooled, attending and bidirectional classifiers beside their one-way twin.

    python benchmarks/black_boxes.py [LENGTH ...]

Times are one-thread CPU seconds, and multiples of the twin's. `verify` gets the extracted
automaton, so its times leave extraction out.
"""

import sys
import tempfile
from functools import partial
from pathlib import Path

from harness import print_header, print_row, timed
from synthetic import DESIGNS, Size, write_network
from threadpoolctl import threadpool_limits

import wfa2formal as w2f

LENGTHS = (25, 90)  # of the longest input
FILLER = '["w1", "w2", "w3", "w4", "w5", "w6"]'
QUERIES = {
    "share": "probability(finally topic0)",
    "enumerated": f'probability(finally topic0) over "{{opening}}" {FILLER}{{{{0,5}}}}',
    "searched": 'certain(finally topic0) over any{{2}} "{opening}" any{{2}}',
    "rows": f'certain(finally unchanged) over row {FILLER}{{{{0,2}}}} for row in file("{{rows}}")',
    "every step": "probability(eventually topic0)",
}
ROWS = 200


def queries(folder: Path, length: int) -> dict[str, str]:
    """`opening` is clearly of one topic, so that no early witness ends the search."""
    rows = folder / "rows.txt"
    rows.write_text("".join((folder / "test.txt").read_text().splitlines(True)[:ROWS]))
    opening = " ".join(f"w{4 * (step % 3)}" for step in range(length - 5))
    return {name: text.format(opening=opening, rows=rows) for name, text in QUERIES.items()}


def measure(folder: Path, length: int) -> tuple[list[object], list[float]]:
    """Facts about the network and its automaton; and the times of `extract` and of each query."""
    network = w2f.Network.from_card(folder / "network.toml")
    sample, test = (list(w2f.read_sequences(folder / name)) for name in ("train.txt", "test.txt"))
    automaton, seconds = timed(partial(w2f.extract, network, sample))
    rate = w2f.score(automaton, network, test).consistency_rate
    verify = partial(w2f.verify, network, sample, automaton=automaton)
    times = [timed(partial(verify, f"q: {it}"))[1] for it in queries(folder, length).values()]
    facts = ["black box" if network.cost.rereads else "stepped", automaton.states, f"{rate:.3f}"]
    return facts, [seconds, *times]


def main(lengths: list[int]) -> None:
    print_header("length", "design", "run as", "states", "consistency", "extract", *QUERIES)
    for length in lengths:
        twin: list[float] = []
        for design in DESIGNS:
            with tempfile.TemporaryDirectory() as root:
                folder = write_network(Path(root, design), Size(length=length, design=design))
                facts, times = measure(folder, length)
            twin = twin or times
            cells = (
                f"{own:.2f} ({own / base:.1f}x)" for own, base in zip(times, twin, strict=True)
            )
            print_row(length, design, *facts, *cells)


if __name__ == "__main__":
    with threadpool_limits(1):
        main([*map(int, sys.argv[1:])] or [*LENGTHS])
