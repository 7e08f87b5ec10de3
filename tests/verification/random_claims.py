"""Random queries on small networks, with their answers from every input run one at a time."""

import random
from functools import cache

import numpy as np

from tests import oracles
from tests.verification import networks
from wfa2formal import extract, verify

TOKENS, LABELS = "abc", ("x", "y", "z")
QUESTIONS = ("possible", "certain", "probability", "expected_steps")


class Claim:
    def __init__(self, rng, run, question):
        self.question, self.run = question, run
        pattern = ("chain", oracles.short_pattern(rng, TOKENS, 3)[0], ("set", list(TOKENS)))
        pattern = ("chain", ("repeat", ("set", list(TOKENS)), 0, rng.randrange(4)), pattern)
        self.inputs = sorted(oracles.language(pattern))
        self.formula = oracles.random_formula(rng, LABELS, TOKENS)
        runs = [(run(text), 1) for text in self.inputs]
        given, self.bound = ("true",), None
        self.shortest = min(
            (
                len(steps)
                for steps, _ in runs
                if oracles.holds(self.formula, steps) == (question == "possible")
            ),
            default=None,
        )
        if question == "expected_steps":
            self.formula = oracles.random_condition(rng, LABELS, TOKENS)
            self.truth = np.mean([oracles.steps_until(self.formula, steps) for steps, _ in runs])
        else:
            if question == "probability" and rng.random() < 0.3:
                given = oracles.random_formula(rng, LABELS, TOKENS, 1)
            self.truth = oracles.probability(runs, self.formula, given)
        asked = oracles.formula_text(self.formula)
        if given != ("true",):
            asked = f"({asked}) given ({oracles.formula_text(given)})"
        self.text = f"{question}({asked}) over {oracles.pattern_text(pattern)}"
        if question in ("probability", "expected_steps"):
            self.bound = rng.choice([0.25, 0.5, 0.75] if question == "probability" else [1.5, 3])
            self.text += f" >= {self.bound}"

    @property
    def verdict(self):
        if self.truth is None:
            return "unknown"
        if self.bound:
            return "holds" if self.truth >= self.bound else "violated"
        met = self.truth > 0 if self.question == "possible" else self.truth == 1
        return "holds" if met else "violated"


def answered(seed, count, *, poor, **options):
    rng, machine = random.Random(seed), networks.elman(seed)
    if seed % 2:
        draws = np.random.default_rng(seed)
        machine = networks.table(draws.integers(6, size=(6, 3)), draws.normal(size=(6, 3)))
    network, sample = machine.network(TOKENS, LABELS), networks.texts(TOKENS, 30)
    run = cache(machine.run)
    cases = [Claim(rng, run, QUESTIONS[number % 4]) for number in range(count)]
    text = "\n".join(f"q{number}: {case.text}" for number, case in enumerate(cases))
    if poor:  # of two states, or unrelated to the network
        options["rounds"] = 0
        options["automaton"] = (
            oracles.random_automaton(rng, kind=rng.choice(["wfa", "moore"]))
            if seed % 3
            else extract(network, sample, kind="moore", states=2)
        )
    return zip(cases, verify(network, sample, text, seed=seed, **options), strict=True)


def mixed(seeds, count=50):
    """A fifth are run in full. The others get tiny budgets, and mostly a poor automaton."""
    for seed in seeds:
        options = {"exhaustive": 0, "calls": 100, "samples": 200} if seed % 5 else {}
        if seed % 5 == 1:
            options |= {"kind": "moore", "states": 12, "rounds": 1}
        yield from answered(seed, count, poor=seed % 5 != 1, **options)
