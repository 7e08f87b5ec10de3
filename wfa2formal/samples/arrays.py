"""NumPy's .npy and .npz files. Nothing is ever unpickled."""

import re
import zipfile
from collections.abc import Iterator
from typing import IO, Any

import numpy as np

from wfa2formal.alphabet import Text
from wfa2formal.errors import LimitError, SampleError
from wfa2formal.samples.lines import Row

MAGIC = (b"\x93NUMPY", b"PK\x03\x04")
MAX_ARRAY_BYTES = 2 << 30  # arrays are loaded whole
_USUAL_NAMES = ("sequences", "tokens", "text", "inputs", "x")


def rows(stream: IO[bytes], name: str | None) -> Iterator[Row]:
    try:
        sequences, lengths = _load(stream, name)
    except (ValueError, zipfile.BadZipFile) as error:
        raise SampleError(
            f"as NumPy data: {error}. Save a plain array of numbers or strings; sequences of "
            "different lengths go in an .npz, padded, beside an array called `lengths`."
        ) from error
    for index, row in enumerate(sequences):
        if isinstance(row, np.str_ | np.bytes_):
            yield 0, Text(str(row.astype(str)))
            continue
        if not row.ndim:
            raise SampleError("as NumPy data: expected one row per sequence, not single numbers.")
        row = row if lengths is None else row[: lengths[index]]
        # Strings are padded with empty ones.
        yield 0, list(filter(None, row.astype(str).tolist())) if row.dtype.kind in "US" else row


def _load(stream: IO[bytes], name: str | None) -> tuple[Any, np.ndarray | None]:
    is_archive = stream.read(2) == b"PK"
    stream.seek(0)
    if not is_archive:
        return _array(stream), None
    with zipfile.ZipFile(stream) as archive:
        files = {file.removesuffix(".npy"): file for file in archive.namelist()}
        if not files or not all(file.endswith(".npy") for file in files.values()):
            raise SampleError("a ZIP archive or workbook: unpack it, or save the sheet as CSV.")
        _refuse_if_large(sum(entry.file_size for entry in archive.infolist()))
        if name is None and len(files) > 1 and all(re.fullmatch(r"arr_\d+", key) for key in files):
            each = [_array(archive.open(file)) for file in files.values()]
            if len({(row.shape[1:], row.dtype.kind) for row in each if row.size}) == 1:
                return each, None
        sequences = _array(archive.open(files[_chosen(list(files), name)]))
        lengths = _array(archive.open(files["lengths"])) if "lengths" in files else None
    if lengths is not None and not (
        sequences.ndim > 1
        and lengths.shape == sequences.shape[:1]
        and lengths.dtype.kind in "iu"
        and np.all((lengths >= 0) & (lengths <= sequences.shape[1]))
    ):
        raise SampleError(
            f"array `lengths`: it must hold a whole number for each of the {len(sequences)} "
            "sequences, none above the padded length."
        )
    return sequences, lengths


def _chosen(names: list[str], name: str | None) -> str:
    candidates = [key for key in names if key != "lengths" and name in (None, key)]
    if len(candidates) > 1:
        candidates = [key for key in candidates if key.lower() in _USUAL_NAMES]
    if len(candidates) != 1:
        raise SampleError(f"arrays {names[:10]}: name the one with the sequences with --column.")
    return candidates[0]


def _array(stream: IO[bytes]) -> np.ndarray:
    npy = np.lib.format
    version = npy.read_magic(stream)
    read_header = npy.read_array_header_1_0 if version == (1, 0) else npy.read_array_header_2_0
    shape, _, dtype = read_header(stream)
    _refuse_if_large(np.prod(shape, dtype=float) * max(dtype.itemsize, 1))
    if dtype.kind not in "biufUS":
        raise ValueError(f"the array holds {dtype} values")
    stream.seek(0)
    return np.atleast_1d(npy.read_array(stream, allow_pickle=False))


def _refuse_if_large(size: float) -> None:
    if size > MAX_ARRAY_BYTES:
        raise LimitError(
            f"The sample's arrays take {size / 2**30:.1f} GiB, and the limit is "
            f"{MAX_ARRAY_BYTES >> 30} GiB. Use a part of them."
        )
