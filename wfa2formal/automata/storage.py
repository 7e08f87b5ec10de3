"""The `.wfa` file: a safetensors container of plain arrays and one JSON description.

Nothing in it is compressed or pickled, so loading runs no code and needs memory in proportion to
the file's size. docs/file-format.md lists the fields.
"""

import json
import zlib
from dataclasses import asdict
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import safetensors.numpy
from scipy.sparse import csr_array

from wfa2formal.alphabet import Alphabet, Tokenizer
from wfa2formal.automata.data import AutomatonData, Fingerprint, Observed, ScoreRanges
from wfa2formal.automata.provenance import Fidelity, Provenance
from wfa2formal.automata.validation import validate_records
from wfa2formal.errors import AutomatonError, FileError, LimitError
from wfa2formal.files import FilePath, reading, replacing
from wfa2formal.sequences import Sequences

FORMAT_VERSION = 2
MAX_BYTES = 4 << 30  # on disk, and in memory once its numbers are widened

_TABLES = ("token_class", "row_of", "row_source", "top", "scores", "final")
_SCALARS = ("kind", "task", "stop_label", "answers_empty")
_OBSERVED = ("source", "token", "target", "count", "ends", "state", "top")

Made = TypeVar("Made", bound=AutomatonData)


def save(automaton: AutomatonData, path: FilePath) -> None:
    description = json.dumps(_description(automaton), sort_keys=True).encode()
    arrays = {name: _narrowed(values) for name, values in _arrays(automaton).items()}
    arrays["description"] = np.frombuffer(description, np.uint8)
    arrays["format_version"] = np.array([FORMAT_VERSION], np.uint32)
    arrays["checksum"] = np.array([_checksum(arrays)], np.uint32)
    _refuse_if_large(path, _size_in_memory(arrays))
    with replacing(path) as stream:
        stream.write(safetensors.numpy.save(arrays))


def load(path: FilePath, make: type[Made]) -> Made:
    with reading(path, "automaton"):
        size = Path(path).stat().st_size
        _refuse_if_large(path, size)
        with Path(path).open("rb") as stream:
            content = stream.read(size)
    try:
        arrays = safetensors.numpy.load(content)
        version = int(arrays["format_version"][0])
        if version > FORMAT_VERSION:
            raise FileError(
                f"{path} has format version {version}, and this wfa2formal reads up to version "
                f"{FORMAT_VERSION}. Upgrade wfa2formal."
            )
        if arrays.pop("checksum")[0] != _checksum(arrays):
            raise AutomatonError("Its checksum does not match.")
        _refuse_if_large(path, _size_in_memory(arrays))
        description = json.loads(arrays.pop("description").tobytes())
        arrays = {name: _widened(array) for name, array in arrays.items()}
        if version == 1:
            _migrate(description, arrays)
        return _assemble(make, description, arrays)
    except (FileError, LimitError):
        raise
    # A stranger's file can be wrong in any way, and each way deserves this message.
    except Exception as error:
        cause = f" {error}" if isinstance(error, AutomatonError) else ""
        raise FileError(
            f"{path} is damaged, truncated or not a .wfa file.{cause} "
            "Copy it again, or make a new one with `wfa2formal extract`."
        ) from error


def _refuse_if_large(path: FilePath, size: int) -> None:
    if size > MAX_BYTES:
        raise LimitError(
            f"{path} takes {size / 2**30:.1f} GiB, and the limit for an automaton is "
            f"{MAX_BYTES >> 30} GiB. Extract one with fewer states."
        )


def _size_in_memory(arrays: dict[str, np.ndarray]) -> int:
    # Python objects parsed from JSON take up to 32 bytes for each byte of text.
    return 8 * sum(array.size for array in arrays.values()) + 24 * arrays["description"].size


def _checksum(arrays: dict[str, np.ndarray]) -> int:
    checksum = 0
    for name, array in sorted(arrays.items()):
        header = f"{name} {array.dtype.name} {list(array.shape)}".encode()
        checksum = zlib.crc32(array.data, zlib.crc32(header, checksum))
    return checksum


def _narrowed(values: np.ndarray) -> np.ndarray:
    """Integers in the smallest type that holds them; none is negative."""
    if values.dtype.kind == "f":
        return np.ascontiguousarray(values)
    return np.ascontiguousarray(values, np.min_scalar_type(int(values.max(initial=0))))


def _widened(values: np.ndarray) -> np.ndarray:
    return values.astype(np.int64) if values.dtype.kind == "u" else values


