"""Network cards."""

import runpy
import tomllib
from pathlib import Path
from typing import Any

from wfa2formal.files import FilePath, read_text


def read_card(path: FilePath) -> dict[str, Any]:
    from safetensors.torch import load_file

    card, folder = tomllib.loads(read_text(path, "card")), Path(path).parent
    file, name = card["module"].rsplit(":", 1)
    card["module"] = runpy.run_path(str(folder / file))[name](**card.pop("arguments", {}))
    card["module"].load_state_dict(load_file(folder / card.pop("weights")))
    for key in ("vocabulary", "labels"):
        card[key] = read_text(folder / card[key], key).splitlines()
    return card
