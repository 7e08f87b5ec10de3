import numpy as np
import pytest
import torch

from tests.networks.styles import NAMES, VOCABULARY, Plain
from wfa2formal.errors import NetworkError
from wfa2formal.networks import Network


class TwoHeads(Plain):
    """Its mask is true at padding."""

    def forward(self, ids, mask):
        kept = 1 - mask[..., None].float()
        logits = self.out((self.steps(ids) * kept).sum(1) / (kept.sum(1) + 1))
        return -logits, logits


@pytest.mark.filterwarnings("ignore")
def test_a_graph_gets_its_mask_and_its_output_by_the_rules_for_modules(tmp_path):
    pytest.importorskip("onnxruntime")
    pytest.importorskip("onnx")
    module, ids, path = TwoHeads(), torch.tensor([[1, 4, 2]]), tmp_path / "m.onnx"
    axes = {name: {0: "batch", 1: "time"} for name in ("ids", "mask")}
    names = {"input_names": list(axes), "output_names": ["mood", "topic"]}
    torch.onnx.export(module, (ids, 0 * ids), path, dynamic_axes=axes, dynamo=False, **names)
    expected = module(ids, 0 * ids)[1].softmax(-1).detach()

    with pytest.raises(NetworkError, match='`output_key` to "mood" or "topic"'):
        Network.from_onnx(path, vocabulary=VOCABULARY, labels=NAMES)
    for key in "topic", 1:
        network = Network.from_onnx(path, vocabulary=VOCABULARY, labels=NAMES, output_key=key)
        np.testing.assert_allclose(network.plain_call(ids[0].numpy()).scores, expected, atol=1e-5)
