"""Generated modules, each against its own plain loop: the right answer or a refusal."""

import random
from collections import namedtuple
from dataclasses import make_dataclass
from itertools import permutations, product

import numpy as np
import pytest
import torch
from torch import nn
from torch.distributions import Bernoulli, Categorical

from tests.networks.styles import HIDDEN, LABELS, NAMES, TOKENS, VOCABULARY, WIDTH, Plain
from wfa2formal.errors import NetworkError
from wfa2formal.networks import Capability, Network
from wfa2formal.sequences import Sequences

IDS = torch.from_numpy(np.random.default_rng(0).integers(TOKENS, size=(6, 5)))
PACKINGS = {
    "tuple": lambda items: tuple(items.values()),
    "nested": lambda items: (tuple(items.values())[:-1], [*items.values()][-1]),
    "dict": dict,
    "nameless": lambda items: {f"r{n}": value for n, value in enumerate(items.values())},
    "dataclass": lambda items: make_dataclass("Result", items)(**items),
    "namedtuple": lambda items: namedtuple("Result", items)(**items),
}
HEADS = {
    "logits": lambda z: z,
    "probabilities": lambda z: z.softmax(-1),
    "categorical": lambda z: Categorical(logits=z),
}
CELLS = {"gru": nn.GRUCell, "lstm": nn.LSTMCell, "gru layer": nn.GRU, "lstm layer": nn.LSTM}
FORMS = {
    "cell": [*CELLS, "custom"],
    "axes": ["batch", "batch,1", "1,batch"],
    "state_first": [False, True],
    "state_in": ["one", "apart"],
    "state_out": ["one", "apart"],
    "head": list(HEADS),
    "packing": list(PACKINGS),
    "critic": [None, (-1,), (-1, 1)],
    "first": ["none", "zeros", "method"],
    "order": range(24),
}


class Policy(nn.Module):
    def __init__(self, form, labels, hidden):
        super().__init__()
        self.form, self.hidden = form, hidden
        self.paired, self.layer = "lstm" in form.cell, "layer" in form.cell
        self.embed = nn.Embedding(TOKENS, WIDTH)
        if form.cell == "custom":
            self.cell = nn.Linear(WIDTH + hidden, hidden)
        else:
            self.cell = CELLS[form.cell](WIDTH, hidden)
        self.one, self.two = nn.Linear(hidden, labels), nn.Linear(hidden, 1)

    def start(self, count):
        h = torch.full(
            (1,) * self.layer + (count, self.hidden), 0.5 * (self.form.first == "method")
        )
        return (h, -h) if self.paired else h

    def step(self, ids, state):
        x = self.embed(ids)
        if self.form.cell == "custom":
            state = self.cell(torch.cat([x, state], 1)).tanh()
        else:
            state = self.cell(x[None], state)[1] if self.layer else self.cell(x, state)
        h = state[0] if self.paired else state
        return h[0] if self.layer else h, state

    def call(self, ids, state):
        form = self.form
        ids = {"batch": ids, "batch,1": ids.t()[0], "1,batch": ids[0]}[form.axes]
        if form.first == "zeros":
            state = tuple(part + 0 for part in state) if self.paired else state + 0
        elif state is None or (self.paired and state[0] is None):
            state = [*self.start(len(ids))] if self.paired else self.start(len(ids))
        h, state = self.step(ids, state)
        items = {"pi": HEADS[form.head](self.one(h))}
        items |= {"v": self.two(h).view(form.critic)} if form.critic else {}
        apart = self.paired and form.state_out == "apart"
        items |= dict(zip("hc", state, strict=True)) if apart else {"state": state}
        orders = list(permutations(items))
        return PACKINGS[form.packing]({key: items[key] for key in orders[form.order % len(orders)]})

    def loop(self, ids):
        state = self.start(len(ids))
        for column in ids.t():
            h, state = self.step(column, state)
        return self.one(h).softmax(-1)


