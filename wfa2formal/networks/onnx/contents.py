"""What an ONNX file shows and onnxruntime does not tell: its other files and its quantisation."""

import hashlib
import re
from pathlib import Path

from wfa2formal.files import FilePath, reading

# In protobuf's wire format: a tensor's `external_data` (field 13) with the key "location", up to
# the length of its value. This finds tensors at any depth, and needs no `onnx` package.
_EXTERNAL_DATA = re.compile(rb"\x6a[\x80-\xff]?[\0-\x7f]\n\x08location\x12([\x80-\xff]?[\0-\x7f])")
_DYNAMIC_QUANTISATION = b"DynamicQuantize"  # begins the names of those operators


class ModelFile:
    def __init__(self, path: FilePath) -> None:
        with reading(path, "ONNX model"):
            content = Path(path).read_bytes()
        self._digest = hashlib.sha256(content).digest()
        self.dynamically_quantised = _DYNAMIC_QUANTISATION in content
        named = {
            Path(path).parent / _value(match).decode(errors="replace")
            for match in _EXTERNAL_DATA.finditer(content)
        }
        usual = Path(f"{path}.data")  # counts even if unused, as saved automata have it so
        self.weight_files = [usual] * usual.is_file() + sorted(named - {usual})

    def fingerprint(self) -> bytes:
        return self._digest + b"".join(map(_digest, self.weight_files))


def _value(match: re.Match[bytes]) -> bytes:
    length = sum((byte & 0x7F) << 7 * place for place, byte in enumerate(match[1]))
    return match.string[match.end() : match.end() + length]


def _digest(path: Path) -> bytes:
    with reading(path, "ONNX model's weights file"), path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").digest()
