import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import functional as F
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

from wfa2formal.networks import Capability, Network
from wfa2formal.sequences import Sequences

TOKENS, HIDDEN, MASKED = 3000, 6, 1500  # far from the ids that every probe holds


class Pooled(nn.Module):
    """`pool` gets the module, the recurrent layer's steps and the ids."""

    def __init__(self, pool, **layer):
        super().__init__()
        self.pool, self.embed = pool, nn.Embedding(TOKENS, 4, padding_idx=MASKED)
        self.register_buffer("keep", torch.arange(TOKENS) != MASKED)
        self.rnn = nn.LSTM(4, HIDDEN, batch_first=True, **layer)
        self.score, self.heads = nn.Linear(HIDDEN, 1), nn.Linear(HIDDEN, 2)
        self.out = nn.LazyLinear(3)
        self.answer([1, 2])

    def forward(self, ids):
        return self.out(self.pool(self, self.rnn(self.embed(ids))[0], ids).flatten(1).tanh())

    def answer(self, ids):
        return self(torch.tensor(ids)[None].long())[0].softmax(-1).detach()


class Packed(Pooled):
    def forward(self, ids, lengths=None):
        lengths = torch.tensor([ids.shape[1]]) if lengths is None else lengths
        packed = pack_padded_sequence(self.embed(ids), lengths, True, enforce_sorted=False)
        steps, (last, _) = self.rnn(packed)
        steps = pad_packed_sequence(steps)[0]
        return self.out(torch.cat([last[0], steps.sum(0) / lengths[:, None], steps.amax(0)], 1))


class Loop(Pooled):
    def forward(self, ids):
        state, steps = None, []
        for x in self.embed(ids).split(1, dim=1):
            step, state = self.rnn(x, state)
            steps.append(step)
        return self.out(torch.cat(steps, 1).mean(1))


def kept(ids):
    return (ids != MASKED)[..., None]


def masked_mean(steps, mask):
    return (steps * mask[..., None]).sum(1) / mask.sum(1, True).clamp(min=1)


def divided_in_place(steps):
    total = steps.sum(1)
    total.div_(steps.shape[1])
    return total


def attend(scores, steps):
    return (scores.softmax(1) * steps).sum(1)


def positions(steps):
    return torch.arange(steps.shape[1])[:, None]


