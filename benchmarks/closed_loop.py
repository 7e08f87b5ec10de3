"""A trained policy in a slippery field of pits, of 100,000 states by default.

    python benchmarks/closed_loop.py [--size N]
    python benchmarks/closed_loop.py --card CARD --environment FILE

A given environment needs the labels "goal" and "crash", and the reward "fuel".
"""

import argparse
import resource
import tempfile
import time
from pathlib import Path

import torch
from harness import print_header, print_row
from torch import nn

import wfa2formal as w2f

FIELD = """
pomdp
const int N;
formula pit = mod(7*x + 3*y, 211) = 105;
formula over = pit | (x=N-1 & y=N-1);
observable "east" = x=N-1 | mod(7*(x+1) + 3*y, 211) = 105;
observable "south" = y=N-1 | mod(7*x + 3*(y+1), 211) = 105;
module robot
  x : [0..N-1];
  y : [0..N-1];
  [east] !over -> 0.9:(x'=min(x+1,N-1)) + 0.05:(y'=min(y+1,N-1)) + 0.05:(y'=max(y-1,0));
  [south] !over -> 0.9:(y'=min(y+1,N-1)) + 0.05:(x'=min(x+1,N-1)) + 0.05:(x'=max(x-1,0));
  [] over -> true;
endmodule
label "goal" = over & !pit;
label "crash" = pit;
rewards "fuel" [east] true : 2; [south] true : 1; endrewards
"""
QUERIES = """
let done = env("goal") or env("crash")
goal:  probability(eventually env("goal"))
soon:  probability(eventually env("goal") within 6)
steps: expected_steps(done)
fuel:  expected_reward("fuel", done)
"""
BLOCKED = [
    f"east={east},south={south}" for south in ("false", "true") for east in ("false", "true")
]


class Robot(nn.Module):
    def __init__(self):
        super().__init__()
        self.embedding, self.out = nn.Embedding(4, 8), nn.Linear(32, 2)
        self.rnn = nn.GRU(8, 32, batch_first=True)

    def forward(self, observations):
        return self.out(self.rnn(self.embedding(observations))[0])


def trained():
    """It imitates an expert who avoids what is blocked, and otherwise alternates."""
    torch.manual_seed(0)
    torch.set_num_threads(1)
    model = Robot()
    optimiser = torch.optim.Adam(model.parameters(), 0.02)
    for _ in range(150):
        seen = torch.multinomial(torch.tensor([12.0, 2, 2, 1]).expand(64, 4), 24, True)
        actions = [torch.ones(64, dtype=torch.long)]
        for blocked in seen.T:
            actions.append(torch.where(blocked % 3 > 0, blocked % 2, 1 - actions[-1]))
        optimiser.zero_grad()
        nn.functional.cross_entropy(model(seen).mT, torch.stack(actions[1:], 1)).backward()
        optimiser.step()
    return w2f.Network.from_module(model, vocabulary=BLOCKED, labels=["east", "south"])


def usage():
    """CPU seconds, and peak megabytes on Linux, of this process and Storm's together."""
    both = [resource.getrusage(who) for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN)]
    return sum(it.ru_utime + it.ru_stime for it in both), sum(it.ru_maxrss for it in both) / 1024


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--size", type=int, default=317)
    parser.add_argument("--card", type=Path)
    parser.add_argument("--environment", type=Path)
    arguments = parser.parse_args()
    network = w2f.Network.from_card(arguments.card) if arguments.card else trained()
    closed_loop = w2f.closed_loop  # its imports are part of start-up
    with tempfile.TemporaryDirectory() as folder:
        (field := Path(folder, "field.prism")).write_text(FIELD)
        constants = {} if arguments.environment else {"N": arguments.size}
        started, before = time.monotonic(), usage()[0]
        results = closed_loop(network, arguments.environment or field, QUERIES, constants=constants)
        seconds, (cpu, megabytes) = time.monotonic() - started, usage()
    print_header("query", "Storm", "network", "evidence")
    for one in results:
        print_row(
            one.name, one.value, f"{one.network.low:.6g} to {one.network.high:.6g}", one.evidence
        )
    print(f"\n{results.loop.states:,} states; controllers of {results.loop.tried} nodes.")
    print(f"{seconds:.1f} s, {cpu - before:.1f} s of CPU, {megabytes:,.0f} MB at most.")


if __name__ == "__main__":
    main()
