"""Estimates of rare chances against exact sums, plain sampling and multilevel splitting.

    python benchmarks/rare_chances.py FOLDER accuracy [--events N] [--seed N] [--kind KIND]
    python benchmarks/rare_chances.py FOLDER coverage [--events N] [--seed N] [--kind KIND]

FOLDER has network.toml and train.txt of a language model with a few tokens. `accuracy` uses the
default settings, and gives each peer all the calls that `verify` spent, extraction included.
`coverage` uses a small budget, and automata that were extracted without the query.
Two of the three are poor.
"""

import argparse
from collections import Counter, defaultdict
from pathlib import Path

import numpy as np
from exact_events import KINDS, events
from harness import print_header, print_row, timed
from splitting import splitting

import wfa2formal as w2f
from wfa2formal.query import parse
from wfa2formal.results import Doubt
from wfa2formal.verification.runner import Runner

SMALL_BUDGET = {"calls": 100_000, "samples": 1000}
AUTOMATON_STATES = (64, 8, 1)
PLAIN_COST = 8  # calls for one plain draw; fewer than any of these events takes


def error(estimate, event):
    return abs(estimate / event.chance - 1)


def accuracy(network, sample, chosen, seed):
    print_header("kind", "exact", "evidence", "error", "plain", "splitting", "calls", "s")
    rng, errors, runner = np.random.default_rng(seed), [], Runner(network, sample)
    for event in chosen:
        text = f"q: {event.query}"
        results, seconds = timed(lambda text=text: w2f.verify(network, sample, text, seed=seed))
        [result], calls = results, results.verification.calls
        [query] = parse(text, network.alphabet, network.labels)
        # Plain draws are independent, so their count of hits is binomial.
        plain = rng.binomial(calls // PLAIN_COST, event.chance) / (calls // PLAIN_COST)
        estimates = result.network.estimate, plain, splitting(runner, query, calls, rng)
        errors.append([error(estimate, event) for estimate in estimates])
        cells = (f"{one:.1%}" for one in errors[-1])
        exact = f"{event.chance:.2e}"
        print_row(event.kind, exact, result.evidence, *cells, f"{calls:,}", f"{seconds:.1f}")
    print()
    print_header("method", "within 10%", "median error", "mean error, each at most 100%")
    for name, column in zip(("verify", "plain", "splitting"), np.transpose(errors), strict=True):
        means = np.median(column), np.minimum(column, 1).mean()
        print_row(name, f"{(column <= 0.1).sum()} of {len(column)}", *(f"{it:.1%}" for it in means))


def coverage(network, sample, chosen, seed):
    automata = [w2f.extract(network, sample, states=size, seed=seed) for size in AUTOMATON_STATES]
    counts = defaultdict(Counter)
    for number, event in enumerate(chosen):
        automaton = automata[number % len(automata)]
        options = {"automaton": automaton, "seed": seed, **SMALL_BUDGET}
        [result] = w2f.verify(network, sample, f"q: {event.query}", **options)
        covers = result.network.low <= event.chance <= result.network.high
        for row in f"automaton of {automaton.states}", event.kind, "all":
            counts[row].update([result.evidence, (result.evidence, covers)])
            counts[row]["withheld"] += Doubt.DEGENERATE_WEIGHTS in result.doubts
            counts[row]["close"] += error(result.network.estimate, event) <= 0.1
    kinds = "estimated", "proved", "tested"
    print_header("events", *(f"{kind}: covered" for kind in kinds), "withheld", "within 10%")
    for row, count in sorted(counts.items()):
        cells = (f"{count[kind, True]} of {count[kind]}" for kind in kinds)
        print_row(row, *cells, count["withheld"], count["close"])


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("measure", choices=["accuracy", "coverage"])
    parser.add_argument("--events", type=int, default=24)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--kind", choices=KINDS, action="append")
    arguments = parser.parse_args()
    network = w2f.Network.from_card(arguments.folder / "network.toml")
    network, sample = network.bind(w2f.read_sequences(arguments.folder / "train.txt"))
    chosen = events(network, arguments.events, arguments.seed, arguments.kind or KINDS)
    measure = accuracy if arguments.measure == "accuracy" else coverage
    measure(network, sample, chosen, arguments.seed)


if __name__ == "__main__":
    main()