CAUSAL = {
    "mean": lambda m, h, ids: h.mean(1),
    "sum": lambda m, h, ids: torch.sum(h, dim=1) * 0.05,
    "max": lambda m, h, ids: h.max(1).values,
    "sum by size": lambda m, h, ids: h.sum(1) / h.size(1),
    "layers": lambda m, h, ids: torch.cat(
        [F.adaptive_avg_pool1d(h.mT, 1), F.max_pool1d(h.mT, h.shape[1]), h.mT[..., -1:]], 1
    ),
    "masked mean": lambda m, h, ids: (h * kept(ids)).sum(1) / kept(ids).sum(1).clamp(min=1e-9),
    "wide mask": lambda m, h, ids: (h * kept(ids)).sum(1) / (kept(ids).expand_as(h).sum(1) + 1e-9),
    "large epsilon": lambda m, h, ids: (h * kept(ids)).sum(1) / (kept(ids).sum(1) + 1e-5),
    "mended NaN": lambda m, h, ids: ((h * kept(ids)).sum(1) / kept(ids).sum(1)).nan_to_num(),
    "in place": lambda m, h, ids: divided_in_place(h),
    "fastText": lambda m, h, ids: F.avg_pool2d(m.embed(ids), (ids.shape[1], 1)),
    "masked max": lambda m, h, ids: h.masked_fill(~kept(ids), -1).amax(1),
    "attention": lambda m, h, ids: attend(30 * m.score(h.tanh()), h),
    "masked attention": lambda m, h, ids: attend(m.score(h).masked_fill(~kept(ids), -1e9), h),
    "two heads": lambda m, h, ids: torch.bmm(F.softmax(m.heads(h).mT, dim=2), h),
    "einsum": lambda m, h, ids: torch.einsum("bt,bth->bh", m.score(h)[..., 0].softmax(-1), h),
    "last by a sum": lambda m, h, ids: (h * (positions(h) == h.shape[1] - 1)).sum(1),
    "no recurrence": lambda m, h, ids: m.embed(ids).mean(1),
}
LOOKALIKES = {
    "window": lambda m, h, ids: h[:, -3:].mean(1),
    "wide window": lambda m, h, ids: h[:, -1000:].amax(1),
    "window past the probes": lambda m, h, ids: h[:, -4096:].mean(1),
    "first steps": lambda m, h, ids: h[:, :600].amax(1),
    "query from the last step": lambda m, h, ids: attend(1e-6 * h @ h[:, -1, :, None], h),
    "self-attention": lambda m, h, ids: ((h @ h.mT).softmax(-1) @ h).amax(1),
    "faint self-attention": lambda m, h, ids: ((1e-4 * h @ h.mT).softmax(-1) @ h).mean(1),
    "faint attention layer": lambda m, h, ids: F.scaled_dot_product_attention(
        h, h, h, scale=1e-4
    ).mean(1),
    "mask from a count": lambda m, h, ids: (h * (positions(h) < kept(ids).sum(1, True))).mean(1),
    "decay": lambda m, h, ids: (h * 0.9999 ** positions(h)).sum(1),
    "late positions": lambda m, h, ids: (h * (positions(h) < 900)).mean(1),
    "centred": lambda m, h, ids: (h - 1e-6 * h.mean(1, keepdim=True)).amax(1),
    "normalised": lambda m, h, ids: F.normalize(h, dim=1).mean(1),
    "top two": lambda m, h, ids: h.topk(min(2, h.shape[1]), dim=1).values.mean(1),
    "root of the length": lambda m, h, ids: h.sum(1) / h.shape[1] ** 0.5,
    "capped length": lambda m, h, ids: h.sum(1) / min(h.shape[1], 800),
    "least weight": lambda m, h, ids: (m.score(h).softmax(1).clamp(min=1e-5) * h).sum(1),
    "attention by keyword": lambda m, h, ids: F.scaled_dot_product_attention(
        query=h, key=h, value=h, scale=1e-4
    ).mean(1),
    "long inputs differ": lambda m, h, ids: h.mean(1) if h.shape[1] < 700 else h.amax(1),
    "place of the maximum": lambda m, h, ids: h.max(1).indices / 9,
    "mean of attention": lambda m, h, ids: (m.score(h).softmax(1) * h).mean(1),
}

RARE_MASKS = {
    "comparison": lambda m, h, ids: masked_mean(h, ids != MASKED),
    "keyword": lambda m, h, ids: masked_mean(h, ids.ne(other=MASKED)),
    "range": lambda m, h, ids: masked_mean(h, (ids <= MASKED - 1) | (ids >= MASKED + 1)),
    "table": lambda m, h, ids: masked_mean(h, m.keep[ids]),
    "row of zeros": lambda m, h, ids: masked_mean(h, m.embed(ids).any(2)),
    "flag": lambda m, h, ids: h[:, -1] + torch.isin(ids, torch.tensor([MASKED])).any(1, True),
}
FRAME_MASKS = {
    "last frame that is not zero": lambda h, x: h[torch.arange(len(h)), x.any(2).sum(1) - 1],
    "mask value": lambda h, x: masked_mean(h, x[..., 0] != -99),
    "missing features": lambda h, x: h[:, -1] + x.sum(1) / ((x != 0).sum(1) + 1e-9),
}


class Frames(nn.Module):
    def __init__(self, pool):
        super().__init__()
        self.pool, self.rnn, self.out = pool, nn.GRU(4, 4, batch_first=True), nn.Linear(4, 3)

    def forward(self, x):
        return self.out(self.pool(self.rnn(x)[0], x))


def wrap(module):
    return Network.from_module(module, vocabulary=[*map(str, range(TOKENS))], labels=[*"xyz"])


