"""The automaton that users hold: checked data that can predict, and be saved and loaded."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from wfa2formal.alphabet import Sample
from wfa2formal.automata import storage
from wfa2formal.automata.data import AutomatonData
from wfa2formal.automata.ranking import Ranker
from wfa2formal.automata.running import distributions, final_labels
from wfa2formal.automata.validation import validate
from wfa2formal.files import FilePath


@dataclass(frozen=True, eq=False, repr=False)
class Automaton(AutomatonData):
    """A weighted automaton or a Moore machine. Making one checks its invariants."""

    def __post_init__(self) -> None:
        validate(self)
        # With 32-bit indices throughout, scipy multiplies without first converting them.
        rows = self.rows
        parts = (
            rows.data,
            *(part.astype(np.int32, copy=False) for part in (rows.indices, rows.indptr)),
        )
        object.__setattr__(self, "rows", csr_array(parts, shape=rows.shape))

    def __repr__(self) -> str:
        return (
            f"<Automaton: {self.kind}, {self.states} states, {len(self.alphabet)} tokens, "
            f"{len(self.labels)} labels>"
        )

    def predict(self, sample: Sample) -> list[str]:
        """The label of each sequence: the top label of the average over all paths.

        >>> from wfa2formal import from_arrays
        >>> parity = from_arrays([[0, 1], [1, 0]], [0, 1], tokens="ab", labels=["even", "odd"])
        >>> parity.predict([["a", "b"], "b a b"])
        ['odd', 'even']
        """
        top = final_labels(self, self.alphabet.encode(sample))
        return [self.labels[label] for label in top.tolist()]

    def predict_steps(self, sample: Sample) -> list[list[str]]:
        """A label per token. A language model has one more, before the first token."""
        skipped = 0 if self.task == "language-model" else 1
        lines: list[list[str]] = []
        ranker = Ranker(self.final)
        for chunk in self.alphabet.encode(sample).chunks(1 << 20):
            top = np.empty(chunk.prefix_count, np.int64)
            for prefixes, weights in distributions(self, chunk):
                top[prefixes] = ranker(weights)[:, 0]
            names = [self.labels[label] for label in top.tolist()]
            spans = zip(chunk.empty_prefixes + skipped, chunk.whole_prefixes + 1, strict=True)
            lines += [names[first:last] for first, last in spans]
        return lines

    def save(self, path: FilePath) -> None:
        """Write a `.wfa` file. A failure leaves any earlier file whole."""
        storage.save(self, path)


def load(path: FilePath) -> Automaton:
    """Open an automaton that `Automaton.save` or `wfa2formal extract` wrote."""
    return storage.load(path, Automaton)