FORWARDS = {
    (False, False): lambda self, obs, hx: self.call(obs, hx),
    (True, False): lambda self, hx, obs: self.call(obs, hx),
    (False, True): lambda self, obs, h, c: self.call(obs, (h, c)),
    (True, True): lambda self, h, c, obs: self.call(obs, (h, c)),
}


def policy(seed, labels, hidden):
    choose = random.Random(seed).choice
    form = namedtuple("Form", FORMS)(*map(choose, FORMS.values()))
    apart = "lstm" in form.cell and form.state_in == "apart"
    methods = {"forward": FORWARDS[form.state_first, apart]}
    methods |= {"init_hidden": Policy.start} if form.first == "method" else {}
    torch.manual_seed(seed)
    return type("Generated", (Policy,), methods)(form, labels, hidden)


def wrap(module, labels=LABELS, **keys):
    names = [f"l{number}" for number in range(labels)]
    return Network.from_module(module, vocabulary=VOCABULARY, labels=names, **keys)


def assert_answers(network, expected):
    sequences = Sequences.from_matrix(IDS.numpy())
    for outputs in network.read(network.run(sequences)), network.plain_call(sequences[0]):
        np.testing.assert_allclose(outputs.scores, expected.detach()[: len(outputs.top)], atol=1e-5)


# Two actions beside a critic, and hidden sizes equal to the labels or to a probe's.
SIZES = [(3, 8), (2, 8), (2, 2), (3, 3), (5, 5), (2, 11), (7, 5)]


@pytest.mark.parametrize("seed", range(12, 40))
def test_one_step_policies_are_read_rightly_and_stepped(seed):
    labels, hidden = SIZES[seed % len(SIZES)]
    module = policy(seed, labels, hidden)
    network = wrap(module, labels)
    assert_answers(network, module.loop(IDS))
    assert network.offers(Capability.RESUME), network.description


class Whole(nn.Module):
    def __init__(self, time_first, every_step, order, labels, hidden):
        super().__init__()
        self.time_first, self.every_step, self.order = time_first, every_step, order
        self.embed = nn.Embedding(TOKENS, WIDTH)
        self.rnn = nn.LSTM(WIDTH, hidden, batch_first=not time_first)
        self.actor, self.critic = nn.Linear(hidden, labels), nn.Linear(hidden, 1)

    def forward(self, ids, state=None):
        steps, state = self.rnn(self.embed(ids), state)
        h = steps if self.every_step else state[0][0]
        return [(self.actor(h), self.critic(h), state, steps)[n] for n in self.order]


@pytest.mark.parametrize(
    ("time_first", "every_step", "size"), [*product([False, True], [False, True], SIZES[1:5])]
)
def test_whole_sequence_modules_are_read_rightly(time_first, every_step, size):
    order = random.Random(str((time_first, every_step, size))).sample(range(4), 4)
    module = Whole(time_first, every_step, order, *size)
    h = module.rnn(module.embed(IDS.t() if time_first else IDS))[1][0][0]
    assert_answers(wrap(module, size[0]), module.actor(h).softmax(-1))


class Cell(nn.Module):
    """`finish` makes the results from the module and its state."""

    def __init__(self, finish):
        super().__init__()
        self.embed, self.cell = nn.Embedding(TOKENS, WIDTH), nn.GRUCell(WIDTH, HIDDEN)
        self.a, self.b = nn.Linear(HIDDEN, LABELS), nn.Linear(HIDDEN, LABELS)
        self.c, self.single, self.finish = nn.Linear(LABELS, LABELS), nn.Linear(HIDDEN, 1), finish

    def forward(self, state, z=None):
        return self.finish(self, self.cell(self.embed(state), z))

    def last(self, h=None):
        for column in IDS.t():
            h = self.cell(self.embed(column), h)
        return h


def test_a_state_of_any_name_and_a_bernoulli_policy():
    module = Cell(lambda self, h: (self.single(-h), Bernoulli(logits=self.single(h)), h))
    second = module.single(module.last()).sigmoid()
    assert_answers(wrap(module, 2), torch.cat([1 - second, second], 1))


