"""The commands, on the files that the demo leaves."""

import json
import os
import select
import shutil
import signal
import subprocess
import sys
import zipfile
from contextlib import redirect_stdout
from io import BytesIO, StringIO, TextIOWrapper
from pathlib import Path
from unittest.mock import Mock

import pytest

import wfa2formal as w2f
from wfa2formal.cli import application

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="module")
def demo_run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo")
    with redirect_stdout(StringIO()) as printed:
        application()(["demo", "-o", str(folder)], standalone_mode=False)
    return folder, printed.getvalue()


@pytest.fixture
def files(demo_run, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(demo_run[0], tmp_path / "demo"))
    return Path.cwd()


def test_the_demo_shows_a_proof_and_a_real_counterexample(demo_run):
    folder, printed = demo_run
    rows = [line.split() for line in printed.split("$ wfa2formal verify")[1].splitlines() if line]
    verdicts = {row[0]: (row[1], row[-1]) for row in rows}
    assert verdicts["padding"] == ("holds", "proved")
    assert verdicts["evasion"] == ("violated", "proved")
    assert "counterexample: you are an idiot " in printed
    assert (folder / "report.html").is_file() and (folder / "prism/manifest.json").is_file()


def test_the_demo_leaves_a_folder_with_files_alone(cli, files):
    outcome = cli("demo", "-o", files)
    assert (outcome.status, outcome.out) == (2, "") and "not empty" in outcome.err


def test_info_predict_and_score_agree(cli, files):
    info = json.loads(cli("info", "filter.wfa", "--json").out)
    assert info["kind"] == "wfa" and info["states"] <= 16
    Path("two.txt").write_text("thanks today\nyou idiot\n")
    assert cli("predict", "filter.wfa", "two.txt").out == "clean\ntoxic\n"
    assert cli("predict", "filter.wfa", "two.txt", "--steps").out == "clean\tclean\nclean\ttoxic\n"
    score = json.loads(cli("score", "filter.wfa", "network.toml", "two.txt", "--json").out)
    assert score["consistency_rate"] == 1 and score["ndcg"] == pytest.approx(1)


def test_info_lists_a_moore_machines_edges(cli, files):
    cli("extract", "network.toml", "comments.txt", "--kind", "moore", "--states", 6, "-o", "m.wfa")
    assert "idiot" in next(
        line for line in cli("info", "m.wfa").out.split("\n") if ":toxic--" in line
    )


def test_a_python_tokenizer_needs_the_card_again(cli, files):
    Path("words.py").write_text("def split(text):\n    return text.lower().split()\n")
    Path("loud.toml").write_text(
        'tokenizer = "words.py:split"\n' + Path("network.toml").read_text()
    )
    Path("loud.txt").write_text("YOU IDIOT\n")
    assert cli("extract", "loud.toml", "comments.txt", "--states", 4, "-o", "loud.wfa").status == 0
    assert "--card" in cli("predict", "loud.wfa", "loud.txt").err
    assert cli("predict", "loud.wfa", "loud.txt", "--card", "loud.toml").out == "toxic\n"
    Path("vocab.txt").write_text(Path("vocab.txt").read_text().replace("idiot", "fool"))
    assert "different inputs" in cli("predict", "loud.wfa", "loud.txt", "--card", "loud.toml").err


@pytest.mark.parametrize(
    ("command", "edit", "cause"),
    [
        ("info absent.wfa", None, "absent.wfa"),
        ("info comments.txt", None, "not a .wfa file"),
        ("check filter.wfa queries.wq", ("queries.wq", "y toxic", "y toxik"), "'toxic'"),
        ("predict filter.wfa comments.txt", ("comments.txt", "idiot", "idiut"), "'idiut'"),
        ("extract network.toml comments.txt -o nowhere/a.wfa", None, "no folder"),
        ("extract network.toml comments.txt -o comments.txt", None, "one of the inputs"),
        ("extract network.toml comments.txt -o weights.safetensors", None, "one of the inputs"),
        ("verify network.toml comments.txt queries.wq --save model.py", None, "one of the inputs"),
        (f"check filter.wfa queries.wq --report {'long' * 99}.md", None, "too long"),
        ("extract network.toml absent.txt -o filter.wfa", None, "absent.txt"),
        (
            "extract network.toml comments.txt -o filter.wfa",
            ("network.toml", "labels =", "lables ="),
            "lables",
        ),
        (
            "extract network.toml comments.txt -o filter.wfa",
            ("network.toml", "hidden = 16", "hidden = 9"),
            "weights",
        ),
    ],
)
def test_bad_input_exits_2_with_its_cause_and_changes_nothing(cli, files, command, edit, cause):
    if edit:
        name, old, new = edit
        Path(name).write_text(Path(name).read_text().replace(old, new))
    before = {path: path.read_bytes() for path in files.iterdir() if path.is_file()}
    outcome = cli(*command.split())
    assert (outcome.status, outcome.out) == (2, "")
    assert cause in outcome.err and "Traceback" not in outcome.err
    assert {path: path.read_bytes() for path in files.iterdir() if path.is_file()} == before


