"""Certified and broken rows under noise, and the time of each stage.

python benchmarks/noise.py FOLDER RADIUS...   # network.toml, train.npz and test.npz; values 0 to 1
python benchmarks/noise.py --scaling          # random LSTMs, up to ten times as long and as wide
"""

import argparse
import time
from collections import Counter
from pathlib import Path
from unittest.mock import patch

import numpy as np
import torch
from harness import print_header, print_row, timed
from torch import nn

import wfa2formal as w2f
from wfa2formal.verification.session import Session

QUERY = "q: certain(finally unchanged) over ball(row, radius={}, low=0, high=1) for row in {}"
STAGES = {
    "attack": "BallAttack",
    "one pass": "BallBounds",
    "tuning": "TighterBallBounds",
    "radii": "CertifiedRadii",
}


def measure(network, sample, radius, rows="sample"):
    """The counts of rows, and milliseconds of CPU for each row, by stage and in all."""
    seconds, held, plain = Counter(), {}, Session._try

    def watched(session, stage, case, waiting):
        started = time.process_time()
        plain(session, stage, case, waiting)
        seconds[type(stage).__name__] += time.process_time() - started
        held[type(stage).__name__] = sum(row.verdict == "holds" for row in case.findings.rows)

    with patch.object(Session, "_try", watched):
        [result], total = timed(lambda: w2f.verify(network, sample, QUERY.format(radius, rows)))
    verdicts, each = Counter(row.verdict for row in result.rows), 1000 / len(result.rows)
    times = (f"{each * it:.0f}" for it in (*map(seconds.__getitem__, STAGES.values()), total))
    return held.get("BallBounds", 0), verdicts["holds"], verdicts["violated"], *times


class Classifier(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.lstm, self.out = nn.LSTM(196, width, batch_first=True), nn.Linear(width, 10)

    def forward(self, frames):
        return self.out(self.lstm(frames)[0][:, -1])


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path, nargs="?")
    parser.add_argument("radii", type=float, nargs="*")
    parser.add_argument("--scaling", action="store_true")
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    times = (f"ms, {name}" for name in (*STAGES, "all"))
    print_header("network", "radius", "certified in one pass", "certified", "broken", *times)
    if folder := arguments.folder:
        network = w2f.Network.from_card(folder / "network.toml")
        sample, rows = w2f.read_sequences(folder / "train.npz"), f'file("{folder / "test.npz"}")'
        for radius in arguments.radii:
            print_row(folder.name, radius, *measure(network, sample, radius, rows))
    for length, width in [(4, 32), (40, 32), (4, 320), (40, 320)] * arguments.scaling:
        torch.manual_seed(0)
        network = w2f.Network.from_module(Classifier(width), features=196, labels=[*"0123456789"])
        sample = np.random.default_rng(0).random((2, length, 196), np.float32)
        print_row(
            f"2 rows of {length} steps, width {width}", 0.001, *measure(network, sample, 0.001)
        )


if __name__ == "__main__":
    main()
