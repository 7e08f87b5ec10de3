"""ONNX files as exporters write them, each against the module that it came from."""

from pathlib import Path

import numpy as np
import pytest
import torch
from torch import nn

from tests.networks.forms import KEYS, Lstm, assert_scores
from wfa2formal.errors import NetworkError
from wfa2formal.networks import Capability, Network, card_files

onnx = pytest.importorskip("onnx")
onnxruntime = pytest.importorskip("onnxruntime")
pytestmark = pytest.mark.filterwarnings("ignore")  # the exporter's

BOTH = {0: "batch", 1: "time"}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def export(module, example, outputs=None, **axes):
    names = {"input_names": list(axes), "output_names": outputs}
    torch.onnx.export(module, example, "m.onnx", dynamic_axes=axes, dynamo=False, **names)


def load(**options):
    return Network.from_onnx("m.onnx", **KEYS | options)


def ids(*shape):
    return torch.zeros(shape, dtype=torch.long)


@pytest.mark.parametrize("size", [1, 2, 4, 11])
def test_a_fixed_batch_size(size):
    export(module := Lstm(), (ids(size, 5),), ids={1: "time"})
    assert_scores(load(), module)


@pytest.mark.parametrize("axes", [{}, {0: "batch"}, {0: "n"}])
def test_a_fixed_length_is_refused_for_its_time_axis(axes):
    export(Lstm(), (ids(4, 5),), ids=axes)
    with pytest.raises(NetworkError, match=r"dynamic time axis|axis is time"):
        load()


class Resumed(Lstm):
    def forward(self, ids, h, c):
        steps, (h, c) = self.rnn(self.embed(ids.view(ids.shape[0], -1)), (h, c))
        return c, self.head(steps[:, -1]), h


def export_resumed(shape, axes, names=("h0", "c0"), outputs=None):
    module, state = Resumed(layers=2), {1: "batch"} if 0 in axes else {}
    example = ids(*shape), *torch.zeros(2, 2, shape[0], 8)
    export(module, example, outputs, ids=axes, **dict.fromkeys(names, state))
    return lambda ids: Lstm.forward(module, ids)


@pytest.mark.parametrize(
    ("shape", "axes", "names", "outputs"),
    [
        ((4, 5), BOTH, ("h0", "c0"), None),
        ((4, 5), BOTH, ("input.2", "input.3"), None),
        ((4, 5), {1: "time"}, ("h0", "c0"), None),
        ((1, 5), {1: "time"}, ("h0", "c0"), None),
        ((4, 1), {0: "batch"}, ("h_in", "c_in"), ["c_out", "y", "h_out"]),
        ((1, 1), {}, ("h", "c"), ["c", "y", "h"]),
        ((1, 1), {}, ("h0", "c0"), ["cn", "y", "hn"]),
        ((4,), {0: "batch"}, ("state_in_0", "state_in_1"), ["state_out_1", "y", "state_out_0"]),
    ],
)
def test_a_graph_that_takes_and_returns_its_state_is_stepped(shape, axes, names, outputs):
    logits = export_resumed(shape, axes, names, outputs)
    network = load()
    assert network.description == "The network is stepped, with a state of size 32."
    assert_scores(network, logits)


def test_a_batch_size_that_only_the_states_fix():
    module = Resumed()
    export(module, (ids(4, 5), *torch.zeros(2, 1, 4, 8)), ids=BOTH, h0={}, c0={})
    assert_scores(load(), lambda ids: Lstm.forward(module, ids))


def test_a_batch_axis_in_doubt_makes_a_black_box():
    logits = export_resumed((2, 5), {1: "time"})
    network = load()
    assert not network.offers(Capability.RESUME)
    assert_scores(network, logits)


def test_nameless_states_of_one_step_need_a_key():
    logits = export_resumed((4, 1), {0: "batch"}, outputs=["p", "q", "r"])
    with pytest.raises(NetworkError, match="state_key"):
        load()
    assert_scores(load(state_key=["r", 0]), logits)


@pytest.mark.parametrize("name", ["author", "hidden_features"])
def test_zeros_do_not_stand_for_another_input(name):
    class Authored(Lstm):
        def forward(self, ids, author):
            return super().forward(ids) + author

    export(Authored(), (ids(4, 5), torch.zeros(4, 2)), ids=BOTH, **{name: {0: "batch"}})
    with pytest.raises(NetworkError, match=f"needs the input '{name}'"):
        load()


def test_ids_as_a_column_of_floats():
    module = Lstm()
    module.embed = nn.Linear(1, 8)
    export(module, (torch.zeros(4, 5, 1),), x=BOTH)
    assert_scores(load(), lambda ids: module(ids[..., None].float()))


@pytest.mark.parametrize("name", ["m.onnx.data", "w" * 140, None])
def test_the_digest_covers_external_weights(name):
    export(module := Lstm(), (ids(4, 5),), ids=BOTH)
    where = {"location": name, "all_tensors_to_one_file": bool(name), "size_threshold": 0}
    onnx.save(onnx.load("m.onnx"), "m.onnx", save_as_external_data=True, **where)
    Path("card.toml").write_text('module = "m.onnx"\nlabels = ["a", "b"]')
    assert Path(name or "head.weight") in card_files("card.toml")
    assert_scores(network := load(), module)
    weights = Path(name or "head.weight")
    weights.write_bytes((-np.fromfile(weights, np.float32)).tobytes())
    assert load().digest != network.digest


def test_a_dynamically_quantised_graph_gets_one_input_a_call():
    from onnxruntime.quantization import quantize_dynamic

    export(Lstm(), (ids(4, 5),), ids=BOTH)
    quantize_dynamic("m.onnx", "m.onnx")
    session = onnxruntime.InferenceSession("m.onnx")
    assert_scores(load(), lambda ids: torch.tensor(session.run(None, {"ids": ids.numpy()})[0]))


def test_the_names_of_dynamic_axes_do_not_outweigh_trials():
    export(module := Lstm(), (ids(4, 5),), ids={0: "time", 1: "batch"})
    assert_scores(load(), module)