@pytest.mark.parametrize(
    ("failure", "status", "message"),
    [
        (MemoryError(), 2, "Out of memory"),
        (KeyError("slip"), 2, "KeyError: 'slip'"),
        (EOFError(), 2, "bug"),
        (OSError(28, "No space left on device"), 2, "No space left"),
        (KeyboardInterrupt(), 130, ""),
    ],
)
def test_no_failure_looks_like_a_violation(cli, monkeypatch, failure, status, message):
    monkeypatch.setattr("wfa2formal.cli.automaton_file.load", Mock(side_effect=failure))
    outcome = cli("info", "any.wfa")
    assert outcome.status == status and message in outcome.err and "Traceback" not in outcome.err


def test_a_closed_pipe_ends_a_command_quietly(files):
    reader, writer = os.pipe()
    os.close(reader)
    command = [sys.executable, "-m", "wfa2formal", "predict", "filter.wfa", "comments.txt"]
    outcome = subprocess.run(command, stdout=writer, stderr=subprocess.PIPE, check=False)
    os.close(writer)
    assert (outcome.returncode, outcome.stderr) == (141, b"")


@pytest.mark.parametrize(
    ("command", "absent"),
    [
        ("--help", "numpy"),
        ("check filter.wfa queries.wq --report r.html", "torch"),
        ("export filter.wfa queries.wq --format umb -o umb", "torch"),
        ("predict filter.wfa comments.txt", "torch"),
    ],
)
def test_commands_load_no_more_than_they_need(files, command, absent):
    arguments = [sys.executable, "-X", "importtime", "-m", "wfa2formal", *command.split()]
    log = subprocess.run(arguments, capture_output=True, text=True, check=False).stderr
    imported = {line.rpartition("|")[2].strip() for line in log.splitlines()}
    assert "typer" in imported and absent not in imported and "error:" not in log


def test_the_wheel_carries_every_file_and_runs_outside_the_checkout(files, tmp_path):
    source, caches = tmp_path / "source", shutil.ignore_patterns("__pycache__")
    for name in "wfa2formal", "grammars":
        shutil.copytree(ROOT / name, source / name, ignore=caches)
    wanted = {path.relative_to(source).as_posix() for path in source.rglob("*") if path.is_file()}
    for name in "pyproject.toml", "README.md":
        shutil.copy(ROOT / name, source)
    build = "import setuptools.build_meta as backend; backend.build_wheel('.')"
    subprocess.run([sys.executable, "-c", build], cwd=source, check=True, capture_output=True)
    with zipfile.ZipFile(next(source.glob("*.whl"))) as wheel:
        wheel.extractall(files)
        carried = {name.replace("wfa2formal/grammars", "grammars") for name in wheel.namelist()}
    assert wanted <= carried
    # The working folder comes first on the path, so this runs the wheel's copy.
    code = (
        "import wfa2formal as w2f, wfa2formal.grammars as grammars; print(grammars.__file__); "
        "print(w2f.check(w2f.load('filter.wfa'), 'q: possible(toxic)')['q'].verdict)"
    )
    printed = subprocess.check_output([sys.executable, "-c", code], text=True).split("\n")
    assert Path(printed[0]).is_relative_to(files) and printed[1] == "holds"


def test_a_label_with_a_line_break_keeps_to_its_line(cli, files):
    labels = ["two\nlines", "a\ttab", "sci tech"]
    w2f.from_arrays([[0, 1, 2]] * 3, labels, tokens="abc", labels=labels).save("odd.wfa")
    Path("three.txt").write_text("a\nb\nb c\n")
    assert cli("predict", "odd.wfa", "three.txt").out == "two\\nlines\na\\ttab\nsci tech\n"
    assert cli("predict", "odd.wfa", "three.txt", "--steps").out.endswith("\na\\ttab\tsci tech\n")


