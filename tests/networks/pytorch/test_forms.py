"""Modules as training scripts leave them, each against plain arithmetic on one input."""

import pytest
import torch
from torch import nn
from torch.nn.utils.rnn import pack_padded_sequence

from tests.networks.forms import KEYS, Lstm, assert_scores
from wfa2formal.errors import NetworkError
from wfa2formal.networks import Capability, Network


def wrap(module, **options):
    return Network.from_module(module, **KEYS | options)


def quantised(module, layers):
    return torch.ao.quantization.quantize_dynamic(module.eval(), layers)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("layers", [{nn.LSTM, nn.Linear}, {nn.Linear}, {nn.LSTM}])
@pytest.mark.parametrize("script", [False, True])
def test_a_dynamically_quantised_module_gets_one_input_a_call(layers, script):
    module = quantised(Lstm(), layers)
    network = wrap(torch.jit.script(module) if script else module)
    assert "quantised" in network.description
    assert_scores(network, module)


@pytest.mark.filterwarnings("ignore")
def test_the_digest_covers_quantised_weights():
    module = Lstm()
    module.head.weight.data *= 20
    before = wrap(quantised(module, {nn.LSTM})).digest
    module.rnn.weight_hh_l0.data.neg_()
    assert wrap(quantised(module, {nn.LSTM})).digest != before


def halves(count):
    return torch.full((1, count, 8), 0.5), torch.full((1, count, 8), -0.5)


class Keeping(Lstm):
    def forward(self, ids):
        steps, self.hidden = self.rnn(self.embed(ids), self.hidden)
        return self.head(steps[:, -1])


class Returning(Keeping):
    def init_hidden(self, count):
        return halves(count)


class Resetting(Keeping):
    def reset_state(self):
        self.hidden = halves(1)


class Apart(Lstm):
    def init_hidden(self):
        return torch.zeros(1, 1, 8), torch.zeros(1, 1, 8)

    def forward(self, ids):
        steps, (self.h, self.c) = self.rnn(self.embed(ids), (self.h, self.c))
        return self.head(steps[:, -1])


class OneStep(Keeping):
    def forward(self, ids):
        return super().forward(ids[:, None])


def holding(module, **attributes):
    vars(module).update(attributes)
    return module


@pytest.mark.parametrize(
    ("build", "start"),
    [
        (Returning, halves(1)),
        (lambda: holding(Returning(), hidden=(torch.rand(1, 9, 8),) * 2), halves(1)),
        (Resetting, halves(1)),
        (lambda: holding(Keeping(), hidden=None), None),
        (lambda: holding(Keeping(), hidden=(torch.zeros(1, 4, 8),) * 2), None),
        (lambda: holding(Apart(), h=torch.rand(1, 4, 8), c=torch.rand(1, 4, 8)), None),
        (lambda: holding(OneStep(), hidden=None), None),
    ],
)
@pytest.mark.parametrize("nested", [False, True])
def test_a_state_kept_in_an_attribute_starts_afresh(build, start, nested):
    module = build()
    network = wrap(nn.Sequential(module) if nested else module)
    assert network.offers(Capability.RESUME), network.description
    assert_scores(network, lambda ids: module.head(module.rnn(module.embed(ids), start)[0][:, -1]))


class UnknownReset(Keeping):
    hidden = None

    def new_episode(self):
        self.hidden = halves(1)


@pytest.mark.parametrize("build", [UnknownReset, lambda: holding(Keeping(), hidden=halves(1))])
def test_a_kept_state_whose_start_is_in_doubt_is_refused(build):
    with pytest.raises(NetworkError, match="init_hidden"):
        wrap(build())


def test_what_only_training_updates_is_no_state():
    class Averaging(Lstm):
        def init_hidden(self, count):
            return torch.zeros(count, 2)

        def forward(self, ids):
            if self.training:
                self.memory = 0.9 * self.memory
            return super().forward(ids) + self.memory.sum(0)

    module = holding(Averaging(), memory=torch.tensor([[1.0, 0], [2, 0]])).eval()
    assert_scores(wrap(module), module)


