import re
import runpy
from pathlib import Path

import numpy as np

SCRIPT = Path(__file__).parents[2] / "examples" / "digits.py"


def test_the_automaton_follows_the_network_row_by_row(capsys):
    runpy.run_path(str(SCRIPT), run_name="__main__")
    out = capsys.readouterr().out
    automaton, network = np.array(re.findall(r"(\S+) \((\d\S+)\)", out), float).T
    assert float(re.search(r"unseen images: (\S+)", out)[1]) > 0.7
    assert len(network) == 40 and network.max() > 0.2
    assert np.abs(automaton - network).mean() < 0.02
