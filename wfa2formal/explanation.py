"""Reading an automaton as an explanation of its network, after Zhang et al. (2021)."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import overload

import numpy as np
from scipy.sparse import csr_array

from wfa2formal.automata import Automaton, RowSource
from wfa2formal.automata.edges import shown
from wfa2formal.automata.running import distributions
from wfa2formal.errors import LimitError

MAX_TOKENS = 10_000  # each step keeps the weight of every state
STATES_SHOWN, MOVERS_SHOWN, TOKENS_PER_LABEL = 3, 3, 10  # what fits on a terminal's line
MOST_LABELS = 100  # a language model has thousands
NEGLIGIBLE = 1e-9  # a smaller change is rounding


@dataclass(frozen=True)
class Move:
    """Weight that one token took from one state to another."""

    source: str
    source_label: str
    target: str
    target_label: str
    weight: float


@dataclass(frozen=True)
class ExplainedStep:
    """The automaton after one more token."""

    token: str  # as the automaton read it, so possibly the token for unknown words
    label: str  # the prediction
    probability: float  # of that label
    shift: float  # the total variation distance between the outputs before and after
    guessed: float  # the weight that went through rows filled in without the network
    states: dict[str, float]  # every state with a positive weight, heaviest first
    moves: list[Move]  # the heaviest changes of state


@dataclass(frozen=True)
class Explanation:
    """How an automaton reads one input."""

    start: str
    steps: list[ExplainedStep]

    @property
    def movers(self) -> list[int]:
        """The indices of the steps that changed the output most, the largest change first."""
        moved = [index for index, step in enumerate(self.steps) if step.shift > NEGLIGIBLE]
        return sorted(moved, key=lambda index: -self.steps[index].shift)[:MOVERS_SHOWN]

    def __str__(self) -> str:
        rows = [
            ("step", "token", "prediction", "shift", "guessed", "states"),
            ("0", "", "", "", "", _weights({self.start: 1.0}, STATES_SHOWN)),
        ]
        rows += [
            (
                str(number),
                shown(step.token),
                f"{shown(step.label)} {step.probability:.2f}",
                f"{step.shift:.2f}",
                f"{step.guessed:.0%}",
                _weights(step.states, STATES_SHOWN),
            )
            for number, step in enumerate(self.steps, 1)
        ]
        lines = [_table(rows)]
        if self.movers:
            lines += ["", "The tokens that moved the prediction most:"]
        for index in self.movers:
            step = self.steps[index]
            lines.append(f"{shown(step.token)} (step {index + 1}, shift {step.shift:.2f})")
            lines += [
                f"  {move.weight:.2f} from {shown(move.source)} ({shown(move.source_label)}) "
                f"to {shown(move.target)} ({shown(move.target_label)})"
                for move in step.moves
            ]
        return "\n".join(lines)


@dataclass(frozen=True)
class Influence:
    """For each label, the tokens that raise its probability most, and by how much on average."""

    tokens: dict[str, dict[str, float]]
    labels_left_out: int  # the rarest, where there are more than MOST_LABELS

    def __str__(self) -> str:
        rows = [("label", "tokens, with the mean rise in the label's probability")]
        rows += [
            (shown(label), _weights(gains, TOKENS_PER_LABEL) or "none")
            for label, gains in self.tokens.items()
        ]
        more = f"\n... and {self.labels_left_out:,} rarer labels" if self.labels_left_out else ""
        return _table(rows) + more


@overload
def explain(automaton: Automaton, text: None = None) -> Influence: ...
@overload
def explain(automaton: Automaton, text: str | Sequence[str]) -> Explanation: ...
def explain(
    automaton: Automaton, text: str | Sequence[str] | None = None
) -> Explanation | Influence:
    """How the automaton reads a text or a token list; without one, each label's strongest tokens.

    >>> from wfa2formal import from_arrays
    >>> parity = from_arrays([[0, 1], [1, 0]], [0, 1], tokens="ab", labels=["even", "odd"])
    >>> [step.label for step in explain(parity, "a b b").steps]
    ['even', 'odd', 'even']
    """
    return _influence(automaton) if text is None else _explanation(automaton, text)


def _probabilities(automaton: Automaton) -> np.ndarray:
    """Per state. A Moore machine's final matrix only ranks the labels, so its scores stand in."""
    return automaton.scores if automaton.kind == "moore" else automaton.final


