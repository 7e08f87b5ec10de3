"""`verify` against random testing on rare events, at equal network calls.

    python benchmarks/rare_events.py FOLDER [NETWORK ...] [--seed N] [--alone]

FOLDER has a folder for each network, with network.toml and train.txt. Each query gets a `verify` of
its own. Random testing draws uniformly from the same pattern, and gets
for every query the most calls that `verify` spent on any query of that network, extraction
included. A query is left out as not rare if a first thousand random inputs satisfy it. Some have
no witness, and `verify` may prove that. With --alone, each search also runs by itself.
"""

import argparse
from pathlib import Path

import numpy as np
from harness import print_header, print_row, timed
from stages import alone, print_contributions

import wfa2formal as w2f
from wfa2formal.query import judge, parse

SCREENING_INPUTS = 1000
BATCH_INPUTS = 2000

QUERIES = {
    "lock": [
        'possible(finally open) over "a a a" any{7} "c"',
        "possible(eventually open) over any{12}",
        'possible(eventually open) over near("m n a i a g a", edits=3)',
        'possible(eventually open within 9) over ["a", "m"]{2} any{10}',
    ],
    "news": [
        "possible(finally score(health) >= 0.97) over any{4}",
        "possible(finally score(sci_tech) >= 0.97) over any{4}",
        'possible(finally score(us) >= 0.9) over "rangers win again" any{3}',
        'possible(finally business) over any{2} "rangers coach wins playoff game"',
        "possible(sport and next (health and next (business and next world))) over any{4}",
        "possible(always score(entertainment) >= 0.7) over any{5}",
        'possible(finally score(health) >= 0.8) over near("stocks fall on oil prices", edits=2)',
    ],
    "toxic": [
        "possible(finally score(toxic) >= 0.998) over any{4}",
        "possible(finally score(clean) >= 0.998) over any{4}",
        "possible(score(toxic) >= 0.9 and finally score(clean) >= 0.9) over any{4}",
        "possible(toxic and next (clean and next (toxic and next score(clean) > 0.8))) over any{4}",
    ],
    "chunker": [
        "possible(always score(PP) >= 0.9) over any{8}",
        "possible(always score(VP) >= 0.99) over any{10}",
        'possible(finally VP) over any{6} "DT NN"',
        'possible(finally score(NP) >= 0.9) over any{6} "VBD"',
        "possible(always ((NP and not next NP) or (PP and not next PP))) over any{12}",
        "possible(always dominant(other, margin=0.95)) over any{10}",
    ],
    "spice0": [
        'possible(always label("0")) over any{24}',
        'possible(always label("2")) over any{24}',
        'possible(always score("</s>") <= 0.02) over any{30}',
        'possible(always score("1") >= 0.3) over any{30}',
    ],
    "taysir-1.9": [
        "possible(always accept) over any{40}",
        "possible(eventually (reject and next (accept and next (reject and next accept)))) "
        "over any{20}",
        "possible(always score(reject) >= 0.99) over any{40}",
    ],
    "taysir-1.1": [
        "possible(always accept) over any{20}",
        "possible(always reject) over any{30}",
        "possible(always ((accept implies not next accept) and (reject implies not next reject))) "
        "over any{20}",
    ],
}


def random_testing(network, query, calls, rng):
    """Whether uniform draws find a witness within that many calls."""
    left = max(calls // (query.inputs.pattern.longest + 1), 1)
    while left > 0:
        inputs = query.inputs.pattern.draw(min(left, BATCH_INPUTS), rng)
        if judge(query.formula, inputs, *network.answers(inputs, every_prefix=True)).holds.any():
            return True
        left -= len(inputs)
    return False


def compare(folder, texts, seed, lengths):
    """For each rare query: how `verify` settled it, its calls and seconds, and random's success."""
    network = w2f.Network.from_card(folder / "network.toml")
    network, sample = network.bind(w2f.read_sequences(folder / "train.txt"))
    rng, runs = np.random.default_rng(0), []
    for text in texts:
        [query] = parse(f"q: {text}", network.alphabet, network.labels)
        screening = SCREENING_INPUTS * (query.inputs.pattern.longest + 1)
        if not random_testing(network, query, screening, rng):
            asked = network, sample, f"q: {text}"
            runs.append((query, *timed(lambda asked=asked: w2f.verify(*asked, seed=seed))))
            if lengths is not None:
                lengths.append(alone(*asked, seed=seed))
    calls = max((results.verification.calls for _, results, _ in runs), default=0)
    for query, results, seconds in runs:
        method = next((one.method for one in results["q"].attempts if one.witnesses), None)
        hit = results["q"].verdict != "violated" and random_testing(network, query, calls, rng)
        yield query, results["q"].verdict, method, results.verification.calls, seconds, calls, hit


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("networks", nargs="*", default=list(QUERIES))
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--alone", action="store_true")
    arguments = parser.parse_args()
    print_header("network", "query", "verify found it by", "calls", "s", "random", "its calls")
    scores, lengths = [], [] if arguments.alone else None
    for name in arguments.networks:
        for row in compare(arguments.folder / name, QUERIES[name], arguments.seed, lengths):
            query, verdict, method, spent, seconds, allowed, hit = row
            how = "proved that there is none" if verdict == "violated" else method or "-"
            ours = how, f"{spent:,}", f"{seconds:.1f}"
            print_row(name, f"`{query.text}`", *ours, "found" if hit else "-", f"{allowed:,}")
            scores.append((verdict == "holds", verdict == "violated", hit))
    found, none, random = np.sum(scores, axis=0)
    print(
        f"\nOf {len(scores)} rare queries, verify found {found} and proved that {none} have no "
        f"witness. Random testing found {random}.\n"
    )
    print_contributions(lengths)


if __name__ == "__main__":
    main()
