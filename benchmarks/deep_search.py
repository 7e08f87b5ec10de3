"""Which stages refute claims about networks that have nearly learned a regular language.

    python benchmarks/deep_search.py [FOLDER] [--seed N] [--calls N] [--alone]

FOLDER keeps the weights, which the first run trains. Some claims may be true. Without it, two
black boxes are asked. With --alone, each search also runs by itself, to show what only it finds.
"""

import argparse
from collections import Counter
from pathlib import Path

import trained
from harness import print_header, print_row, timed
from stages import alone, print_contributions

import wfa2formal as w2f


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path, nargs="?")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--alone", action="store_true")
    parser.add_argument("--calls", type=int)
    arguments = parser.parse_args()
    print_header("network", "claim", "tokens", "shortest", "proved to", "first found by", "s")
    totals, lengths = Counter(), []
    cases = trained.networks(arguments.folder) if arguments.folder else trained.black_boxes()
    options = {"seed": arguments.seed, "calls": arguments.calls}
    for name, network, sample, claims in cases:
        for number, claim in enumerate(claims, 1):
            asked = network, sample, f"q: {claim}"
            [result], seconds = timed(lambda asked=asked: w2f.verify(*asked, **options))
            method = next((one.method for one in result.attempts if one.witnesses), "-")
            tokens = "-" if result.witness is None else len(result.witness)
            cells = tokens, result.shortest, result.proved_to_length, method, f"{seconds:.1f}"
            print_row(name, number, *cells)
            totals.update(claims=1, found=result.witness is not None, shortest=result.shortest)
            if arguments.alone:
                lengths.append(alone(*asked, **options))
    print(f"\nOf {totals['claims']} claims, {totals['found']} have a witness.")
    print(f"{totals['shortest']} witnesses are proved to be shortest.\n")
    print_contributions(lengths)


if __name__ == "__main__":
    main()