def assert_resumed(module):
    network, rng = wrap(module), np.random.default_rng(0)
    assert network.offers(Capability.RESUME), network.description
    assert not network.offers(Capability.WHOLE_STATE)
    inputs = Sequences.of(
        MASKED + np.array(it)
        for it in ([0, 0, 0, 5, 0], rng.integers(3, size=9), rng.integers(99, size=20))
    )
    expected = [module.answer(ids[: end + 1]) for ids in inputs for end in range(len(ids))]
    states = network.trace(inputs)
    for outputs in network.read(states), network.answers(inputs, every_prefix=True):
        np.testing.assert_allclose(outputs.scores[inputs.steps], expected, atol=2e-6)
    long = network.advance(states[-1:], np.ones((1, 1500), int))
    expected = module.answer([*inputs[2], *[1] * 1500])
    np.testing.assert_allclose(network.read(long).scores[0], expected, atol=1e-5)
    return network.hidden(np.concatenate([states, long]))


@pytest.mark.parametrize("pool", CAUSAL)
def test_causal_pooling_is_resumed(pool):
    assert np.abs(assert_resumed(Pooled(CAUSAL[pool]))).max() < 5


@pytest.mark.parametrize("style", [Packed, Loop])
def test_pooling_may_follow_packing_or_a_loop(style):
    assert_resumed(style(None))


def test_a_sum_does_not_drift_over_many_steps():
    def balance(m, h, ids):
        return (0.1 * (ids == 1) - 0.1 * (ids == 2) + 1e-4 * m.embed(ids)[..., 0]).sum(1, True)

    module, ids = Pooled(balance), [1] * 300 + [2] * 300
    network = wrap(module)
    states = network.trace(Sequences.of([ids]))
    np.testing.assert_allclose(network.read(states[-1:]).scores[0], module.answer(ids), atol=1e-6)


def test_one_bidirectional_layer_is_resumed_only_at_its_last_step():
    assert_resumed(Pooled(lambda m, h, ids: h[:, -1], bidirectional=True))
    for module in (
        Pooled(lambda m, h, ids: h[:, -1], bidirectional=True, num_layers=2),
        Pooled(lambda m, h, ids: h[:, 0], bidirectional=True),
        Pooled(CAUSAL["max"], bidirectional=True),
    ):
        assert "because it is bidirectional" in wrap(module).description


@pytest.mark.parametrize("pool", LOOKALIKES)
def test_what_only_looks_like_pooling_stays_a_black_box(pool):
    assert not wrap(Pooled(LOOKALIKES[pool])).offers(Capability.RESUME)


@pytest.mark.parametrize("pool", RARE_MASKS)
def test_a_mask_of_a_rare_token_is_found(pool):
    assert "its mask or lengths" in wrap(Pooled(RARE_MASKS[pool])).description


@pytest.mark.parametrize("pool", FRAME_MASKS)
def test_masked_vectors_get_the_answers_of_plain_calls(pool):
    module, frames = Frames(FRAME_MASKS[pool]), torch.randn(6, 4)
    frames[1], frames[3], frames[4, 1] = 0, -99, 0
    network = Network.from_module(module, features=4, labels=[*"xyz"])
    scores = network.answers(Sequences.single(frames.numpy()), every_prefix=True).scores
    expected = torch.cat([module(frames[None, : end + 1]) for end in range(6)]).softmax(1)
    np.testing.assert_allclose(scores[1:], expected.detach(), atol=1e-5)


def test_a_bidirectional_layer_that_is_never_called_is_no_obstacle():
    module = Pooled(CAUSAL["mean"])
    module.spare = nn.GRU(2, 2, num_layers=2, bidirectional=True)
    assert_resumed(module)


def test_trained_weights_cannot_hide_a_backward_half():
    module = Pooled(CAUSAL["mean"], bidirectional=True)
    module.out.weight.data[:, HIDDEN:] *= 1e-6
    assert not wrap(module).offers(Capability.RESUME)
