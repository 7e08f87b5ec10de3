"""Slow, plain definitions of what queries mean, and random things to ask. Nothing here uses the
product's parser, monitors or patterns.

A formula is a tuple such as ("until", F, G, within), and a pattern one such as ("repeat", P, 0, 2).
`formula_text` and `pattern_text` write them in the query language.
"""

import itertools
import json
import operator
from collections import Counter, namedtuple
from fractions import Fraction
from functools import cache

import numpy as np
from scipy.sparse import csr_array

from wfa2formal.alphabet import Alphabet
from wfa2formal.automata import Automaton, Observed, Provenance

Step = namedtuple("Step", "token top scores")  # a token, a label, and a score for each label
RELATIONS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}


def holds(formula, steps, at=0):
    """Whether a formula holds at step `at` + 1 of a run."""
    kind, *parts = formula
    match kind:
        case "true" | "false":
            return kind == "true"
        case "not":
            return not holds(parts[0], steps, at)
        case "and":
            return holds(parts[0], steps, at) and holds(parts[1], steps, at)
        case "or":
            return holds(parts[0], steps, at) or holds(parts[1], steps, at)
        case "implies":
            return not holds(parts[0], steps, at) or holds(parts[1], steps, at)
        case "next":
            return at + 1 < len(steps) and holds(parts[0], steps, at + 1)
        case "finally":
            return bool(steps) and holds(parts[0], steps, len(steps) - 1)
        case "eventually":
            return any(holds(parts[0], steps, i) for i in range(at, len(steps))[: parts[1]])
        case "always":
            return all(holds(parts[0], steps, i) for i in range(at, len(steps))[: parts[1]])
        case "until":
            return any(
                holds(parts[1], steps, i) and all(holds(parts[0], steps, j) for j in range(at, i))
                for i in range(at, len(steps))[: parts[2]]
            )
    if not steps:
        return False
    token, top, scores = steps[at]
    if kind == "token":
        return token in parts[0]
    if kind == "ends_with":
        read = tuple(step.token for step in steps[: at + 1])
        return any(read[start:] in language(parts[0], at + 1) for start in range(at + 2))
    if kind == "versus":
        return RELATIONS[parts[1]](scores[parts[0]], scores[parts[2]])
    if kind == "rank":
        return RELATIONS[parts[1]](ranking(steps[at]).index(parts[0]) + 1, parts[2])
    if kind == "foreseen":  # its last part is the output before any token
        return token in ranking(steps[at - 1] if at else parts[1])[: parts[0]]
    if kind == "score":
        return RELATIONS[parts[1]](scores[parts[0]], parts[2])
    others = [score for label, score in scores.items() if label != parts[0]]
    return top == parts[0] and (kind == "label" or scores[top] - max(others) >= parts[1])


def ranking(step):
    return sorted(step.scores, key=lambda label: (label != step.top, -step.scores[label]))


def steps_until(condition, steps):
    return next((at + 1 for at in range(len(steps)) if holds(condition, steps, at)), len(steps))


def formula_text(formula):
    kind, *parts = formula
    match kind:
        case "true" | "false":
            return kind
        case "label":
            return f"label({json.dumps(parts[0])})"
        case "margin":
            return f"dominant({json.dumps(parts[0])}, margin={parts[1]})"
        case "score":
            return f"score({json.dumps(parts[0])}) {parts[1]} {parts[2]}"
        case "token":
            return f"token({json.dumps(parts[0])})"
        case "ends_with":
            return f"ends_with({pattern_text(parts[0])})"
        case "versus":
            return f"score({json.dumps(parts[0])}) {parts[1]} score({json.dumps(parts[2])})"
        case "rank":
            return f"rank({json.dumps(parts[0])}) {parts[1]} {parts[2]}"
        case "foreseen":
            return f"foreseen(top={parts[0]})"
    operands = [f"({formula_text(part)})" for part in parts if isinstance(part, tuple)]
    within = f" within {parts[-1]}" if isinstance(parts[-1], int) else ""
    return " ".join([*operands[:-1], kind, operands[-1]]) + within


def random_condition(rng, labels, tokens):
    """`rng` is a `random.Random`, here and below."""
    label = rng.choice(labels)
    return rng.choice(
        [
            *[("label", label)] * 4,
            *[("token", _some(rng, tokens))] * 2,
            ("not", ("label", label)),
            ("margin", label, rng.choice([0.125, 0.25])),
            ("score", label, rng.choice(list(RELATIONS)), rng.choice([0.25, 0.375, 0.5])),
            (rng.choice(["true", "false"]),),
        ]
    )


