"""When a tagger learned what: Wermter's analysis of checkpoints, as data and as plots."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from wfa2formal.alphabet import Sample
from wfa2formal.automata.edges import shown
from wfa2formal.errors import NetworkError, SampleError, UsageError, suggestion
from wfa2formal.extraction.tracing import prefixes_per_trace
from wfa2formal.files import FilePath, replacing
from wfa2formal.networks import Network
from wfa2formal.sequences import Sequences

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

MASTERY = 0.9  # real corpora have a few words that no tagger gets right
LABELS_DRAWN = 10  # the colours in matplotlib's cycle
PATTERNS_DRAWN = 2_000  # more lines than pixels show nothing
PLOT_FORMATS = ("png", "svg", "pdf")

T = TypeVar("T")
Checkpoints = Mapping[int, T] | Iterable[tuple[int, T]]  # by the amount of training behind each
Targets = Iterable[str | Sequence[str]]


@dataclass(frozen=True, eq=False)
class LearningAnalysis:
    """A *pattern* is one word of the corpus, in its context, with the label that it should get."""

    steps: np.ndarray  # (checkpoints,) ascending
    labels: tuple[str, ...]
    tokens: tuple[str, ...]  # (patterns,)
    targets: np.ndarray  # (patterns,) labels
    errors: np.ndarray  # (checkpoints, patterns) the distance from the one-hot target
    predicted: np.ndarray  # (checkpoints, patterns) top labels

    @classmethod
    def from_outputs(
        cls,
        outputs: Checkpoints[ArrayLike],
        sentences: Iterable[Sequence[str]],
        targets: Targets,
        *,
        labels: Sequence[str],
    ) -> LearningAnalysis:
        """The analysis of outputs (words, labels) from any source, taken just as they are."""
        rows = [row.split() if isinstance(row, str) else row for row in sentences]
        wanted = _target_ids(targets, list(map(len, rows)), labels)
        results = {}
        for step, output in _pairs(outputs):
            values = np.array(output, np.float64)
            if values.shape != (len(wanted), len(labels)) or not np.isfinite(values).all():
                raise NetworkError(
                    f"Checkpoint {step} must give finite outputs for {len(wanted)} words and "
                    f"{len(labels)} labels. Its outputs have the shape {values.shape}."
                )
            if step in results:
                raise UsageError(f"Two checkpoints have the step {step}. Give each its own.")
            top = values.argmax(axis=1).astype(np.int32)
            values[np.arange(len(wanted)), wanted] -= 1
            results[step] = np.linalg.norm(values, axis=1).astype(np.float32), top
        steps = sorted(results)
        errors, predicted = map(np.stack, zip(*map(results.__getitem__, steps), strict=True))
        return cls(np.array(steps), tuple(labels), tuple(chain(*rows)), wanted, errors, predicted)

    @property
    def curve(self) -> np.ndarray:
        """The total squared error at each checkpoint."""
        return np.square(self.errors, dtype=np.float64).sum(axis=1)

    @property
    def accuracy(self) -> dict[str, np.ndarray]:
        """For each label in the corpus, the share of its patterns right at each checkpoint."""
        return {
            self.labels[label]: (self.predicted[:, self.targets == label] == label).mean(axis=1)
            for label in np.unique(self.targets)
        }

    @property
    def learned(self) -> dict[str, int | None]:
        """For each label, earliest first, the step from which 90% of its patterns stay right."""
        return _by_step({label: self._mastered(it) for label, it in self.accuracy.items()})

    @property
    def cases(self) -> dict[tuple[str, str], int | None]:
        """The same for each (token, label). A token with several labels needs its context."""
        patterns: dict[tuple[str, str], list[int]] = {}
        for index, (token, target) in enumerate(zip(self.tokens, self.targets, strict=True)):
            patterns.setdefault((token, self.labels[target]), []).append(index)
        right = self.predicted == self.targets
        return _by_step(
            {case: self._mastered(right[:, its].mean(axis=1)) for case, its in patterns.items()}
        )

    def _mastered(self, accuracy: np.ndarray) -> int | None:
        first = np.flatnonzero(accuracy < MASTERY).max(initial=-1) + 1
        return int(self.steps[first]) if first < len(self.steps) else None

    def __str__(self) -> str:
        return "\n".join(
            f"{shown(label)}: " + ("not learned" if step is None else f"learned at {step:,}")
            for label, step in self.learned.items()
        )

    def figure(self, *, at: Sequence[int] | None = None) -> Figure:
        """The learning curve, accuracy by label, and each pattern's error at some checkpoints.

        Those are the steps in `at`; by default the first, the middle and the last.
        """
        from matplotlib.figure import Figure

        steps = self.steps.tolist()
        at = at or sorted({steps[0], steps[len(steps) // 2], steps[-1]})
        if missing := [step for step in at if step not in steps]:
            raise UsageError(f"No checkpoint has the step {missing[0]}. Choose from `steps`.")
        figure = Figure(figsize=(10, 3 + 1.7 * len(at)), layout="constrained")
        grid = figure.add_gridspec(1 + len(at), 2, height_ratios=[1.8] + [1] * len(at))
        counts = np.bincount(self.targets)
        drawn = np.argsort(-counts, kind="stable")[: min(LABELS_DRAWN, np.count_nonzero(counts))]
        self._draw_curves(figure.add_subplot(grid[0, 0]), figure.add_subplot(grid[0, 1]), drawn)
        for row, step in enumerate(at, 1):
            self._draw_patterns(figure.add_subplot(grid[row, :]), steps.index(step), drawn)
        figure.axes[-1].set_xlabel("pattern, in the order of the corpus, coloured by its label")
        return figure

    def plot(self, path: FilePath, *, at: Sequence[int] | None = None) -> None:
        """Write `figure` to a .png, .svg or .pdf file."""
        ending = Path(path).suffix[1:].lower()
        if ending not in PLOT_FORMATS:
            raise UsageError(f"Cannot draw {path}: its name must end in .png, .svg or .pdf.")
        figure = self.figure(at=at)
        with replacing(path) as stream:
            figure.savefig(stream, format=ending, dpi=110)

    def _draw_curves(self, total: Axes, by_label: Axes, drawn: np.ndarray) -> None:
        total.plot(self.steps, self.curve, ".-", color="black", markersize=3)
        total.set(title="Learning curve", ylabel="total squared error", ylim=(0, None))
        accuracy, learned, names = self.accuracy, self.learned, []
        for colour, label in enumerate(self.labels[number] for number in drawn):
            by_label.plot(self.steps, accuracy[label], ".-", color=f"C{colour}", markersize=3)
            step = learned[label]
            names.append(f"{shown(label)}: {'never' if step is None else format(step, ',')}")
        legend = by_label.legend(by_label.lines, names, title="learned at", loc="lower right")
        for text in legend.get_texts():
            text.set_parse_math(False)  # a label such as PRP$ is not a formula
        by_label.set(title="Accuracy by label", ylabel="share right", ylim=(-0.03, 1.03))
        positive = self.steps[self.steps > 0]
        for axes in total, by_label:
            axes.set_xlabel("training step")
            if len(positive) and positive[-1] > 100 * positive[0]:
                axes.set_xscale("symlog", linthresh=10 ** np.floor(np.log10(positive[0])))
                axes.set_xlim(left=self.steps[0])

    def _draw_patterns(self, axes: Axes, checkpoint: int, drawn: np.ndarray) -> None:
        colours = {label: f"C{colour}" for colour, label in enumerate(drawn)}
        errors = self.errors[checkpoint, :PATTERNS_DRAWN]
        axes.vlines(
            np.arange(len(errors)) + 1,
            0,
            errors,
            colors=[colours.get(label, "lightgrey") for label in self.targets[: len(errors)]],
            linewidth=min(8, 500 / len(errors)),
        )
        part = f" (the first {len(errors):,} patterns)" if len(errors) < len(self.targets) else ""
        axes.set_title(f"Each pattern at step {self.steps[checkpoint]:,}{part}")
        highest = max(1.0, float(self.errors.max())) * 1.03
        axes.set(ylabel="error", xlim=(0, len(errors) + 1), ylim=(0, highest))


def learning_analysis(
    checkpoints: Checkpoints[Network], sample: Sample, targets: Targets
) -> LearningAnalysis:
    """Follow a tagger through its training. `targets` has a label for each token of `sample`.

    `checkpoints` may be a generator of (step, network), so that one is loaded at a time.

    >>> def tagger(scores):
    ...     keys = {"vocabulary": ["DT", "NN"], "labels": ["NP", "VP"], "task": "tagger"}
    ...     return Network.from_function(lambda tokens: scores, **keys)
    >>> checkpoints = {0: tagger([0.4, 0.6]), 500: tagger([0.9, 0.1])}
    >>> learning_analysis(checkpoints, ["DT NN"], ["NP NP"]).learned
    {'NP': 500}
    """
    pairs = _pairs(checkpoints)
    first_step, first = next(pairs)
    bound, sequences = first.bind(sample)

    def outputs() -> Iterator[tuple[int, np.ndarray]]:
        for step, network in chain([(first_step, first)], pairs):
            if network.alphabet.tokens != first.alphabet.tokens or network.labels != first.labels:
                raise NetworkError(
                    f"Checkpoints {first_step} and {step} differ in their vocabulary or their "
                    "labels. Give checkpoints of one tagger."
                )
            yield step, _word_scores(network.bind(sequences, alphabet=bound.alphabet)[0], sequences)

    sentences = map(bound.alphabet.decode, sequences)
    return LearningAnalysis.from_outputs(outputs(), sentences, targets, labels=first.labels)


def _word_scores(network: Network, sequences: Sequences) -> np.ndarray:
    chunks = sequences.chunks(prefixes_per_trace(network))
    return np.concatenate(
        [network.answers(chunk, every_prefix=True).scores[chunk.steps] for chunk in chunks]
    )


def _pairs(checkpoints: Checkpoints[T]) -> Iterator[tuple[int, T]]:
    pairs = iter(checkpoints.items() if isinstance(checkpoints, Mapping) else checkpoints)
    first = next(pairs, None)
    if not isinstance(first, tuple):
        raise UsageError("Give at least one checkpoint, as in {0: untrained, 500: trained}.")
    return chain([first], pairs)


def _target_ids(targets: Targets, lengths: list[int], labels: Sequence[str]) -> np.ndarray:
    rows = [row.split() if isinstance(row, str) else row for row in targets]
    if len(rows) != len(lengths) or not any(lengths):
        raise SampleError(
            f"There are {len(lengths)} sequences of {sum(lengths)} tokens, and {len(rows)} rows "
            "of targets. Give some tokens, and a row of labels for each sequence."
        )
    ids = {label: number for number, label in enumerate(labels)}
    for number, (row, length) in enumerate(zip(rows, lengths, strict=True), 1):
        if len(row) != length:
            raise SampleError(
                f"Sequence {number} has {length} tokens and {len(row)} targets. "
                "Give a label for each token."
            )
        if unknown := [label for label in row if label not in ids]:
            raise SampleError(
                f"Sequence {number} has the target {unknown[0]!r}, which is not one of the "
                f"labels.{suggestion(str(unknown[0]), labels)}"
            )
    return np.array([ids[label] for label in chain(*rows)])


def _by_step(learned: dict[T, int | None]) -> dict[T, int | None]:
    return dict(sorted(learned.items(), key=lambda item: (item[1] is None, item[1] or 0)))
