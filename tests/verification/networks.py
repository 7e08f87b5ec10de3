"""Small networks in numpy, whose answers the tests can work out for themselves."""

import numpy as np

from tests.oracles import Step
from wfa2formal import Network


class Machine:
    """A stepper from a start vector and two functions on batches."""

    def __init__(self, start, step, output):
        self.start, self.step, self.output = np.array(start, float), step, output

    def initial_state(self, count):
        return np.tile(self.start, (count, 1))

    def network(self, tokens, labels, **options):
        self.tokens, self.labels = list(tokens), list(labels)
        options.setdefault("outputs", "logits")
        return Network.from_stepper(self, vocabulary=self.tokens, labels=self.labels, **options)

    def run(self, text):
        """The steps of one input, as the oracles take them."""
        state, steps = self.initial_state(1), []
        for token in text:
            state = self.step(state, np.array([self.tokens.index(token)]))
            logits = self.output(state)[0]
            scores = dict(zip(self.labels, np.exp(logits) / np.exp(logits).sum(), strict=True))
            steps.append(Step(token, self.labels[logits.argmax()], scores))
        return steps


def elman(seed, tokens=3, labels=3, hidden=4):
    rng = np.random.default_rng(seed)
    shapes = (tokens, hidden), (hidden, hidden), (hidden, labels)
    inputs, recurrent, head = (rng.normal(size=shape) for shape in shapes)
    return Machine(
        np.zeros(hidden), lambda h, x: np.tanh(h @ recurrent + inputs[x]), lambda h: h @ head
    )


def table(successor, logits):
    successor, logits = np.array(successor), np.array(logits, float)
    return Machine(
        [0],
        lambda q, x: successor[q[:, 0].astype(int), x][:, None].astype(float),
        lambda q: logits[q[:, 0].astype(int)],
    )


def lock(code, tokens):
    """The second label is on top once the ids in `code`, which are distinct, have come in a row."""
    successor = np.zeros((len(code) + 1, tokens), int)
    successor[:, code[0]] = 1
    successor[np.arange(len(code)), code] = np.arange(len(code)) + 1
    successor[-1] = len(code)
    return table(successor, [[4, 0]] * len(code) + [[0, 4]])


def texts(tokens, count, *, longest=8, seed=0):
    rng = np.random.default_rng(seed)
    return [rng.choice(list(tokens), rng.integers(1, longest + 1)).tolist() for _ in range(count)]