def random_formula(rng, labels, tokens, depth=3, leaf=random_condition):
    if depth == 0:
        return leaf(rng, labels, tokens)
    first, second = (
        random_formula(rng, labels, tokens, rng.randrange(depth), leaf) for _ in range(2)
    )
    within = rng.choice([None, None, 1, 2, 3])
    return rng.choice(
        [
            *[(kind, first) for kind in ("not", "next", "finally")],
            *[(kind, first, within) for kind in ("eventually", "always")] * 2,
            *[(kind, first, second) for kind in ("and", "or", "implies")],
            ("until", first, second, within),
        ]
    )


def language(pattern, longest=None):
    """The inputs of a pattern, as a set of tuples; of an infinite one, up to `longest` tokens."""
    kind, *parts = pattern
    match kind:
        case "set":
            found = {(token,) for token in parts[0]}
        case "text":
            found = {tuple(parts[0])}
        case "either":
            found = language(parts[0], longest) | language(parts[1], longest)
        case "chain":
            found = _joined(language(parts[0], longest), language(parts[1], longest), longest)
        case "repeat":
            once, power, found = language(parts[0], longest), {()}, set()
            for count in range((longest + 1 if parts[2] is None else parts[2]) + 1):
                found |= power if count >= parts[1] else set()
                power = _joined(power, once, longest)
        case "near":
            found = {tuple(parts[0])}
            for _ in range(parts[1]):
                found |= {edited for text in found for edited in _edits(text, parts[2])}
    return {text for text in found if longest is None or len(text) <= longest}


def _joined(firsts, seconds, longest):
    pairs = itertools.product(firsts, seconds)
    return {a + b for a, b in pairs if longest is None or len(a) + len(b) <= longest}


def _edits(text, using):
    for at in range(len(text) + 1):
        yield text[:at] + text[at + 1 :]
        for token in using:
            yield (*text[:at], token, *text[at:])
            yield (*text[:at], token, *text[at + 1 :])


def pattern_text(pattern):
    kind, *parts = pattern
    match kind:
        case "set":
            return json.dumps(parts[0])
        case "text":
            return json.dumps(" ".join(parts[0]))
        case "near":
            text = json.dumps(" ".join(parts[0]))
            return f"near({text}, edits={parts[1]}, using={json.dumps(parts[2])})"
        case "repeat":
            short = {(0, None): "*", (1, None): "+", (0, 1): "?"}.get(tuple(parts[1:]))
            return f"({pattern_text(parts[0])}){short or f'{{{parts[1]},{parts[2]}}}'}"
    joint = " | " if kind == "either" else " "
    return f"({pattern_text(parts[0])}{joint}{pattern_text(parts[1])})"


def random_pattern(rng, tokens, depth=2, *, finite=True):
    text = rng.choices(tokens, k=rng.randrange(3))
    if depth == 0:
        near = ("near", text, rng.choice([1, 1, 2]), _some(rng, tokens))
        return rng.choice(
            [("set", _some(rng, tokens)), ("set", list(tokens)), ("text", text), near]
        )
    first, second = (random_pattern(rng, tokens, rng.randrange(depth), finite=finite) for _ in "ab")
    least = rng.randrange(2)
    most = rng.choice([1, 2] if finite else [2, None, None])
    return rng.choice(
        [("chain", first, second), ("either", first, second), ("repeat", first, least, most)]
    )


def short_pattern(rng, tokens, longest=4):
    """A finite pattern that is small enough for brute force, and its inputs."""
    while True:
        pattern = random_pattern(rng, tokens)
        if all(len(text) <= longest for text in language(pattern, longest + 2)):
            inputs = language(pattern)
            if max(map(len, inputs)) <= longest:
                return pattern, sorted(inputs)


def _some(rng, tokens):
    return rng.sample(list(tokens), rng.randint(1, min(len(tokens), 3)))


def build_automaton(table, top, *, tokens="ab", labels=("no", "yes"), sample=None, **fields):
    """An automaton from `table[state][class]`: a target, or a dict of targets' weights.

    `sample` lists runs, each a list of (token id, target) pairs, for the observed counts.
    """
    cells = [cell if isinstance(cell, dict) else {cell: 1} for row in table for cell in row]
    dense = [[float(cell.get(state, 0)) for state in range(len(table))] for cell in cells]
    rows, row_of = np.unique(dense, axis=0, return_inverse=True)
    row_of = row_of.reshape(len(table), -1)
    scores = np.array(fields.pop("scores", np.eye(len(labels))[list(top)]), float)
    defaults = {
        "kind": "moore" if all(len(cell) == 1 for cell in cells) else "wfa",
        "task": "classifier",
        "alphabet": Alphabet(tuple(tokens)),
        "start": 0,
        "token_class": np.arange(len(tokens)),
        "provenance": Provenance("test"),
    }
    fields = defaults | fields
    return Automaton(
        labels=tuple(labels),
        row_of=row_of,
        rows=csr_array(rows),
        row_source=np.zeros_like(row_of),
        top=np.array(top),
        scores=scores,
        final=scores,
        observed=sample and _counted(sample, fields["start"], len(table)),
        **fields,
    )


