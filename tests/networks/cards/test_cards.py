import json
import runpy
import tomllib
from argparse import Namespace

import numpy as np
import pytest
import safetensors.torch
import torch

from wfa2formal.errors import Wfa2FormalError
from wfa2formal.networks import Capability, Network
from wfa2formal.samples import read_sequences

MODEL = """
from torch import nn
from parts import CELLS

print("a stray line")


class Head(nn.Linear):
    pass


class Model(nn.Module):
    def __init__(self, tokens, hidden, cell, dropout, layers=1, width=3, temperature=1.0):
        super().__init__()
        self.embed = nn.Embedding(tokens, width)
        self.rnn = CELLS[cell](width, hidden, layers, batch_first=True, dropout=dropout)
        self.out = Head(hidden, 2)

    def forward(self, ids):
        return self.out(self.rnn(self.embed(ids))[0][:, -1])


def split(text):
    return text.split("-")


def rule():
    return lambda tokens: [0.0, 1.0] if "a" in tokens else [1.0, 0.0]
"""
CARD = """task = "classifier"
module = "model.py:Model"
weights = "weights.pt"
vocabulary = "vocab.txt"
labels = "labels.txt"
unknown = "<unk>"
[arguments]
tokens = 4
hidden = 12
cell = "gru"
dropout = 0.0
layers = 2
"""
TOKENS = ["<unk>", "a", "é", " "]


@pytest.fixture
def module(tmp_path, monkeypatch):
    """A model whose card and files are in the working directory."""
    monkeypatch.chdir(tmp_path)
    files = {
        "model.py": MODEL,
        "parts.py": "from torch import nn\nCELLS = {'lstm': nn.LSTM, 'gru': nn.GRU}",
        "vocab.txt": "\n".join(TOKENS) + "\n",
        "labels.txt": "no\nyes\n",
    }
    for name, text in files.items():
        (tmp_path / name).write_text(text, encoding="utf-8")
    source = MODEL.replace("from parts import CELLS", "CELLS = {'gru': nn.GRU}")
    (tmp_path / "own.py").write_text(source)
    module = runpy.run_path("own.py")["Model"](4, 12, "gru", 0.0, 2)
    torch.save(module.state_dict(), "weights.pt")
    return module


@pytest.fixture
def load(tmp_path):
    def load(old="", new=""):
        (tmp_path / "network.toml").write_text(CARD.replace(old, new, 1), encoding="utf-8")
        return Network.from_card(tmp_path / "network.toml")

    return load


def digest(module):
    return Network.from_module(module, vocabulary=TOKENS, labels=["no", "yes"]).digest


def prefixed(weights, prefix):
    return {prefix + name: tensor for name, tensor in weights.items()}


@pytest.mark.parametrize(
    "save",
    [
        safetensors.torch.save_file,
        lambda weights, path: torch.save(prefixed(weights, "module."), path),
        lambda weights, path: torch.save(
            {"loss": np.float64(0.1), "args": Namespace(lr=1), "net": weights, "optimizer": {}},
            path,
        ),
        lambda weights, path: torch.save({"state_dict": prefixed(weights, "model.")}, path),
    ],
)
def test_weights_load_however_they_were_saved(module, load, save, capsys):
    save(module.state_dict(), "weights.pt")
    capsys.readouterr()
    assert load().digest == digest(module)
    assert capsys.readouterr().out == ""


class Trap:
    def __reduce__(self):
        return open, ("sprung", "w")


