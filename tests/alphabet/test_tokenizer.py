import json

import pytest

from wfa2formal.alphabet import Tokenizer


def test_bpe_dropout_is_off():
    pytest.importorskip("tokenizers")
    ids = {"a": 0, "b": 1, "ab": 2}
    model = {"type": "BPE", "dropout": 0.9, "vocab": ids, "merges": [["a", "b"]]}
    settings = json.dumps({"version": "1.0", "added_tokens": [], "model": model})
    assert Tokenizer("huggingface", settings).split("ab" * 50) == ["ab"] * 50
