"""Fidelity and time of the default extraction, on any folder of networks.

    python benchmarks/fidelity.py NETWORKS [NAME[:KIND[:STATES]] ...] [--seeds N] [--aalpy]
    python benchmarks/fidelity.py NETWORKS [NAME ...] --observed

Each NETWORKS/NAME holds network.toml, train.txt to extract from and test.txt to score on. Without
names, every folder runs: with its rows of targets.toml, or else with the defaults. Times are
one-thread CPU seconds, and multiples of one padded forward pass over train.txt in the same run;
for `predict`, of one over test.txt.
The exit status is 1 if the first seed falls below a row's `least`.
"""

import argparse
import json
import sys
import tomllib
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
import torch
from harness import print_header, print_row, timed
from threadpoolctl import threadpool_limits

import wfa2formal as w2f
from wfa2formal.sequences import Sequences

Case = dict[str, Any]
TARGETS: list[Case] = tomllib.loads(Path(__file__).with_name("targets.toml").read_text())["cases"]
BATCH = 128


def cases(networks: Path, names: list[str]) -> Iterator[Case]:
    for name in names or sorted(path.parent.name for path in networks.glob("*/train.txt")):
        network, kind, states = (*name.split(":"), None, None)[:3]
        case = {"network": network, "kind": kind or "wfa", "states": states and int(states)}
        listed = [row for row in TARGETS if row["network"] == network]
        yield from [row for row in listed if not kind or case.items() <= row.items()] or [case]


def forward_seconds(network: w2f.Network, sample: Sequences) -> float:
    """Plain calls of the module on padded batches of similar lengths."""
    lengths = np.sort(sample.lengths)
    batches = np.array_split(lengths, 1 + len(lengths) // BATCH)
    padded = np.concatenate([np.full(len(batch), batch[-1]) for batch in batches])
    inputs = Sequences.from_lengths(np.resize(sample.tokens, padded.sum()), padded)
    forward = partial(network.answers, inputs, every_prefix=False, plainly=True)
    return min(timed(forward)[1] for _ in range(3))


def agreement(automaton: w2f.Automaton, network: w2f.Network, test: Sequences) -> float:
    """The consistency rate by label names, for a machine that numbers them in its own way."""
    texts, stepwise = list(map(network.alphabet.decode, test)), network.task != "classifier"
    top = network.answers(test, every_prefix=stepwise).top
    given = automaton.predict(texts)
    if stepwise:
        first = [automaton.labels[automaton.top[automaton.start]]]
        given = [label for line in automaton.predict_steps(texts) for label in first + line]
    judged = test.steps if network.task == "tagger" else range(len(top))
    return sum(given[place] == network.labels[top[place]] for place in judged) / len(judged)


def run(folder: Path, case: Case, seeds: int, with_peer: bool) -> bool:
    network = w2f.Network.from_card(folder / "network.toml")
    rows, test = (list(w2f.read_sequences(folder / name)) for name in ("train.txt", "test.txt"))
    sample = network.alphabet.encode(rows)
    floor = forward_seconds(network, sample)
    extract = partial(w2f.extract, network, rows, kind=case["kind"], states=case["states"])
    automata, times = zip(
        *(timed(partial(extract, seed=seed)) for seed in range(seeds)), strict=True
    )
    rates = [w2f.score(automaton, network, test).consistency_rate for automaton in automata]
    spread = f" ({min(rates):.4f}-{max(rates):.4f})" if min(rates) < max(rates) else ""
    cells = [folder.name, case["kind"], automata[0].states, f"{rates[0]:.4f}{spread}"]
    cells += f"{median(times):.2f}", f"{median(times) / floor:.0f}x"
    encoded = network.alphabet.encode(test)
    predicting = min(timed(partial(automata[0].predict, encoded))[1] for _ in range(3))
    cells.append(f"{predicting / forward_seconds(network, encoded):.1f}x")
    if with_peer and "aalpy_rounds" in case:
        from aalpy_peer import learn

        machine, seconds = timed(partial(learn, network, sample, case["aalpy_rounds"]))
        rate = agreement(machine, network, network.alphabet.encode(test))
        cells.append(f"{rate:.4f} at {machine.states} in {seconds:.1f} s ({seconds / floor:.0f}x)")
    print_row(*cells)
    return rates[0] >= case.get("least", 0)


def observed_gaps(folder: Path) -> None:
    """How far `observed` is from the network's own frequencies on train.txt, for any label."""
    network = w2f.Network.from_card(folder / "network.toml")
    sample = network.alphabet.encode(w2f.read_sequences(folder / "train.txt"))
    automaton, top = w2f.extract(network, sample), network.answers(sample, every_prefix=True).top
    owners, longest = np.repeat(np.arange(len(sample)), sample.lengths), int(sample.lengths.max())
    gaps = []
    for number, name in enumerate(network.labels):
        label, met = f"label({json.dumps(name)})", top[sample.steps] == number
        firsts = sample.depths[sample.steps][met][np.unique(owners[met], return_index=True)[1]]
        shares = np.cumsum(np.bincount(firsts, minlength=longest + 1)) / len(sample)
        within = w2f.reach_probabilities(automaton, label, steps=longest)[:, automaton.start]
        text = f"ever: probability(eventually {label})\nlast: probability(finally {label})"
        ever, last = (result.value for result in w2f.check(automaton, text))
        ends = np.mean((top[sample.whole_prefixes] == number) & (sample.lengths > 0))
        gaps.append([ever - shares[-1], np.abs(within - shares).max(), last - ends])
    worst = (f"{gap:.4f}" for gap in np.abs(gaps).max(axis=0))
    print_row(folder.name, automaton.states, f"{len(automaton.observed.ends):,}", *worst)


def main() -> None:
    parser = argparse.ArgumentParser(description="Fidelity and time of the default extraction.")
    parser.add_argument("networks", type=Path, help="a folder with a folder for each network")
    parser.add_argument("names", nargs="*", help="such as news, or news:wfa:41; by default all")
    parser.add_argument("--seeds", type=int, default=1, help="show the range over this many")
    parser.add_argument("--aalpy", action="store_true", help="run AALpy's KV side by side")
    parser.add_argument("--observed", action="store_true", help="measure the observed chain")
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    if arguments.observed:
        print_header("network", "states", "nodes", "eventually", "within k", "finally")
        for name in dict.fromkeys(
            it["network"] for it in cases(arguments.networks, arguments.names)
        ):
            observed_gaps(arguments.networks / name)
        return
    titles = "network", "kind", "states", "CR", "seconds", "passes", "predict"
    print_header(*titles, *["AALpy"] * arguments.aalpy)
    with threadpool_limits(1):
        met = [
            run(arguments.networks / case["network"], case, arguments.seeds, arguments.aalpy)
            for case in cases(arguments.networks, arguments.names)
        ]
    sys.exit(0 if all(met) else 1)


if __name__ == "__main__":
    main()
