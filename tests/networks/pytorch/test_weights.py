"""Checkpoints as training scripts write them."""

import datetime
from pathlib import Path

import numpy as np
import pytest
import torch
from torch import nn

from tests.networks.forms import KEYS, Lstm, assert_scores
from wfa2formal.errors import NetworkError
from wfa2formal.networks import Network
from wfa2formal.networks.cards.constructors import infer_arguments
from wfa2formal.networks.pytorch.weights import load_weights

FILE, ONES = Path("weights.pt"), torch.ones(2)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def renamed(weights, old="", new=""):
    return {key.replace(old, new, 1): value for key, value in weights.items()}


def loaded(content, module=None, **options):
    torch.save(content, FILE, **options)
    load_weights(module := module or Lstm(), FILE)
    return module


@pytest.mark.parametrize(
    "saved",
    [
        lambda it: renamed(it, "rnn.", "rnn._orig_mod."),
        lambda it: renamed(renamed(it, "head.", "head.module.inner."), "", "module._orig_mod."),
        lambda it: {"state_dict": renamed(it, "", "any.name.") | {"criterion.weight": ONES}},
        lambda it: renamed(it, "", "net.") | {"objective.weight": ONES, "seen": torch.tensor(3)},
        lambda it: it | {"loss_fn.pos_weight": ONES, "epoch": 3},
        lambda it: {"run": {"net": it}, "scaler": {"mean": ONES}, "best": torch.tensor(0.1)},
        lambda it: {"net": it, "optimiser": {"state": {0: {"exp_avg": torch.ones(2, 2)}}}},
    ],
)
def test_keys_are_matched_by_structure(saved):
    weights = Lstm().state_dict()
    torch.testing.assert_close(loaded(saved(weights)).state_dict(), weights)


def test_the_module_may_have_wrappers_and_a_loss_that_the_file_lacks():
    weights, module = Lstm().state_dict(), Lstm()
    module.head, module.judge = nn.DataParallel(module.head), nn.CrossEntropyLoss(ONES)
    assert torch.equal(loaded(weights, module).head.module.weight, weights["head.weight"])


@pytest.mark.parametrize(
    ("saved", "message"),
    [
        (lambda it: renamed(it, "", "net.") | renamed(it, "", "ema."), "several.*'net.', 'ema.'"),
        (lambda it: it | renamed(it, "", "ema."), "several"),
        (lambda it: {"teacher": it, "student": it}, "'teacher', 'student'"),
        (lambda it: renamed(it, "head.", "fc."), "Missing.*head.weight.*Name the class"),
        (lambda it: Lstm(layers=2).state_dict(), "Unexpected.*weight_ih_l1"),
        (lambda it: it | {"norm.weight": ONES}, "Unexpected.*norm.weight"),
        (lambda it: it | {"_extra_state": {"temperature": 2}}, "Unexpected.*_extra_state"),
        (lambda it: renamed(it, "", "net.") | {"temperature": ONES}, "Unexpected.*temperature"),
        (lambda it: renamed(it, "", "net.") | {"out.weight": torch.eye(2)}, "Unexpected.*out"),
        (lambda it: it | {"_extra_state": {"scale": np.ones(2)}}, "_extra_state.scale is a NumPy"),
    ],
)
def test_a_partial_or_ambiguous_match_is_refused(saved, message):
    with pytest.raises(NetworkError, match=message):
        loaded(saved(Lstm().state_dict()))


@pytest.mark.parametrize("protocol", [2, 3, 4, 5])
@pytest.mark.parametrize("archive", [True, False])
def test_plain_data_may_stand_beside_the_weights_in_any_protocol(protocol, archive):
    weights = Lstm().state_dict()
    rest = [np.float32(1), np.int32(2), np.bool_(1), np.eye(2), Path("runs"), torch.__version__]
    content = {"model": weights, "rest": rest, "day": datetime.date(2020, 1, 2), "é": "model"}
    module = loaded(content, pickle_protocol=protocol, _use_new_zipfile_serialization=archive)
    torch.testing.assert_close(module.state_dict(), weights)


def test_a_checkpoint_from_numpy_1():
    weights = Lstm().state_dict()
    content = {"model": weights, "loss": np.float64(1), "curve": np.ones(3)}
    torch.save(content, FILE, _use_new_zipfile_serialization=False)
    FILE.write_bytes(FILE.read_bytes().replace(b"numpy._core.", b"numpy.core."))
    load_weights(module := Lstm(), FILE)
    torch.testing.assert_close(module.state_dict(), weights)


class Trap:
    def __reduce__(self):
        return open, ("sprung", "w")


@pytest.mark.parametrize(("extra", "message"), [(Trap(), "run any code"), ({1}, "protocol 4")])
def test_a_later_protocol_runs_no_code(extra, message):
    with pytest.raises(NetworkError, match=message):
        loaded({"model": Lstm().state_dict(), "extra": extra}, pickle_protocol=4)
    assert not Path("sprung").exists()


class Tempered(Lstm):
    temperature = 1.0

    def __init__(self, classes=2):
        super().__init__()
        self.head = nn.LazyLinear(classes)

    def get_extra_state(self):
        return {"temperature": self.temperature}

    def set_extra_state(self, state):
        self.temperature = state["temperature"]

    def forward(self, ids):
        return super().forward(ids) / self.temperature


def test_extra_state_and_lazy_layers_come_from_the_file():
    plain = Lstm()
    weights = plain.state_dict() | {"_extra_state": {"temperature": np.float64(0.25)}}
    module = loaded({"model": renamed(weights, "", "net.")}, Tempered())
    assert_scores(Network.from_module(module, **KEYS), lambda ids: 4 * plain(ids))
    assert infer_arguments(Tempered, weights).exact


@pytest.mark.filterwarnings("ignore")
def test_quantised_linear_layers():
    one, other = (torch.ao.quantization.quantize_dynamic(Lstm(), {nn.Linear}) for _ in "ab")
    assert_scores(Network.from_module(loaded(one.state_dict(), other), **KEYS), one)


def test_a_git_lfs_pointer_is_named():
    FILE.write_text("version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 1\n")
    with pytest.raises(NetworkError, match="git lfs pull"):
        load_weights(Lstm(), FILE)