@pytest.mark.parametrize(
    "finish",
    [
        lambda self, h: (self.b(h), self.a(h), h),
        lambda self, h: (self.c(self.a(h)), self.a(h), h),
        lambda self, h: (self.b(h), self.a(h).softmax(0), h),
    ],
)
def test_two_heads_of_one_size_need_the_output_key(finish):
    with pytest.raises(NetworkError, match='`output_key` to "0" or "1"'):
        wrap(Cell(finish))


def test_the_output_key_reaches_into_nested_results():
    module = Cell(lambda self, h: ({"x": self.b(h), "y": Categorical(logits=self.a(h))}, h))
    assert_answers(wrap(module, output_key="0.x"), module.b(module.last()).softmax(-1))
    assert_answers(wrap(module, output_key="0.y"), module.a(module.last()).softmax(-1))


def test_a_critic_is_no_output_for_too_few_labels():
    with pytest.raises(NetworkError, match="another head"):
        wrap(Cell(lambda self, h: (self.a(h), self.single(h), h)), 2)


def test_a_state_or_a_critic_that_alone_fits_the_labels_is_refused():
    with pytest.raises(NetworkError, match="another head"):
        wrap(Cell(lambda self, h: (self.a(h), h)), HIDDEN)
    with pytest.raises(NetworkError, match="critic's value"):
        wrap(Cell(lambda self, h: {"action": h.argmax(1), "value": self.single(h), "h": h}), 2)


def test_zeros_stand_for_a_state_but_for_no_other_input():
    class Apart(Whole):
        def forward(self, ids, h, c):
            return super().forward(ids, (h, c))

    class Conditioned(Plain):
        def forward(self, ids, encoder_state):
            return self.out(self.steps(ids)[:, -1] + encoder_state)

    module = Apart(False, False, [0, 2], LABELS, HIDDEN)
    assert_answers(wrap(module), Whole.forward(module, IDS)[0].softmax(-1))
    with pytest.raises(NetworkError, match="must take its state as an argument and return"):
        wrap(Conditioned())


def test_a_state_of_any_name_may_precede_vectors_of_its_size():
    class Sensor(Cell):
        def forward(self, z, x):
            return self.finish(self, self.cell(x, z))

    module, steps, h = Sensor(lambda self, h: (self.a(h), h)), torch.randn(4, HIDDEN), None
    module.cell = nn.GRUCell(HIDDEN, HIDDEN)
    for vector in steps:
        logits, h = module(h, vector)
    scores = Network.from_module(module, features=HIDDEN, labels=NAMES).plain_call(steps.numpy())[0]
    np.testing.assert_allclose(scores[0], logits.softmax(-1).detach(), atol=1e-6)


def test_a_state_that_is_not_returned_is_refused():
    module = Cell(lambda self, h: self.a(h))
    with pytest.raises(NetworkError, match=r"token 1 of 3 has no effect.*`input_axes`"):
        wrap(module)
    memoryless = module.a(module.cell(module.embed(IDS[:, -1])))
    with pytest.raises(NetworkError, match="`state_key`"):
        wrap(module, input_axes="batch")
    assert_answers(wrap(module, input_axes="batch", state_key=[]), memoryless.softmax(-1))


@pytest.mark.parametrize("name", ["reset", "default_state", "make_initial_hidden", "new_carry"])
def test_a_first_state_is_taken_from_any_method_that_gives_one(name):
    kind = type("Starting", (Cell,), {name: lambda self, count: torch.ones(count, HIDDEN)})
    module, state = kind(lambda self, h: (self.a(h), h)), torch.ones(len(IDS), HIDDEN)
    for tokens in IDS.T:
        logits, state = module(tokens, state)
    assert_answers(wrap(module), logits.softmax(-1))


def test_a_learned_first_state_is_not_replaced_by_zeros():
    module = Cell(lambda self, h: (self.a(h), h))
    module.h0 = nn.Parameter(torch.ones(HIDDEN))
    with pytest.raises(NetworkError, match=r"h0 looks like a learned first state.*init_hidden"):
        wrap(module)


