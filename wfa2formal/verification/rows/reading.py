"""The rows that a question about each row is asked of."""

from dataclasses import replace

import numpy as np

from wfa2formal.alphabet import Sample
from wfa2formal.alphabet.features import feature_name
from wfa2formal.alphabet.rows import place_of
from wfa2formal.errors import SampleError
from wfa2formal.networks import Network
from wfa2formal.query import Query
from wfa2formal.query.edits import Texts
from wfa2formal.query.formulas import needs_row
from wfa2formal.query.sources import EachRow
from wfa2formal.query.vector_inputs import Balls
from wfa2formal.samples import SampleFile
from wfa2formal.sequences import Sequences


class RowReader:
    """Reads each file once. `encoded` is the run's own `sample`."""

    def __init__(self, network: Network, sample: Sample, encoded: Sequences) -> None:
        self._network, self._sample, self._encoded = network, sample, encoded
        self._read: dict[object, tuple[Sample, Texts]] = {}

    def rows(self, query: Query) -> Texts | None:
        if not isinstance(query.inputs, EachRow):
            return None
        network, alphabet, file = self._network, self._network.alphabet, query.inputs.file
        if file not in self._read:
            sample = self._sample if file is None else SampleFile.like(self._sample, file)
            encoded = self._encoded if file is None else alphabet.encode(sample)
            if alphabet.codebook is not None and encoded.vectors is None:
                encoded = replace(encoded, vectors=alphabet.codebook[encoded.tokens])
            written = map(alphabet.decode, encoded) if isinstance(sample, Sequences) else sample
            self._read[file] = sample, Texts(alphabet, encoded, list(written))
        sample, rows = self._read[file]
        lengths = rows.sequences.lengths
        if needs_row(query.formula) and not network.answers_empty and not lengths.all():
            raise SampleError(
                f"{place_of(sample, int(lengths.argmin()))} is empty. The network gives it no "
                f"label, so `unchanged` in the query {query.name!r} has no meaning. Remove the row."
            )
        if isinstance(query.inputs, Balls):
            _refuse_empty_balls(query, query.inputs, sample, rows)
        return rows


def _refuse_empty_balls(query: Query, balls: Balls, sample: Sample, rows: Texts) -> None:
    """Any claim would hold of one, and the likely cause is a row in other units."""
    vectors, offsets, (low, high) = rows.sequences.vectors, rows.sequences.offsets, balls.limits
    assert vectors is not None
    with np.errstate(over="ignore"):
        least, most = ((low - balls.radius).astype("f"), (high + balls.radius).astype("f"))
    if len(strays := np.argwhere((vectors < least) | (vectors > most))):
        at, feature = strays[0].tolist()
        row, value = int(np.searchsorted(offsets, at, side="right")) - 1, vectors[at, feature]
        limit = f"`low`, {low[feature]:g}" if value < low[feature] else f"`high`, {high[feature]:g}"
        raise SampleError(
            f"{place_of(sample, row)}: at step {at - offsets[row] + 1}, "
            f"{feature_name(feature, rows.alphabet.feature_names)} is {value:g}. That is more than "
            f"the radius beyond {limit}, so the row's ball in the query {query.name!r} is empty. "
            "Check the units, or widen the limits."
        )
