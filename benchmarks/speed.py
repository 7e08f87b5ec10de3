"""Time and peak memory of every feature, through Python and the command line.

    python benchmarks/speed.py [FOLDER ...] [--scaling] [--only TEXT]

A small and a large network are trained afresh, unless you name folders with network.toml,
labels.txt, train.txt and test.txt. `--scaling` instead times extraction as one dimension grows.

Each measurement is a process of its own. The Python time is the call alone, after imports and
loading; the command's time is the whole process. Both are wall-clock seconds on all cores.
"""

import argparse
import json
import os
import shlex
import subprocess
import sys
import tempfile
import time
from collections import Counter
from itertools import islice
from pathlib import Path

from harness import print_header, print_row

STATES = 64
AUTOMATON = "automaton = w2f.load('auto.wfa')"
NETWORK = "network = w2f.Network.from_card('net/network.toml')"
TRAIN = "sample = list(w2f.read_sequences('net/train.txt'))"
TEST = "sample = list(w2f.read_sequences('net/test.txt'))"
RESULTS = f"{AUTOMATON}; results = w2f.check(automaton, Path('ten.wq'))"
EXTRACT = "extract net/network.toml net/train.txt"

# For each feature: Python's set-up, the timed call, and the command's arguments.
FEATURES = {
    "help": ("", "", "--help"),
    "extract": (
        f"{NETWORK}; {TRAIN}",
        f"w2f.extract(network, sample, states={STATES})",
        f"{EXTRACT} --states {STATES} -o auto.wfa",
    ),
    **{
        f"extract {option} {value}": (
            f"{NETWORK}; {TRAIN}",
            f"w2f.extract(network, sample, states={STATES}, {option}={value!r})",
            f"{EXTRACT} --states {STATES} --{option} {value} -o other.wfa",
        )
        for option, value in (("kind", "moore"), ("method", "paper"), ("method", "corners"))
    },
    "extract, size chosen": (
        f"{NETWORK}; {TRAIN}",
        "w2f.extract(network, sample)",
        f"{EXTRACT} -o other.wfa",
    ),
    "load": ("", "w2f.load('auto.wfa')", "info auto.wfa"),
    "save": (AUTOMATON, "automaton.save('other.wfa')", ""),
    "predict": (
        f"{AUTOMATON}; {TEST}",
        "automaton.predict(sample)",
        "predict auto.wfa net/test.txt",
    ),
    "score": (
        f"{AUTOMATON}; {NETWORK}; {TEST}",
        "w2f.score(automaton, network, sample)",
        "score auto.wfa net/network.toml net/test.txt",
    ),
    "explain": (AUTOMATON, "w2f.explain(automaton)", "explain auto.wfa"),
    **{
        f"check {name}": (
            AUTOMATON,
            f"w2f.check(automaton, Path('{name}.wq'))",
            f"check auto.wfa {name}.wq",
        )
        for name in ("one", "ten")
    },
    **{
        f"export {name}": (
            AUTOMATON,
            f"w2f.export(automaton, 'py-{name}', format={name!r})",
            f"export auto.wfa --format {name} -o {name}",
        )
        for name in ("prism", "umb", "drn", "jani", "dot")
    },
    **{
        f"report {ending}": (
            RESULTS,
            f"results.write('report.{ending}')",
            f"check auto.wfa ten.wq --report report.{ending}",
        )
        for ending in ("html", "md", "json", "xml")
    },
    "verify ten, with HTML": (
        f"{NETWORK}; {TRAIN}",
        "w2f.verify(network, sample, Path('ten.wq')).write('report.html')",
        "verify net/network.toml net/train.txt ten.wq --report report.html",
    ),
}

TIMED_CALL = """
import time
from pathlib import Path
import wfa2formal as w2f
{setup}
w2f.{name}
started = time.perf_counter()
{call}
print(time.perf_counter() - started)
"""


def measured(arguments: list[str], folder: Path) -> tuple[float, str, str]:
    """A Python process's wall-clock seconds, its largest process's memory, and its output."""
    with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as errors:
        started = time.perf_counter()
        process = subprocess.Popen(
            [sys.executable, *arguments], cwd=folder, stdout=out, stderr=errors
        )
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - started
        process.returncode = os.waitstatus_to_exitcode(status)
        out.seek(0)
        errors.seek(0)
        if "Traceback" in (message := errors.read()) or process.returncode not in (0, 1, 3):
            raise RuntimeError(message)
        megabytes = usage.ru_maxrss / (1 << (20 if sys.platform == "darwin" else 10))
        return seconds, f"{megabytes:,.0f}", out.read()