def _description(automaton: AutomatonData) -> dict[str, Any]:
    alphabet = automaton.alphabet
    return {name: getattr(automaton, name) for name in _SCALARS} | {
        "start": int(automaton.start),
        "labels": automaton.labels,
        "state_names": automaton.state_names,
        "tokens": alphabet.tokens,
        "unknown": alphabet.unknown,
        "markers": alphabet.markers,
        "marker_ids": alphabet.marker_ids,
        "tokenizer": {"kind": alphabet.tokenizer.kind, "source": alphabet.tokenizer.source},
        "normalise": alphabet.normalise,
        **({"feature_names": alphabet.feature_names} if alphabet.feature_names else {}),
        "keeps_lengths": automaton.observed is None or automaton.observed.keeps_lengths,
        "provenance": asdict(automaton.provenance),
    }


def _arrays(automaton: AutomatonData) -> dict[str, np.ndarray]:
    rows = automaton.rows
    arrays = {name: getattr(automaton, name) for name in _TABLES}
    arrays |= {"rows.weights": rows.data, "rows.targets": rows.indices, "rows.offsets": rows.indptr}
    arrays |= {f"observed.{name}": getattr(automaton.observed, name, None) for name in _OBSERVED}
    arrays |= {"codebook": automaton.alphabet.codebook, "scale": automaton.alphabet.scale}
    arrays["ranges.low"], arrays["ranges.high"] = automaton.ranges or (None, None)
    probes, arrays["fingerprint.scores"] = automaton.fingerprint or (None, None)
    for name, inputs in ("examples", automaton.examples), ("fingerprint", probes):
        if inputs is not None:
            arrays |= {f"{name}.tokens": inputs.tokens, f"{name}.offsets": inputs.offsets}
    return {name: values for name, values in arrays.items() if values is not None}


def _migrate(description: dict[str, Any], arrays: dict[str, np.ndarray]) -> None:
    """Version 1 counted the sample by state alone, and kept only the mean of a network's scores."""
    description |= {"normalise": None, "keeps_lengths": False}
    if description["provenance"]["method"] not in ("arrays", "aalpy"):
        arrays["ranges.low"], arrays["ranges.high"] = ScoreRanges.unknown(*arrays["scores"].shape)


def _sequences(arrays: dict[str, np.ndarray], name: str) -> Sequences | None:
    if f"{name}.tokens" not in arrays:
        return None
    return Sequences(arrays[f"{name}.tokens"].astype(np.int32), arrays[f"{name}.offsets"])


def _assemble(make: type[Made], description: dict[str, Any], arrays: dict[str, np.ndarray]) -> Made:
    offsets = arrays["rows.offsets"]
    rows = csr_array(
        (arrays["rows.weights"], arrays["rows.targets"], offsets),
        shape=(len(offsets) - 1, len(arrays["top"])),
    )
    tokenizer, record = description["tokenizer"], description["provenance"]
    record["fidelity"] = {name: Fidelity(**facts) for name, facts in record["fidelity"].items()}
    marker_ids, probes = description["marker_ids"], _sequences(arrays, "fingerprint")
    observed, ranges = None, None
    if "observed.ends" in arrays:
        counts = {name: arrays[key] for name in _OBSERVED if (key := f"observed.{name}") in arrays}
        observed = Observed(**counts, keeps_lengths=bool(description["keeps_lengths"]))
    if "ranges.low" in arrays:
        ranges = ScoreRanges(arrays["ranges.low"], arrays["ranges.high"])
    plain = {name: description[name] for name in _SCALARS}
    plain.update({name: arrays[name] for name in _TABLES})
    automaton = make(
        **plain,
        start=description["start"],
        labels=tuple(description["labels"]),
        state_names=description["state_names"] and tuple(description["state_names"]),
        alphabet=Alphabet(
            tuple(description["tokens"]),
            unknown=description["unknown"],
            markers=tuple(description["markers"]),
            marker_ids=None if marker_ids is None else tuple(marker_ids),
            tokenizer=Tokenizer(tokenizer["kind"], tokenizer["source"]),
            codebook=arrays.get("codebook"),
            scale=arrays.get("scale"),
            normalise=description["normalise"],
            feature_names=tuple(map(str, description.get("feature_names", ()))),
        ),
        rows=rows,
        provenance=Provenance(**record),
        observed=observed,
        examples=_sequences(arrays, "examples"),
        ranges=ranges,
        fingerprint=None if probes is None else Fingerprint(probes, arrays["fingerprint.scores"]),
    )
    validate_records(automaton)
    return automaton