def test_a_memoryless_network_is_used_by_its_card_key():
    class LastToken(Plain):
        def steps(self, ids):
            return super().steps(ids[:, -1:])

    module = LastToken()
    with pytest.raises(NetworkError, match="`input_axes`"):
        wrap(module)
    assert_answers(wrap(module, input_axes="batch,time"), module(IDS).softmax(-1))


def test_a_saturated_network_needs_no_card_key():
    class Sure(Plain):
        def forward(self, ids):
            return super().forward(ids).softmax(-1)

    module = Sure()
    module.out.bias.data[0] = 500
    assert_answers(wrap(module), module(IDS))


def test_pooling_beside_a_state_may_be_one_step_or_a_sequence():
    class Pools(Plain):
        def forward(self, ids, hidden=None):
            steps, hidden = self.rnn(self.embed(ids), hidden)
            return self.out(steps.mean(1)), hidden

    module = Pools()
    with pytest.raises(NetworkError, match='`input_axes` to "batch,time" or "batch,1"'):
        wrap(module)
    assert_answers(wrap(module, input_axes="batch,time"), module(IDS)[0].softmax(-1))
    assert_answers(wrap(module, input_axes="batch,1"), Plain.forward(module, IDS).softmax(-1))


def test_two_custom_states_need_the_state_key():
    class Custom(Plain):
        def build(self):
            self.mix = nn.Linear(WIDTH + HIDDEN, HIDDEN)

        def forward(self, ids, h, c):
            c = c / 2 + self.mix(torch.cat([self.embed(ids), h], 1))
            return self.out(c.tanh()), c, c.tanh()

    module, h, c = Custom(), *torch.zeros(2, len(IDS), HIDDEN)
    for column in IDS.t():
        logits, c, h = module(column, h, c)
    with pytest.raises(NetworkError, match="`state_key`"):
        wrap(module)
    assert_answers(wrap(module, state_key=[2, 1]), logits.softmax(-1))


def test_a_processed_state_beside_the_cells_own_needs_a_name_or_the_state_key():
    with pytest.raises(NetworkError, match="`state_key`"):
        wrap(Cell(lambda self, h: (self.a(h), h, h.relu())))
    module = Cell(lambda self, h: {"pi": self.a(h), "features": h.relu(), "state": h})
    assert_answers(wrap(module), module.a(module.last()).softmax(-1))


def test_an_episode_mask_keeps_the_state():
    class Resets(Cell):
        def forward(self, inputs, rnn_hxs, masks):
            return super().forward(inputs, rnn_hxs * masks)

    module = Resets(lambda self, h: (self.single(h), self.a(h), h))
    assert_answers(wrap(module), module.a(module.last()).softmax(-1))


def test_a_mask_of_unclear_meaning_needs_its_key():
    class Shifts(Plain):
        def forward(self, ids, mask):
            return self.out(self.steps(ids).mean(1) + mask[:, :1])

    module = Shifts()
    with pytest.raises(NetworkError, match='`mask` to "tokens" or "padding"'):
        wrap(module)
    assert_answers(wrap(module, mask="padding"), module(IDS, 0 * IDS).softmax(-1))


def test_a_vocabulary_shorter_than_the_embedding_must_be_explained():
    keys = {"vocabulary": VOCABULARY[:-1], "labels": NAMES}
    with pytest.raises(NetworkError, match=r"5 tokens, but the embedding 6.*`unused_rows` to 1"):
        Network.from_module(Plain(), **keys)
    assert len(Network.from_module(Plain(), unused_rows=1, **keys).alphabet) == 5


def test_an_end_token_beside_outputs_at_each_step_needs_the_task():
    module = Whole(False, True, [0], LABELS, HIDDEN)
    with pytest.raises(NetworkError, match="Set `task`"):
        wrap(module, end="f")
    assert wrap(module, end="f", task="tagger").task == "tagger"