class Bundled(Lstm):
    def __init__(self, unpack):
        super().__init__()
        self.unpack = unpack

    def forward(self, batch):
        ids, lengths = self.unpack(*batch)
        packed = pack_padded_sequence(self.embed(ids), lengths, batch_first=True)
        return self.head(self.rnn(packed)[1][0][-1])


@pytest.mark.parametrize(
    "unpack",
    [
        lambda ids, lengths: (ids, lengths),
        lambda lengths, ids: (ids, lengths),
        lambda ids, labels, lengths: (ids, lengths),
        lambda ids, mask: (ids, mask.sum(1)),
        lambda ids, padding: (ids, (~padding).sum(1)),
        lambda ids, labels: (ids, [ids.shape[1]] * len(ids)),
    ],
)
def test_the_argument_may_be_a_tuple(unpack):
    module = Bundled(unpack)
    assert_scores(wrap(module), lambda ids: Lstm.forward(module, ids))


def test_lengths_do_not_stand_for_another_item_of_a_tuple():
    class Authored(Lstm):
        def forward(self, batch):
            ids, author = batch
            return super().forward(ids) * author[:, None]

    with pytest.raises(NetworkError, match="not shown to be lengths or a mask"):
        wrap(Authored())


class Logs(nn.Module):
    def __init__(self, prepare, width=1):
        super().__init__()
        self.prepare = prepare
        self.rnn, self.head = nn.LSTM(width, 8, 2, batch_first=True), nn.Linear(8, 2)

    def forward(self, x):
        zeros = torch.zeros(2, x.size(0), 8)
        return self.head(self.rnn(self.prepare(x), (zeros, zeros))[0][:, -1])


@pytest.mark.parametrize("column", [True, False])
def test_ids_may_be_fed_as_floats(column):
    module = Logs(lambda x: x if column else x.unsqueeze(-1))
    assert_scores(wrap(module), lambda ids: module((ids[..., None] if column else ids).float()))


def test_a_column_of_ids_is_not_broadcast_to_real_features():
    with pytest.raises(NetworkError, match="reads 5 values a step, but the vocabulary has 3"):
        wrap(Logs(lambda x: x - torch.arange(5.0), width=5))


def test_an_argument_of_another_form_is_not_blamed_on_lengths_or_padding():
    class Keyed(Lstm):
        def forward(self, batch):
            return super().forward(batch.text)

    with pytest.raises(NetworkError, match=r"No way was found to call.*'text'.*Wrap it") as caught:
        wrap(Keyed())
    assert "padding" not in str(caught.value)


def test_a_lazy_layer_without_weights_is_refused():
    module = Lstm()
    module.head = nn.LazyLinear(2)
    with pytest.raises(NetworkError, match=r"head\.weight belongs to a lazy layer"):
        wrap(module)


def test_a_name_vouches_for_lengths_that_hide_no_padding():
    class Averaged(Lstm):
        def forward(this, batch, device):
            ids, lengths = batch
            return this.head(this.embed(ids.to(device)).sum(1) / lengths[:, None])

    module = Averaged()
    assert_scores(wrap(module), lambda ids: module.head(module.embed(ids).mean(1)))


def test_a_module_that_was_built_for_one_batch_size():
    class Built(Lstm):
        batch_size = 4

        def init_hidden(this):
            return halves(this.batch_size)

        def forward(this, ids):
            inputs = this.embed(ids).view(this.batch_size, -1, 8)
            steps, this.hidden = this.rnn(inputs, this.hidden)
            return this.head(steps[:, -1])

    module = Built()
    network = wrap(module)
    assert "only batches of 4" in network.description
    assert_scores(
        network, lambda ids: module.head(module.rnn(module.embed(ids), halves(1))[0][:, -1])
    )


@pytest.mark.filterwarnings("ignore")
def test_a_quantised_module_that_also_takes_its_state_reads_whole_inputs():
    class Writer(Lstm):
        def forward(self, ids, hidden=None):
            steps, hidden = self.rnn(self.embed(ids), hidden)
            return self.head(steps), hidden

    module = quantised(Writer(), {nn.LSTM, nn.Linear})
    assert_scores(wrap(module), lambda ids: module(ids)[0][:, -1])