@pytest.mark.parametrize("content", [torch.nn.Linear(1, 1), {"weights": Trap()}])
def test_pickled_objects_are_never_loaded(module, load, content, tmp_path):
    torch.save(content, "weights.pt")
    with pytest.raises(Wfa2FormalError, match=r"whole pickled module.*state_dict\(\)"):
        load()
    assert not (tmp_path / "sprung").exists()


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("v.txt", "\ufeff<unk> \r\na\r\né\r\n \r\n\r\n"),
        ("v.json", json.dumps(TOKENS)),
        ("v.json", json.dumps({"a": 1, " ": 3, "é": 2, "<unk>": 0})),
        ("v.json", json.dumps(dict(enumerate(TOKENS)))),
    ],
)
def test_vocabularies(module, load, tmp_path, name, content):
    (tmp_path / name).write_bytes(content.encode())
    assert list(load("vocab.txt", name).alphabet.tokens) == TOKENS


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("weights =", "wieghts =", "'wieghts' is unknown. Did you mean 'weights'"),
        ('weights = "weights.pt"', "", "`weights` is missing"),
        ('labels = "labels.txt"', "", "`labels` is missing"),
        ('"<unk>"', "0", "`unknown` is 0; it must be text"),
        ('"<unk>"', "<unk>", "not valid TOML.*line 6"),
        ("<unk>", "<UNK>", "not in the vocabulary"),
        (":Model", ":Modle", "Did you mean 'Model'"),
        (":Model", "", "must have the form"),
        ("model.py", "none.py", "Cannot read the Python file"),
        ("model.py", "no_such.package", "ModuleNotFoundError"),
        ("weights.pt", "none.pt", "Cannot read the weights file"),
        ("weights.pt", "labels.txt", "neither a safetensors file"),
        ("hidden = 12", "hidden = 10", "do not fit Model.*size mismatch"),
        ("layers = 2", 'padding = "a"', "unexpected keyword argument 'padding'.*above"),
        ("vocab.txt", "model.py", "line 1 is empty"),
        ("[arg", 'tokenizer = "letters"\n[arg', "`tokenizer` is 'letters'"),
    ],
)
def test_a_faulty_card_is_refused_with_its_cause(module, load, old, new, message):
    with pytest.raises(Wfa2FormalError, match=message):
        load(old, new)


def test_each_card_imports_its_own_neighbours(module, load, tmp_path):
    load()
    (tmp_path / "parts.py").write_text("CELLS = {}")
    with pytest.raises(Wfa2FormalError, match="KeyError"):
        load()


def test_a_card_may_name_a_function(module, load):
    card = 'module = "model:rule"\nvocabulary = ["a", "b"]\nlabels = ["no", "yes"]'
    assert load(CARD, card).replay([1, 0]).top.tolist() == [0, 0, 1]


@pytest.mark.parametrize(
    ("tokenizer", "text", "tokens"),
    [("characters", "a é", ["a", " ", "é"]), ("model.py:split", "a-é", ["a", "é"])],
)
def test_tokenizers(module, load, tokenizer, text, tokens):
    assert load("[arg", f'tokenizer = "{tokenizer}"\n[arg').alphabet.split(text) == tokens


def test_a_card_settles_spelling(module, load):
    _, sequences = load("[arg", "normalise = true\n[arg").bind(["A É,"])
    assert sequences.tokens.tolist() == [1, 2]


def test_a_hugging_face_tokenizer_travels_with_the_automaton(module, load, cli, tmp_path):
    pytest.importorskip("tokenizers")
    ids = {token: number for number, token in enumerate(TOKENS)}
    settings = {
        "version": "1.0",
        "truncation": {
            "direction": "Right",
            "max_length": 2,
            "strategy": "LongestFirst",
            "stride": 0,
        },
        "added_tokens": [],
        "model": {"type": "BPE", "vocab": ids, "merges": [], "unk_token": "<unk>"},
    }
    (tmp_path / "tokenizer.json").write_text(json.dumps(settings))
    network = load('"vocab.txt"', '"tokenizer.json"\ntokenizer = "tokenizer.json"')
    assert network.alphabet.split("aé?a") == ["a", "é", "<unk>", "a"]

    (tmp_path / "s.txt").write_text("aaéa\néé\n" * 10, encoding="utf-8")
    assert cli("extract", "network.toml", "s.txt", "-o", "a.wfa", "--states", 3).status == 0
    (tmp_path / "tokenizer.json").unlink()
    assert cli("predict", "a.wfa", "s.txt", "--steps").out.split("\n")[0].count("\t") == 3


def test_init_finds_the_class_and_its_arguments(module, cli, tmp_path):
    (tmp_path / "cards").mkdir()
    outcome = cli("init", "model.py", "weights.pt", "-o", "cards/n.toml")
    text = (tmp_path / "cards/n.toml").read_text()
    card, expected = tomllib.loads(text), tomllib.loads(CARD)

    assert outcome.status == 0 and "stepped, with a state of size 24" in outcome.out
    assert card["arguments"] == expected["arguments"] | {"width": 3}
    assert (card["task"], card["unknown"]) == ("classifier", "<unk>")
    assert "# temperature = 1.0" in text
    assert outcome.out.endswith("wfa2formal verify cards/n.toml SAMPLE QUERIES\n")
    assert Network.from_card("cards/n.toml").digest == digest(module)
    again = cli("init", "model.py", "weights.pt", "-o", "cards/n.toml")
    assert again.status == 2 and "exists already" in again.err


