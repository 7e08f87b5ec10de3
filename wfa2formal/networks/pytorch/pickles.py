"""Respelling a PyTorch file in pickle protocol 2, the only one that its restricted loader reads.

Nothing is unpickled here, so that loader still decides what a file may hold.
"""

import io
import pickle
import pickletools
import struct
import zipfile
from pathlib import Path
from typing import IO

from wfa2formal.errors import NetworkError

_LATER_PROTOCOLS = tuple(pickle.PROTO + bytes([number]) for number in (3, 4, 5))
_OLD_FORMAT_PICKLES = 5  # a magic number, a version, the system, the content and storage keys


def in_protocol_2(path: Path) -> Path | IO[bytes]:
    """The file itself, or a copy in memory if it has a later protocol."""
    copy = io.BytesIO()
    with path.open("rb") as stream:
        start = stream.read(2)
        stream.seek(0)
        if start in _LATER_PROTOCOLS:
            copy.writelines(_respelled(stream, path) for _ in range(_OLD_FORMAT_PICKLES))
            copy.write(stream.read())
        elif start != b"PK" or not _copy_archive(path, copy):
            return path
    copy.seek(0)
    return copy


def _copy_archive(path: Path, copy: IO[bytes]) -> bool:
    with zipfile.ZipFile(path) as archive:
        main = next(name for name in archive.namelist() if name.endswith("/data.pkl"))
        with archive.open(main) as stream:
            if stream.read(2) not in _LATER_PROTOCOLS:
                return False
        with zipfile.ZipFile(copy, "w") as other:
            for name in archive.namelist():
                content = archive.read(name)
                other.writestr(
                    name, _respelled(io.BytesIO(content), path) if name == main else content
                )
    return True


def _respelled(stream: IO[bytes], path: Path) -> bytes:
    """The next pickle in a stream."""
    # Text is held back and never memoised, since two texts may turn out to name a global.
    items: list[str | bytes] = []
    memo: dict[int, str | None] = {}
    for code, value, position in pickletools.genops(stream):
        if code.name == "FRAME":
            continue
        if code.name == "PROTO":
            items.append(pickle.PROTO + b"\x02")
        elif code.name.endswith("UNICODE"):
            items.append(str(value))
        elif code.name == "MEMOIZE" and isinstance(items[-1], str):
            memo[len(memo)] = items[-1]
        elif code.name == "MEMOIZE":
            items.append(pickle.LONG_BINPUT + struct.pack("<I", len(memo)))
            memo[len(memo)] = None
        elif code.name.endswith("GET") and isinstance(value, int) and memo.get(value) is not None:
            items.append(str(memo[value]))
        elif code.name == "STACK_GLOBAL":
            items[-2:] = [pickle.GLOBAL + "".join(f"{it!s}\n" for it in items[-2:]).encode()]
        elif isinstance(value, bytes | bytearray):
            encode = pickle.GLOBAL + b"_codecs\nencode\n"
            items += [encode, value.decode("latin1"), "latin1", pickle.TUPLE2 + pickle.REDUCE]
        elif code.proto > 2:
            raise NetworkError(
                f"{path} uses {code.name} of pickle protocol {code.proto}, which cannot be loaded "
                "safely. Save only the state dict, or leave out `pickle_protocol`."
            )
        else:
            assert position is not None
            end = stream.tell()
            stream.seek(position)
            items.append(stream.read(end - position))
    return b"".join(_text(item) if isinstance(item, str) else item for item in items)


def _text(text: str) -> bytes:
    content = text.encode(errors="surrogatepass")
    return pickle.BINUNICODE + struct.pack("<I", len(content)) + content
