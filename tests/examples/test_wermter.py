import runpy
import sys
from pathlib import Path

import wfa2formal as w2f

SCRIPT = Path(__file__).parents[2] / "examples" / "wermter" / "transducer.py"


def test_the_example_learns_tags_and_checks(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", [SCRIPT.name, str(tmp_path), "--words", "20000"])
    runpy.run_path(str(SCRIPT), run_name="__main__")
    lines = capsys.readouterr().out.splitlines()
    assert [line[:2] for line in lines if "learned at" in line] == ["ng", "vg", "pg"]
    assert "pronoun:ng verb:vg preposition:pg determiner:pg adjective:pg noun:pg" in lines
    [row] = [line.split() for line in lines if line.startswith("group_lasts")]
    assert (row[1], row[-1]) == ("holds", "proved")
    assert "preposition:pg" in (tmp_path / "report.html").read_text(encoding="utf-8")
    assert w2f.load(tmp_path / "transducer.wfa").state_names[0] == "centre"
    assert (tmp_path / "learning.png").read_bytes().startswith(b"\x89PNG")