def _counted(sample, start, states):
    steps, ends = Counter(), np.zeros(states, np.int64)
    for run in sample:
        path = [start, *(target for _, target in run)]
        steps.update((source, *step) for source, step in zip(path, run, strict=False))
        ends[path[-1]] += 1
    return Observed(*np.array([[*step, count] for step, count in steps.items()]).T, ends)


def random_automaton(rng, *, kind="wfa", states=4, tokens="abc", labels=("x", "y", "z")):
    """Shares rows and token classes. Its observed chain has no cycle, so its runs can be listed."""
    classes = rng.randint(max(1, len(tokens) - 1), len(tokens))
    splits = [[1]] if kind == "moore" else [[1], [1 / 2, 1 / 2], [1 / 3, 2 / 3], [0.1, 0.9]]
    table = [
        [
            dict(zip(rng.sample(range(states), len(split)), split, strict=True))
            for split in rng.choices(splits, k=classes)
        ]
        for _ in range(states)
    ]
    start, *later = rng.sample(range(states), states)
    sample = [
        [(rng.randrange(len(tokens)), state) for state in later if rng.random() < 0.6]
        for _ in range(6)
    ]
    return build_automaton(
        table,
        [rng.randrange(len(labels)) for _ in range(states)],
        tokens=tokens,
        labels=labels,
        sample=[*sample, [(0, later[0])]],
        start=start,
        token_class=np.arange(len(tokens)) % classes,
        scores=[[rng.randrange(6) / 8 for _ in labels] for _ in range(states)],
    )


def step_of(automaton, token, state):
    scores = dict(zip(automaton.labels, automaton.scores[state].tolist(), strict=True))
    return Step(token, automaton.labels[automaton.top[state]], scores)


def run_of(automaton, text, path):
    return [step_of(automaton, token, state) for token, state in zip(text, path[1:], strict=True)]


@cache
def successors(automaton, state, token):
    row = automaton.row_of[state, automaton.token_class[automaton.alphabet.ids[token]]]
    weights = enumerate(automaton.rows.toarray()[row])
    return {to: Fraction(weight).limit_denominator(1000) for to, weight in weights if weight}


def paths(automaton, text):
    """Each path through the states that the input can take, with its probability."""
    found = [((automaton.start,), Fraction(1))]
    for token in text:
        found = [
            ((*path, target), weight * step)
            for path, weight in found
            for target, step in successors(automaton, path[-1], token).items()
        ]
    return found


def uniform_runs(automaton, inputs):
    """Each run, with its probability when the inputs are equally likely."""
    return [
        (run_of(automaton, text, path), weight / len(inputs))
        for text in inputs
        for path, weight in paths(automaton, text)
    ]


def observed_runs(automaton, state=None):
    """Each run of an observed chain without cycles, with its probability."""
    seen, state = automaton.observed, automaton.start if state is None else state
    total = int(seen.count[seen.source == state].sum() + seen.ends[state])
    runs = [([], Fraction(int(seen.ends[state]), total))]
    for at in np.flatnonzero(seen.source == state):
        step = step_of(automaton, automaton.alphabet.tokens[seen.token[at]], seen.target[at])
        share = Fraction(int(seen.count[at]), total)
        rest = observed_runs(automaton, seen.target[at])
        runs += [([step, *run], share * weight) for run, weight in rest]
    return runs


def probability(runs, formula, given=("true",)):
    """None if the condition has probability 0."""
    kept = [(run, weight) for run, weight in runs if weight and holds(given, run)]
    total = sum(weight for _, weight in kept)
    return sum(weight for run, weight in kept if holds(formula, run)) / total if kept else None


def best_probability(automaton, inputs, formula, choose=max):
    """What a chooser who sees the states can reach, with `max`, or keep it to, with `min`."""

    def value(text, path):
        options = [holds(formula, run_of(automaton, text, path))] if text in inputs else []
        for token in {one[len(text)] for one in inputs if one[: len(text)] == text != one}:
            onward = successors(automaton, path[-1], token).items()
            options.append(sum(p * value((*text, token), (*path, to)) for to, p in onward))
        return choose(options)

    return Fraction(value((), (automaton.start,)))
