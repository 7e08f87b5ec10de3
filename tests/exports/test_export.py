import json
import subprocess
import sys
from dataclasses import replace
from importlib.metadata import EntryPoint, EntryPoints

import numpy as np
import pytest

from tests.oracles import build_automaton
from wfa2formal.automata import HELD_OUT, Fidelity, Provenance, load
from wfa2formal.automata.building import from_arrays
from wfa2formal.errors import AutomatonError, FileError, LimitError, QueryError, UsageError
from wfa2formal.exports import ModelFormat, export, formats, prism
from wfa2formal.exports.documents import open_documents
from wfa2formal.markov.layout import ModelLayout

FORMATS = ["prism", "umb", "drn", "jani", "dot"]
QUERIES = "reach: probability(eventually yes)\nbest: max_probability(finally no) over any{2}"
PARITY = build_automaton([[0, 1], [1, 0]], [0, 1], sample=[[(0, 0), (1, 1)], [(1, 1), (1, 0)]])
OTHER = replace(PARITY, top=np.array([1, 0]))


def contents(folder):
    return {str(path): path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def write_size(document, stream):
    stream.write(str(document.model.states).encode())


def run_out_of_room(document, stream):
    if document.name == "best":
        raise OSError(28, "No space left on device")


SIZE, FULL = (
    ModelFormat(".size", write_size, ("cat {model}",)),
    ModelFormat(".prism", run_out_of_room),
)


@pytest.fixture
def plug_ins(monkeypatch):
    monkeypatch.setitem(sys.modules, "plug_in", sys.modules[__name__])
    names = "SIZE", "FULL", "QUERIES", "MISSING"
    added = [EntryPoint(name.lower(), f"plug_in:{name}", formats.GROUP) for name in names]
    every = EntryPoints([*formats.entry_points(group=formats.GROUP), *added])
    monkeypatch.setattr(formats, "entry_points", lambda group: every)


def test_a_small_model_reads_as_if_written_by_hand(tmp_path):
    export(PARITY, tmp_path, "wait: expected_steps(yes)")
    assert (tmp_path / "wait.prism").read_text().partition("Check it with:\n")[2] == EXPECTED


EXPECTED = """\
//   prism wait.prism wait.props -explicit -intervaliter -maxiters 100000000
//   storm --prism wait.prism --prop wait.props --sound

dtmc

module automaton
  s : [0..5] init 0; // wait.states.json maps s to the automaton

  // q0, before any token
  [] s=0 -> 1/4:(s'=1)                       // "a"
          + 1/2:(s'=2)                       // "b"
          + 1/4:(s'=3);                      // the end

  // q0, top "no"
  [] s=1 -> 1/4:(s'=1)                       // "a"
          + 1/2:(s'=2)                       // "b"
          + 1/4:(s'=4);                      // the end

  // q1, top "yes"
  [] s=2 -> 1/2:(s'=1)                       // "b"
          + 1/2:(s'=5);                      // the end

  // the input has ended with no token
  [] s=3 -> (s'=3);

  // the input has ended in q0, top "no"
  [] s=4 -> (s'=4);

  // the input has ended in q1, top "yes"
  [] s=5 -> (s'=5);
endmodule

// the input has ended
label "end" = (s>=3 & s<=5);

// the condition of wait holds, or the input has ended
label "goal_wait" = (s>=2 & s<=5);

// The mean number of tokens read: each state earns its chance of reading one.
rewards "steps"
  s=0 : 3/4;
  s=1 : 3/4;
  s=2 : 1/2;
endrewards
"""


def test_comments_give_the_tokens_of_each_choice(tmp_path):
    export(from_arrays([[0, 1, 1]] * 2, [0, 1], tokens=["a", "<b>", "c\n"], labels="xy"), tmp_path)
    lines = [" ".join(line.split()) for line in (tmp_path / "any.prism").read_text().splitlines()]
    assert """[t_b] s=0 -> (s'=2); // "<b>\"""" in lines
    assert """[t_c] s=0 -> (s'=2); // "c\\n\"""" in lines


def test_the_manifest_keeps_the_order_of_the_queries(tmp_path):
    manifest = export(PARITY, tmp_path, QUERIES + "\nlast: probability(finally no)")
    assert manifest == json.loads((tmp_path / "manifest.json").read_text())
    assert [(one["name"], one["model"]) for one in manifest["queries"]] == [
        ("reach", "reach.prism"),
        ("best", "best.prism"),
        ("last", "reach.prism"),
    ]
    assert {path.name for path in tmp_path.iterdir()} == {*manifest["files"], "manifest.json"}


def test_twenty_queries_need_one_build(tmp_path, monkeypatch):
    built, build = [], ModelLayout.model
    monkeypatch.setattr(ModelLayout, "model", lambda *given: built.append(1) or build(*given))
    text = "\n".join(f"q{k}: probability(eventually yes within {k})" for k in range(1, 21))
    manifest = export(PARITY, tmp_path, text)
    assert (len(manifest["queries"]), len(manifest["models"]), len(built)) == (20, 1, 1)


def test_a_large_vocabulary_is_grouped(tmp_path):
    rng = np.random.default_rng(0)
    table = [[dict(enumerate(row)) for row in rng.dirichlet([1] * 40, 3)] for _ in range(40)]
    names = {"tokens": list(map(str, range(20_000))), "token_class": np.arange(20_000) % 3}
    manifest = export(build_automaton(table, [0, 1] * 20, **names), tmp_path)
    assert manifest["models"][0]["transitions"] < 5_100
    tokens = json.loads((tmp_path / "names.json").read_text())["tokens"]
    assert tokens[-1] == {"token": "19999", "name": "read", "class": 1}


def test_large_text_points_to_umb(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(prism, "SLOW_TRANSITIONS", 5)
    export(PARITY, tmp_path)
    assert "slow to load. Use `--format umb`" in caplog.text
    monkeypatch.setattr(prism, "MAX_TRANSITIONS", 9)
    with pytest.raises(LimitError, match=r"11 transitions.*--format umb"):
        export(PARITY, tmp_path / "new" / "deep")
    assert not (tmp_path / "new").exists()


def test_commands_ask_for_sound_numerics_and_no_reward_is_negative(tmp_path):
    for format in FORMATS[:-1]:
        for model in export(PARITY, tmp_path / format, format=format)["models"]:
            assert all("--sound" in one or "-intervaliter" in one for one in model["commands"])
    model = next(open_documents(PARITY, [])).model
    with pytest.raises(AutomatonError, match="number >= 0"):
        replace(model, rewards={"steps": -model.rewards["steps"]})


def test_a_value_that_means_nothing_is_marked(tmp_path, caplog):
    text = "a: probability(finally yes given false)\nb: probability(true) over []"
    notes = [one["note"] for one in export(PARITY, tmp_path, text)["queries"]]
    assert all("means nothing" in note and note in caplog.text for note in notes)


@pytest.mark.parametrize("format", FORMATS)
def test_a_poor_automaton_says_so(tmp_path, caplog, format):
    fidelity = Fidelity(9, 9, 0.5, 0, 1, 1, 1, 1, "no", 0.75, 1, [], {})
    poor = replace(PARITY, provenance=Provenance("test", fidelity={HELD_OUT: fidelity}))
    manifest = export(poor, tmp_path, format=format)
    model = manifest["models"][0]
    written = (tmp_path / model["properties" if format == "umb" else "file"]).read_text()
    for text in caplog.text, manifest["warnings"][0], written:
        assert "no better than a constant" in text


def test_a_second_process_writes_the_same_bytes_and_loads_neither_torch_nor_storm(tmp_path):
    PARITY.save(tmp_path / "a.wfa")
    script = f"""if True:
        import sys, wfa2formal as w2f
        for format in {FORMATS}:
            w2f.export(w2f.load("a.wfa"), f"again/{{format}}", {QUERIES!r}, format=format)
        assert not {{"torch", "stormpy", "aalpy"}} & set(sys.modules)"""
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    for format in FORMATS:
        manifest = export(load(tmp_path / "a.wfa"), tmp_path / format, QUERIES, format=format)
        for name in *manifest["files"], "manifest.json":
            again = tmp_path / "again" / format / name
            assert (tmp_path / format / name).read_bytes() == again.read_bytes()


def test_exports_replace_only_their_own_files(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    export(PARITY, tmp_path)
    first = (tmp_path / "any.prism").read_bytes()
    assert "any.prism" in export(PARITY, tmp_path, format="dot")["earlier_files"]
    assert (tmp_path / "any.prism").read_bytes() == first
    assert list(export(OTHER, tmp_path)["earlier_files"]) == ["automaton.dot"]
    assert (tmp_path / "any.prism").read_bytes() != first
    assert (tmp_path / "notes.txt").read_text() == "mine"


@pytest.mark.parametrize(
    ("name", "again", "cause"),
    [
        ("any.props", True, "was changed after"),
        ("names.json", False, "does not come from"),
        ("manifest.json", False, "does not come from"),
    ],
)
def test_a_file_of_the_user_stops_the_export(tmp_path, name, again, cause):
    if again:
        export(PARITY, tmp_path)
    (tmp_path / name).write_text('["mine"]')
    before = contents(tmp_path)
    with pytest.raises(FileError, match=f"{name}, which {cause}"):
        export(OTHER, tmp_path)
    assert contents(tmp_path) == before


def test_a_failure_leaves_the_earlier_export_whole(tmp_path, plug_ins):
    export(PARITY, tmp_path, QUERIES)
    before = contents(tmp_path)
    with pytest.raises(FileError, match="No space left"):
        export(OTHER, tmp_path, QUERIES, format="full")
    with pytest.raises(QueryError, match="Did you mean 'yes'"):
        export(OTHER, tmp_path, "typo: probability(finally yess)")
    with pytest.raises(QueryError, match="needs a language model"):
        export(OTHER, tmp_path, QUERIES + "\nlate: probability(true) over generated")
    assert contents(tmp_path) == before


def test_another_package_adds_a_format(tmp_path, plug_ins):
    model = export(PARITY, tmp_path, format="size")["models"][0]
    assert (tmp_path / "observed.size").read_text() == str(model["states"])
    assert model["commands"] == ["cat observed.size"]
    for broken in "queries", "missing":
        with pytest.raises(UsageError, match="cannot be loaded from plug_in"):
            export(PARITY, tmp_path, format=broken)


def test_the_command(cli, tmp_path):
    dot = 'digraph { __start0 -> s; s [shape=doublecircle]; s -> t [label="a"] }'
    (tmp_path / "learned.dot").write_text(dot)
    (tmp_path / "a.wq").write_text("ever: possible(eventually accept)")
    given = "export", tmp_path / "learned.dot", tmp_path / "a.wq"
    outcome = cli(*given, "--format", "umb", "-o", tmp_path / "out")
    assert (outcome.status, "prism -importmodel ever.umb ever.props" in outcome.out) == (0, True)
    outcome = cli(*given[:2], "-o", tmp_path / "open")
    assert (outcome.status, "no `observed` chain" in outcome.err) == (0, True)
    outcome = cli(*given, "--format", "PRISM", "-o", tmp_path / "out")
    assert (outcome.status, "Did you mean 'prism'" in outcome.err) == (2, True)
    outcome = cli(*given, "-o", tmp_path / "a.wq")
    assert (outcome.status, "Name a folder" in outcome.err) == (2, True)