def test_init_takes_vectors_joined_to_a_state(module, cli, tmp_path):
    (tmp_path / "joined.py").write_text("""
import torch
class Joined(torch.nn.Module):
    def __init__(self, width, size):
        super().__init__()
        self.size, self.step = size, torch.nn.Linear(width + size, size)
        self.out = torch.nn.Linear(size, 2)
    def forward(self, vector, hidden):
        hidden = self.step(torch.cat([vector, hidden], 1)).tanh()
        return self.out(hidden), hidden
    def initHidden(self):
        return torch.zeros(1, self.size)
""")
    torch.save(runpy.run_path("joined.py")["Joined"](5, 8).state_dict(), "joined.pt")
    outcome = cli("init", "joined.py", "joined.pt", "--features", 5)
    card = tomllib.loads((tmp_path / "network.toml").read_text())
    assert outcome.status == 0 and "with 5 features" in outcome.out
    assert card["arguments"] == {"width": 5, "size": 8} and "vocabulary" not in card


def test_init_gives_a_padding_argument_the_tokens_id(module, cli, tmp_path):
    (tmp_path / "model.py").write_text(MODEL.replace("dropout, layers", "dropout, pad_idx, layers"))
    (tmp_path / "vocab.txt").write_text("<unk>\n<pad>\na\nb\n")
    outcome = cli("init", "model.py", "weights.pt")
    assert outcome.status == 0 and "pad_idx = 1 " in outcome.out


def test_init_keeps_a_card_that_needs_more(module, cli, tmp_path):
    (tmp_path / "labels.txt").unlink()
    outcome = cli("init", "model.py:Model", "weights.pt")
    assert outcome.status == 2 and "labels.txt" in outcome.err
    assert 'module = "model.py:Model"' in (tmp_path / "network.toml").read_text()


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("axes", [{0: "batch", 1: "time"}, {1: "time"}, {0: "batch"}])
def test_an_exported_onnx_model_answers_as_the_module_does(module, load, axes):
    pytest.importorskip("onnxruntime")
    pytest.importorskip("onnx")
    example = torch.zeros(1, 3, dtype=torch.long)
    torch.onnx.export(
        module, example, "m.onnx", input_names=["ids"], dynamic_axes={"ids": axes}, dynamo=False
    )
    card = 'module = "m.onnx"\nvocabulary = "vocab.txt"\nlabels = "labels.txt"'
    if 1 not in axes:
        with pytest.raises(Wfa2FormalError, match="dynamic time axis"):
            load(CARD, card)
        return
    network, sequences = load(CARD, card).bind(["a é a", "é", "é é a"])
    expected = load().answers(sequences, every_prefix=True).scores
    assert not network.offers(Capability.RESUME)
    np.testing.assert_allclose(network.read(network.trace(sequences)).scores, expected, atol=1e-5)


def test_the_zoo_is_stepped_unless_bidirectional(zoo):
    for card in zoo.glob("*/network.toml"):
        network = Network.from_card(card)
        for sample in card.parent.glob("test.*"):
            network, _ = network.bind(read_sequences(sample))
        arguments = tomllib.loads(card.read_text())["arguments"]
        assert network.offers(Capability.RESUME) != arguments.get("bidirectional", False), card


def test_a_card_in_a_linked_folder_finds_the_files_beside_the_real_one(tmp_path):
    real = tmp_path / "models" / "one"
    real.mkdir(parents=True)
    (real.parent / "rule.py").write_text("def rule():\n    return lambda tokens: [0.2, 0.8]\n")
    (real / "names.txt").write_text("a\nb\n")
    (real / "card.toml").write_text(
        'task = "classifier"\nmodule = "../rule.py:rule"\n'
        'vocabulary = "names.txt"\nlabels = "names.txt"\n'
    )
    (tmp_path / "link").symlink_to(real)
    assert Network.from_card(tmp_path / "link" / "card.toml").replay([0]).top[-1] == 1


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
def test_a_card_and_its_lists_may_be_utf16(module, load, tmp_path, encoding):
    expected = load().digest
    for path in (tmp_path / name for name in ("network.toml", "vocab.txt", "labels.txt")):
        path.write_text("\ufeff" + path.read_text("utf-8"), encoding, newline="\r\n")
    assert Network.from_card("network.toml").digest == expected
