"""The rows that a question about each row is asked of."""

from wfa2formal.alphabet import Sample
from wfa2formal.alphabet.rows import place_of
from wfa2formal.errors import SampleError
from wfa2formal.networks import Network
from wfa2formal.query import Query, RowInputs
from wfa2formal.query.edits import Texts
from wfa2formal.query.formulas import needs_row
from wfa2formal.samples import SampleFile
from wfa2formal.sequences import Sequences


class RowReader:
    """Reads each file once. `encoded` is the run's own `sample`."""

    def __init__(self, network: Network, sample: Sample, encoded: Sequences) -> None:
        self._network, self._sample, self._encoded = network, sample, encoded
        self._read: dict[object, tuple[Sample, Texts]] = {}

    def rows(self, query: Query) -> Texts | None:
        if not isinstance(query.inputs, RowInputs):
            return None
        network, alphabet, file = self._network, self._network.alphabet, query.inputs.file
        if file not in self._read:
            sample = self._sample if file is None else SampleFile.like(self._sample, file)
            encoded = self._encoded if file is None else alphabet.encode(sample)
            written = map(alphabet.decode, encoded) if isinstance(sample, Sequences) else sample
            self._read[file] = sample, Texts(alphabet, encoded, list(written))
        sample, rows = self._read[file]
        lengths = rows.sequences.lengths
        if needs_row(query.formula) and not network.answers_empty and not lengths.all():
            raise SampleError(
                f"{place_of(sample, int(lengths.argmin()))} is empty. The network gives it no "
                f"label, so `unchanged` in the query {query.name!r} has no meaning. Remove the row."
            )
        return rows
