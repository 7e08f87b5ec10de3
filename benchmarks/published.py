"""Zhang et al.'s table of results, and Wermter's method, on a folder of trained networks.

    python benchmarks/published.py NETWORKS [NAME ...]

Each NETWORKS/NAME holds network.toml, train.txt to extract from and test.txt to score on. The
output is Markdown: "CR / NDCG (states)" here, then the published figures in brackets.
"""

import argparse
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harness import print_header, print_row, timed

import wfa2formal as w2f

COLUMNS = {
    "hidden": {"features": "hidden"},
    "hidden, n = 2": {"features": "hidden", "context": 2},
    "output": {"features": "output"},
    "output, n = 2": {"features": "output", "context": 2},
}


@dataclass(frozen=True)
class Row:
    title: str
    folder: str
    options: dict[str, Any]  # the paper's own settings
    ndcg_at: int | None
    published: tuple[str, ...]  # by column; empty where the paper has no figure
    published_seconds: float


def language(title: str, folder: str, levels: int, at: int, figures: str, seconds: float) -> Row:
    options = {"levels": levels, "fill": "uniform"}
    return Row(title, folder, options, at, tuple(figures.split()), seconds)


def text(title: str, folder: str, fill: str, figures: str, seconds: float) -> Row:
    top_k, levels = {"news": (2, 1), "toxic": (1, 50)}[folder]
    hidden, output = figures.split()
    options = {"top_k": top_k, "levels": levels, "fill": fill}
    return Row(f"{title}, {fill}", folder, options, None, (hidden, "", output, ""), seconds)


ROWS = [
    language("SPiCe 0", "spice0", 1, 5, "0.88/0.96 0.93/0.97 0.85/0.95 0.94/0.97", 1.6),
    language("UHL 1", "uhl1", 15, 2, "1.00/0.99 1.00/0.99 1.00/1.00 1.00/0.99", 2.3),
    language("UHL 2", "uhl2", 10, 2, "1.00/0.96 1.00/0.97 1.00/0.96 1.00/0.98", 29.6),
    language("UHL 3", "uhl3", 10, 2, "0.81/0.96 0.82/0.96 0.84/0.99 0.99/0.98", 20.8),
    text("QC", "news", "synonym", "0.77/0.95 0.75/0.94", 256.2),
    text("QC", "news", "uniform", "0.50/0.84 0.56/0.86", 8.3),
    text("Toxic", "toxic", "synonym", "0.86/0.97 0.83/0.96", 510.0),
    text("Toxic", "toxic", "uniform", "0.77/0.94 0.77/0.94", 16.7),
]


def measure(folder: Path, ndcg_at: int | None = None, **options: Any) -> tuple[str, float]:
    """A table cell, and the CPU seconds of the extraction."""
    network = w2f.Network.from_card(folder / "network.toml")
    sample = w2f.read_sequences(folder / "train.txt")
    automaton, seconds = timed(lambda: w2f.extract(network, sample, **options))
    score = w2f.score(automaton, network, w2f.read_sequences(folder / "test.txt"), ndcg_at=ndcg_at)
    return f"{score.consistency_rate:.3f}/{score.ndcg:.3f} ({automaton.states})", seconds


def paper_table(networks: Path, rows: list[Row]) -> None:
    print_header("task", *COLUMNS, "seconds, first column", "our defaults")
    for row in rows:
        cells, times = [], []
        for column, published in zip(COLUMNS.values(), row.published, strict=True):
            if not published:
                cells.append("")
                continue
            options = row.options | column
            cell, seconds = measure(networks / row.folder, row.ndcg_at, method="paper", **options)
            cells.append(f"{cell} [{published}]")
            times.append(seconds)
        fill = row.options["fill"]
        defaults, _ = measure(networks / row.folder, row.ndcg_at, method="paper", fill=fill)
        print_row(row.title, *cells, f"{times[0]:.1f} [{row.published_seconds}]", defaults)


def corners_table(folder: Path) -> None:
    print_header("resolution", folder.name, "seconds")
    for resolution in 1, 2, 3:
        cell, seconds = measure(folder, method="corners", resolution=resolution)
        print_row(str(resolution), cell, f"{seconds:.1f}")


def main() -> None:
    parser = argparse.ArgumentParser(description="Reproduce the published methods' results.")
    parser.add_argument("networks", type=Path, help="the folder of trained networks")
    parser.add_argument("names", nargs="*", help="only these; by default all")
    arguments = parser.parse_args()
    known = [*dict.fromkeys(row.folder for row in ROWS), "chunker"]
    names = arguments.names or known
    for name in names:
        if name not in known or not (arguments.networks / name).is_dir():
            parser.error(f"{name} must be one of {', '.join(known)}, in {arguments.networks}")
    if rows := [row for row in ROWS if row.folder in names]:
        paper_table(arguments.networks, rows)
        print()
    if "chunker" in names:
        corners_table(arguments.networks / "chunker")


if __name__ == "__main__":
    main()
