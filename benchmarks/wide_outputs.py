"""Time, peak memory and fidelity for language models with thousands of labels.

    python benchmarks/wide_outputs.py [WORDS ...] [--text FILE] [--keep FOLDER] [--only TEXT]

A word-level LSTM is trained for each size, on made-up text or on the lines of a file. Each
measurement is a whole command with default options, in wall-clock seconds on all cores.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path

from harness import print_header, print_row
from speed import EXTRACT, measured

COMMANDS = {
    "extract": f"{EXTRACT} -o auto.wfa",
    "score": "score auto.wfa net/network.toml net/test.txt --json",
    "info": "info auto.wfa",
    "predict": "predict auto.wfa net/test.txt --steps",
    "check": "check auto.wfa all.wq --report report.html",
    "export": "export auto.wfa -o exported",
    **{
        f"verify {name}": f"verify net/network.toml net/train.txt {name}.wq --automaton auto.wfa"
        for name in ("observed", "generated", "witness")
    },
}


def write_queries(folder: Path) -> None:
    word = json.dumps((folder / "net/labels.txt").read_text("utf-8").splitlines()[5])
    queries = {
        "observed": f"probability(eventually label({word}) within 5)",
        "generated": f"probability(eventually token({word}) within 5) over generated",
        "witness": f"possible(eventually score({word}) >= 0.2) over any{{1,3}}",
    }
    named = {name: f"{name}_query: {query}" for name, query in queries.items()}
    for name, text in (named | {"all": "\n".join(named.values())}).items():
        (folder / f"{name}.wq").write_text(text, "utf-8")


def train(network: Path, words: int, text: Path | None) -> None:
    """In another process, as children inherit this one's peak memory."""
    source = text and str(text.resolve())
    code = (
        f"import word_models as m; m.write_network(m.Path({str(network)!r}), {words}, {source!r})"
    )
    subprocess.run([sys.executable, "-c", code], cwd=Path(__file__).parent, check=True)


def time_commands(network: Path, folder: Path, only: str) -> None:
    (folder / "net").symlink_to(network)
    write_queries(folder)
    for title, command in COMMANDS.items():
        if only in title or title in ("extract", "score"):
            seconds, memory, printed = measured(["-m", "wfa2formal", *command.split()], folder)
            fidelity = json.loads(printed) if title == "score" else {}
            rates = (
                f"{fidelity[key]:.3f}" if fidelity else "" for key in ("consistency_rate", "ndcg")
            )
            print_row(network.name, title, f"{seconds:.1f}", memory, *rates)


def main() -> None:
    parser = argparse.ArgumentParser(description="Language models with thousands of labels.")
    parser.add_argument("words", nargs="*", type=int, default=[5000, 30_000])
    parser.add_argument("--text", type=Path, help="train on these lines, not on made-up ones")
    parser.add_argument("--keep", type=Path, help="a folder for trained networks, to use again")
    parser.add_argument("--only", default="", help="beside extract and score, only these commands")
    arguments = parser.parse_args()
    print_header("words", "command", "s", "MB", "CR, unseen", "NDCG")
    for words in arguments.words:
        with tempfile.TemporaryDirectory() as scratch:
            name = f"{words}-{arguments.text.stem}" if arguments.text else str(words)
            network = Path(arguments.keep or scratch).resolve() / name
            if not network.exists():
                train(network, words, arguments.text)
            time_commands(network, Path(scratch), arguments.only)


if __name__ == "__main__":
    main()