def write_queries(folder: Path) -> None:
    """Ten questions of every kind, about the network's first labels and its sample's tokens."""
    first, second = (f"label({json.dumps(name)})" for name in _lines(folder / "net/labels.txt", 2))
    lines = _lines(folder / "net/train.txt", 1000)
    text = json.dumps(" ".join(lines[0].split()[:4]))
    filler = json.dumps([word for word, _ in Counter(" ".join(lines).split()).most_common(4)])
    queries = [
        f"probability(eventually {first} within 5)",
        f"probability(eventually ({first} and next {second})) <= 0.5",
        f"probability(finally {first} given eventually {first} within 3) >= 0.3",
        f"expected_steps({second})",
        f"probability(finally {second}) over {filler}{{6}}",
        f"certain(finally {first}) over {text} {filler}{{0,3}}",
        f"certain(finally {first}) over near({text}, edits=1)",
        f"possible(eventually score({second}) >= 0.9) over any{{1,2}}",
        f"possible({first} and next {second})",
        f"max_probability(finally {second}) over {text} any{{0,2}}",
    ]
    named = [f"q{number}: {query}" for number, query in enumerate(queries)]
    (folder / "one.wq").write_text(named[0])
    (folder / "ten.wq").write_text("\n".join(named))


def _lines(path: Path, count: int) -> list[str]:
    with path.open(encoding="utf-8") as stream:
        return [line.strip() for line in islice(stream, count)]


def time_features(network: Path, folder: Path, only: str) -> None:
    folder.mkdir()
    (folder / "net").symlink_to(network.resolve())
    write_queries(folder)
    print(f"\n{network.name}\n")
    print_header("feature", "Python, s", "MB", "command, s", "MB")
    for feature, (setup, call, command) in FEATURES.items():
        if only not in feature and feature != "extract":
            continue
        cells = ["", "", "", ""]
        try:
            if command:
                seconds, memory, _ = measured(["-m", "wfa2formal", *shlex.split(command)], folder)
                cells[2:] = f"{seconds:.2f}", memory
            if call:
                name = call[4 : call.index("(")] if call.startswith("w2f.") else "load"
                code = TIMED_CALL.format(setup=setup, name=name, call=call)
                _, memory, printed = measured(["-c", code], folder)
                cells[:2] = f"{float(printed):.3f}", memory
        except RuntimeError as refusal:
            cells[0] = str(refusal).strip().splitlines()[-1][:100]
        print_row(feature, *cells)


def made(folder: Path, **size: int) -> Path:
    """A new network. Another process makes it, as children inherit this one's peak memory."""
    code = f"import synthetic as s; s.write_network(s.Path({str(folder)!r}), s.Size(**{size}))"
    subprocess.run([sys.executable, "-c", code], cwd=Path(__file__).parent, check=True)
    return folder


SCALING: dict[str, tuple[dict[str, int], int]] = {
    "base: 250,000 tokens, vocabulary 10,000, length 25, hidden 32": ({}, STATES),
    "sample 2,500,000": ({"sample": 2_500_000}, STATES),
    "sample 25,000,000": ({"sample": 25_000_000}, STATES),
    "vocabulary 100,000": ({"vocabulary": 100_000}, STATES),
    "length 500": ({"length": 500}, STATES),
    "length 5,000": ({"length": 5000}, STATES),
    "hidden 512": ({"hidden": 512}, STATES),
    "5,000 states, vocabulary 8": ({"vocabulary": 8}, 5000),
    "5,000 states": ({}, 5000),
}


def time_scaling(scratch: Path, only: str) -> None:
    print_header("input", "extract, s", "MB", "held-out CR", "predict, s", "check one, s")
    for number, (title, (size, states)) in enumerate(SCALING.items()):
        if only not in title:
            continue
        (folder := scratch / str(number)).mkdir()
        made(folder / "net", **size)
        write_queries(folder)
        commands = [f"{EXTRACT} --states {states} -o auto.wfa", "info auto.wfa --json"]
        commands += FEATURES["predict"][2], FEATURES["check one"][2]
        extracted, info, *others = (
            measured(["-m", "wfa2formal", *shlex.split(command)], folder) for command in commands
        )
        rate = json.loads(info[2])["fidelity"]["held-out"]["consistency_rate"]
        times = (f"{seconds:.2f}" for seconds, *_ in others)
        print_row(title, f"{extracted[0]:.1f}", extracted[1], f"{rate:.3f}", *times)


def main() -> None:
    parser = argparse.ArgumentParser(description="Time and peak memory of every feature.")
    parser.add_argument("folders", nargs="*", type=Path, help="networks of your own")
    parser.add_argument("--scaling", action="store_true", help="grow one dimension at a time")
    parser.add_argument("--only", default="", help="only the rows whose title holds this text")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        if arguments.scaling:
            time_scaling(scratch, arguments.only)
            return
        networks = arguments.folders or [
            made(scratch / "small", vocabulary=12, hidden=8, length=10, sample=10_000),
            made(scratch / "large", vocabulary=30_000, hidden=64, length=40, sample=1_000_000),
        ]
        for number, network in enumerate(networks):
            time_features(network, scratch / str(number), arguments.only)


if __name__ == "__main__":
    main()