def test_sigterm_leaves_no_temporary_file(cli, files, monkeypatch):
    def write_table(*_):
        os.kill(os.getpid(), signal.SIGTERM)
        yield "never written"

    monkeypatch.setattr("wfa2formal.exports.exporter.names_table", write_table)
    before = set(files.rglob("*"))
    assert cli("export", "filter.wfa", "-o", "out").status == 143
    assert set(files.rglob("*")) == before


def test_predict_answers_each_line_of_a_pipe_as_it_arrives(files):
    command = [sys.executable, "-m", "wfa2formal", "predict", "filter.wfa", "-"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, text=True, bufsize=1, **pipes) as process:
        for line, label in ("you are an idiot", "toxic"), ("\nthanks", "clean"):
            print(line, file=process.stdin)
            assert select.select([process.stdout], [], [], 60)[0]
            assert process.stdout.readline() == f"{label}\n"
        assert "line 4" in process.communicate("idiut")[1]


@pytest.mark.parametrize(
    "content",
    [
        b"id,text\n1,you idiot\n2,thanks\n",
        b'["you", "idiot"]\n{"text": "thanks"}',
        "you idiot\r\nthanks".encode("utf-16"),
    ],
)
def test_predict_takes_other_formats_from_a_pipe(cli, files, monkeypatch, content):
    monkeypatch.setattr(sys, "stdin", TextIOWrapper(BytesIO(content)))
    assert cli("predict", "filter.wfa", "-").out.split() == ["toxic", "clean"]


@pytest.mark.parametrize(
    ("good", "bad", "cause"),
    [
        (b"you idiot\n", b"idiut\n", "line 61"),
        (b'"you idiot"\n', b"{oops\n", "line 61"),
        (b"you idiot\n", b"caf\xe9\n", "not UTF-8"),
    ],
)
def test_predict_answers_the_lines_before_a_bad_one(cli, files, monkeypatch, good, bad, cause):
    monkeypatch.setattr(sys, "stdin", TextIOWrapper(BytesIO(60 * good + bad + good)))
    outcome = cli("predict", "filter.wfa", "-")
    assert (outcome.status, outcome.out) == (2, 60 * "toxic\n") and cause in outcome.err


QUANTISING = """
import torch, model, safetensors.torch
def quantised(**sizes):
    module = model.CommentFilter(**sizes)
    module.load_state_dict(safetensors.torch.load_file("weights.safetensors"))
    return torch.ao.quantization.quantize_dynamic(module.eval())
"""


@pytest.mark.filterwarnings("ignore")
def test_compare_takes_a_quantised_copy_and_writes_counterexamples(cli, files):
    Path("small.py").write_text(QUANTISING)
    card = Path("network.toml").read_text().replace("model.py:CommentFilter", "small.py:quantised")
    Path("small.toml").write_text(card.replace('weights = "weights.safetensors"', ""))
    Path("keyed.toml").write_text("quantise = true\n" + Path("network.toml").read_text())
    assert len({w2f.Network.from_card(card).digest for card in ("small.toml", "keyed.toml")}) == 1
    Path("small.py").write_text(QUANTISING.replace("module.load_state_dict", "len"))
    assert (
        "`weights` is missing" in cli("compare", "network.toml", "small.toml", "comments.txt").err
    )
    Path("small.toml").write_text(Path("keyed.toml").read_text())
    assert cli("compare", "network.toml", "./network.toml", "comments.txt").status == 0
    found = cli(
        "compare",
        "network.toml",
        "small.toml",
        "comments.txt",
        "--json",
        "--calls",
        20_000,
        "--counterexamples",
        "found.csv",
    )
    record = json.loads(found.out)
    network, small = map(w2f.Network.from_card, ("network.toml", "small.toml"))
    witness = network.alphabet.encode([record["witness"]]).tokens
    assert found.status == 1 and network.replay(witness).top[-1] != small.replay(witness).top[-1]
    assert record["witness"] in list(map(list, w2f.read_sequences("found.csv")))


def test_verify_asks_each_row_of_two_networks(cli, files):
    Path("q.wq").write_text(
        'q: certain(finally (agree and unchanged)) over row "idiot" for row in sample'
    )
    command = "verify", "network.toml", "comments.txt", "q.wq", "--against", "network.toml"
    assert cli(*command, "--counterexamples", "comments.txt").status == 2
    assert cli(*command, "--counterexamples", "found.jsonl").status == 1
    first = json.loads(Path("found.jsonl").read_text().splitlines()[0])
    assert (first["row_label"], first["label"], first["other_label"]) == ("clean", "toxic", "toxic")
