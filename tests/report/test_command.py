import hashlib
import json
import shlex
import subprocess
import sys

import pytest

from tests.report.cases import QUERIES, two_as


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    two_as().save("my machine.wfa")
    (tmp_path / "q.wq").write_text(QUERIES)
    return tmp_path


def test_all_reports_from_one_run_and_a_command_that_repeats_it(cli, folder):
    names = ["r.html", "r.md", "r.json", "r.XML"]
    options = [word for name in names for word in ("--report", name)]
    run = cli("check", "my machine.wfa", "q.wq", "--json", "--timeout", "60", *options)
    assert (run.status, run.err) == (1, "")
    assert run.out == (folder / "r.json").read_text()
    repeat = json.loads(run.out)["repeat"]
    digest = hashlib.sha256((folder / "my machine.wfa").read_bytes()).hexdigest()
    assert repeat["files"]["my machine.wfa"] == digest and repeat["seed"] == 7
    assert all(digest in (folder / name).read_text(encoding="utf-8") for name in names)
    assert repeat["command"] == "wfa2formal check 'my machine.wfa' q.wq --timeout 60.0"
    assert cli(*shlex.split(repeat["command"])[1:], "--json").out == run.out


@pytest.mark.parametrize(
    ("report", "message"),
    [("r.pdf", "End its name in"), ("no/r.md", "no folder"), ("q.md", "one of the inputs")],
)
def test_a_bad_report_path_is_refused_before_the_work(cli, folder, report, message):
    (folder / "q.md").write_text(QUERIES)
    run = cli("check", "missing.wfa", "q.md", "--report", report)
    assert (run.status, run.out) == (2, "") and message in run.err
    assert (folder / "q.md").read_text() == QUERIES


@pytest.mark.parametrize(
    ("option", "barred"),
    [("--json", "torch jinja2 pygraphviz matplotlib"), ("--report=r.html", "torch matplotlib")],
)
def test_output_loads_only_what_it_needs(option, barred):
    script = (
        "import sys, wfa2formal.cli\n"
        f"sys.modules.update(dict.fromkeys({barred.split()}))\n"
        f"wfa2formal.cli.main(['check', 'my machine.wfa', 'q.wq', {option!r}])\n"
    )
    run = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (run.returncode, run.stderr) == (1, "")
    assert "1 of 4 claims is violated on the automaton" in run.stdout
