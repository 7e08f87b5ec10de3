"""A small environment with policies for it, and an oracle that shares no code with the package."""

from collections import defaultdict

import numpy as np
import torch

import wfa2formal as w2f

ACTIONS, TOKENS = ["left", "right"], ["wall=false", "wall=true"]
CORRIDOR = """
pomdp
const double slip;
const int N = 4;
formula busy = x>0 & x<N & !gust;
observable "wall" = x=N-1; // café
module walker
  x : [-1..N] init -1;
  [] x=-1 -> 0.5:(x'=1) + 0.5:(x'=2);
  [left] busy & x!=1 -> 1-slip:(x'=x-1) + slip:(x'=x+1);
  [right] busy -> 1-slip:(x'=x+1) + slip:(x'=x-1);
  [] (x=0 | x=N) & !gust -> true;
endmodule
module wind
  gust : bool;
  [left] true -> (gust'=true);
  [] gust -> 0.5:true + 0.5:(gust'=false);
endmodule
label "goal" = x=N;
label "pit" = x=0;
label "windy" = gust;
rewards "cost"
  gust : 1;
  x=2 & !gust : 0.5;
  [right] true : 3;
endrewards
"""
SLIP = 0.25


class Counter:
    """Prefers `left` on every third observation since it last saw the wall."""

    def initial_state(self, count):
        return np.zeros((count, 1), np.int64)

    def step(self, states, tokens):
        return np.where(tokens[:, None] == 1, 0, (states + 1) % 3)

    def output(self, states):
        return np.where(states == 2, [0.75, 0.25], [0.125, 0.875])


def counter_scores(tokens):
    since = [*tokens[::-1], TOKENS[1]].index(TOKENS[1])
    return [0.75, 0.25] if since % 3 == 2 else [0.125, 0.875]


class Recurrent(torch.nn.Module):
    """Grows keener on `left` while it sees no wall. Its states never repeat."""

    def __init__(self):
        super().__init__()
        self.embedding = torch.nn.Embedding.from_pretrained(torch.tensor([[0.3], [-1.0]]))
        self.rnn = torch.nn.RNN(1, 1, bias=False, batch_first=True)
        torch.nn.init.constant_(self.rnn.weight_ih_l0, 1)
        torch.nn.init.constant_(self.rnn.weight_hh_l0, 0.7)

    def forward(self, tokens):
        state = self.rnn(self.embedding(tokens))[0]
        return torch.cat([5 * state - 2.5, torch.zeros_like(state)], dim=-1)


def policy(kind):
    """A network, and the same as a plain function from tokens to scores."""
    keys = {"vocabulary": TOKENS, "labels": ACTIONS}
    if kind == "stepper":
        return w2f.Network.from_stepper(Counter(), **keys), counter_scores
    if kind == "function":
        return w2f.Network.from_function(counter_scores, **keys), counter_scores
    module = Recurrent()

    def scores(tokens):
        with torch.no_grad():
            return module(torch.tensor([[*map(TOKENS.index, tokens)]]))[0, -1].softmax(0).tolist()

    return w2f.Network.from_module(module, **keys), scores


def chances(scores, x, sampled):
    if x == 1:
        return {"right": 1}
    return dict(zip(ACTIONS, scores, strict=True)) if sampled else {ACTIONS[np.argmax(scores)]: 1}


def outcomes(x, action):
    ahead = 1 if action == "right" else -1
    return {x + ahead: 1 - SLIP, x - ahead: SLIP}


def truth(scores_of, sampled):
    """The corridor's numbers by brute force, less the mass that was `dropped`."""
    found, step = defaultdict(float), 0
    level = {((), x, False): 0.5 for x in (1, 2)}  # history, place, and whether it went left
    while level:
        following, step, known = defaultdict(float), step + 1, {}
        for (history, x, turned), mass in level.items():
            history += (TOKENS[x == 3],)
            if history not in known:
                known[history] = scores_of(list(history))
            for action, chance in chances(known[history], x, sampled).items():
                found["steps"] += mass * chance
                found["cost"] += mass * chance * ((x == 2) / 2 + (3 if action == "right" else 2))
                for after, share in outcomes(x, action).items():
                    weight, left = mass * chance * share, turned or action == "left"
                    found["goal"] += weight * (after == 4)
                    found["soon"] += weight * (after == 4 and step <= 3)
                    found["both"] += weight * (after == 4 and left)
                    if 0 < after < 4:
                        following[history, after, left] += weight
        level = {key: mass for key, mass in following.items() if mass > 1e-6}
        found["dropped"] += sum(following.values()) - sum(level.values())
    return found | {"safe": found["goal"], "turned": found["both"] / found["goal"]}


NUMBERS = """
let done = env("goal") or env("pit")
goal: probability(eventually env("goal"))
safe: probability(always not env("pit"))
soon: probability(eventually env("goal") within 3)
both: probability((eventually env("windy")) and always not env("pit"))
turned: probability(eventually left given eventually env("goal"))
steps: expected_steps(done)
cost: expected_reward("cost", done)
"""