def _explanation(automaton: Automaton, text: str | Sequence[str]) -> Explanation:
    sequence = automaton.alphabet.encode([text])
    if len(sequence.tokens) > MAX_TOKENS:
        raise LimitError(
            f"The text has {len(sequence.tokens):,} tokens, and at most {MAX_TOKENS:,} can be "
            "explained. Give a shorter one."
        )
    probabilities, steps = _probabilities(automaton), []
    weights = (row for _, batch in distributions(automaton, sequence) for row in batch.toarray())
    before = next(weights)
    for token, after in zip(sequence.tokens, weights, strict=True):
        token_class = automaton.token_class[token]
        label = (csr_array(after[None]) @ automaton.final).argmax()  # summed as `predict` sums
        steps.append(
            ExplainedStep(
                token=automaton.alphabet.tokens[token],
                label=automaton.labels[label],
                probability=float(after @ probabilities[:, label]),
                shift=float(np.abs((after - before) @ probabilities).sum() / 2),
                guessed=float(before @ (automaton.row_source[:, token_class] == RowSource.GUESSED)),
                states={automaton.state_name(q): float(after[q]) for q in _heaviest(after)},
                moves=_moves(automaton, before, token_class),
            )
        )
        before = after
    return Explanation(automaton.state_name(automaton.start), steps)


def _moves(automaton: Automaton, weights: np.ndarray, token_class: int) -> list[Move]:
    sources = np.flatnonzero(weights)
    rows = automaton.rows[automaton.row_of[sources, token_class]].tocoo()
    sources, targets = sources[rows.row], rows.col
    flows = weights[sources] * rows.data * (sources != targets)

    def described(state: int) -> tuple[str, str]:
        return automaton.state_name(state), automaton.labels[automaton.top[state]]

    return [
        Move(*described(sources[index]), *described(targets[index]), float(flows[index]))
        for index in _heaviest(flows)[:STATES_SHOWN]
    ]


def _influence(automaton: Automaton) -> Influence:
    """A token's rise is averaged over the states, as often as the sample was in each.

    Guessed rows count as no rise: they say nothing about the token itself.
    """
    visits = automaton.visits if automaton.visits.any() else np.ones(automaton.states)
    states, classes = np.nonzero(automaton.row_source != RowSource.GUESSED)
    share, rows = (visits / visits.sum())[states], automaton.rows
    taken = (classes, automaton.row_of[states, classes])
    after = csr_array((share, taken), shape=(automaton.classes, rows.shape[0])) @ rows
    change = after - csr_array((share, (classes, states)), shape=after.shape)

    probabilities = _probabilities(automaton)
    commonest = np.argsort(-(visits @ probabilities), kind="stable")[:MOST_LABELS]
    by_count = np.argsort(-automaton.token_counts, kind="stable")  # breaks ties within a class
    tokens = {}
    for label in np.sort(commonest):
        gains = (change @ probabilities[:, label])[automaton.token_class[by_count]]
        tokens[automaton.labels[label]] = {
            automaton.alphabet.tokens[by_count[index]]: float(gains[index])
            for index in _heaviest(gains - NEGLIGIBLE)[:TOKENS_PER_LABEL]
        }
    return Influence(tokens, len(automaton.labels) - len(tokens))


def _heaviest(weights: np.ndarray) -> np.ndarray:
    """The indices of the positive weights, heaviest first."""
    positive = np.flatnonzero(weights > 0)
    return positive[np.argsort(-weights[positive], kind="stable")]


def _weights(weights: dict[str, float], most: int) -> str:
    listed = [f"{shown(name)} {weight:.2f}" for name, weight in list(weights.items())[:most]]
    return ", ".join(listed) + (", ..." if len(weights) > most else "")


def _table(rows: Sequence[Sequence[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
