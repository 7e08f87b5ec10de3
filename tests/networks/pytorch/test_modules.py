import copy
import threading

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import functional as F

from tests.networks import styles
from tests.networks.styles import HIDDEN, LABELS, NAMES, TOKENS, VOCABULARY, WIDTH, Plain
from wfa2formal.errors import NetworkError, UsageError
from wfa2formal.networks import Capability, Network
from wfa2formal.networks.cost import Cost
from wfa2formal.sequences import Sequences

pytestmark = pytest.mark.filterwarnings("ignore:LSTM with projections")


def wrap(module, **options):
    return Network.from_module(module, **{"vocabulary": VOCABULARY, "labels": NAMES} | options)


def inputs(*lengths):
    random = np.random.default_rng(1)
    return Sequences.of(random.integers(TOKENS, size=length) for length in lengths)


def own_answers(module, sequences):
    """The module's probabilities after each token, from one call for each prefix."""
    module = copy.deepcopy(module).eval()
    with torch.no_grad():
        rows = [
            module.answer(torch.tensor(ids[:end], dtype=torch.long))
            for ids in sequences
            for end in range(1, len(ids) + 1)
        ]
    return torch.stack(rows).numpy()


@pytest.mark.parametrize("style", styles.STEPPED | styles.BLACK_BOXES)
def test_every_route_gives_the_modules_own_answers(style):
    module, sequences = style(), inputs(0, 1, 7, 4, 4, 4, 4, 12)
    network, expected = wrap(module), own_answers(module, sequences)

    assert network.offers(Capability.RESUME) != (style in styles.BLACK_BOXES), network.description
    states = network.trace(sequences)
    assert network.cost == Cost(network.start().size + LABELS, style in styles.BLACK_BOXES)
    if network.offers(Capability.RESUME):
        assert network.hidden(states).shape == (sequences.prefix_count, styles.STEPPED[style])
    per_prefix = network.answers(sequences, every_prefix=True).scores
    replayed = np.concatenate([network.replay(ids).scores for ids in sequences])
    for scores in (per_prefix, network.read(states).scores, replayed):
        np.testing.assert_allclose(scores[sequences.steps], expected, atol=1e-5)
        np.testing.assert_allclose(scores[sequences.empty_prefixes], 1 / LABELS, atol=1e-6)
    stepped = network.advance(states[sequences.steps - 1], sequences.tokens)
    np.testing.assert_allclose(network.read(stepped).scores, expected, atol=1e-5)
    for whole in (
        network.answers(sequences, every_prefix=False),
        network.read(network.run(sequences)),
    ):
        np.testing.assert_allclose(whole.scores, per_prefix[sequences.whole_prefixes], atol=1e-5)


def test_attention_weights_are_not_taken_for_the_output():
    module, sequences = styles.WeightsBeforeLogits(), inputs(5)
    network = wrap(module, labels=["no", "yes"])
    assert network.task == "classifier"
    scores = network.replay(sequences[0]).scores[1:]
    np.testing.assert_allclose(scores, own_answers(module, sequences), atol=1e-6)


class Masked(Plain):
    def __init__(self, pooling, marks_tokens, bidirectional):
        super().__init__()
        self.pooling, self.marks_tokens = pooling, marks_tokens
        size = HIDDEN // (1 + bidirectional)
        self.rnn = nn.GRU(WIDTH, size, batch_first=True, bidirectional=bidirectional)

    def forward(self, ids, mask):
        steps, kept = self.steps(ids), (mask == self.marks_tokens)[..., None]
        if self.pooling == "none":
            return self.out(steps * kept)
        if self.pooling == "last":
            return self.out(steps[torch.arange(len(ids)), kept.sum((1, 2)) - 1])
        if self.pooling == "mean":
            return self.out((steps * kept).sum(1) / kept.sum(1))
        return self.out((steps[..., :1].masked_fill(~kept, -1e9).softmax(1) * steps).sum(1))

    def answer(self, ids):
        mask = torch.full((1, len(ids)), self.marks_tokens)
        return self(ids[None], mask).reshape(-1, LABELS)[-1].softmax(-1)


@pytest.mark.parametrize("pooling", ["none", "last", "mean", "attention"])
@pytest.mark.parametrize("marks_tokens", [True, False])
@pytest.mark.parametrize("bidirectional", [True, False])
def test_a_mask_may_mark_tokens_or_padding(pooling, marks_tokens, bidirectional):
    module, sequences = Masked(pooling, marks_tokens, bidirectional), inputs(5)
    scores = wrap(module).replay(sequences[0]).scores[1:]
    np.testing.assert_allclose(scores, own_answers(module, sequences), atol=1e-6)


def test_the_hidden_state_is_h_and_c_of_all_layers():
    module, ids = styles.TwoLayerLstm().eval(), torch.randint(TOKENS, (5, 9))
    network = wrap(module)
    _, (h, c) = module.rnn(module.embed(ids))
    hidden = network.hidden(network.advance(network.start(5), ids.numpy()))
    np.testing.assert_allclose(hidden, torch.cat([*h, *c], dim=1).detach(), atol=1e-6)


def test_the_summary_of_a_black_box_is_what_its_head_reads():
    module, sequences = styles.Backwards(), inputs(3, 0, 5, 3)
    network = wrap(module)
    assert network.offers(Capability.SUMMARY)
    outputs, vectors = network.summary(states := network.run(sequences))
    np.testing.assert_array_equal(outputs.scores, network.read(states).scores)
    for ids, vector in zip(sequences, vectors, strict=True):
        expected = module.steps(torch.tensor(ids)[None])[0, -1].detach() if len(ids) else 0
        np.testing.assert_allclose(vector, expected, atol=1e-6)


@pytest.mark.parametrize("style", [Plain, styles.TimeMajorTagger, styles.TransposesInside])
def test_a_square_batch_is_not_transposed(style):
    module, square = style(), inputs(3, 3, 3)
    network = wrap(module)
    states = network.advance(network.start(3), square.tokens.reshape(3, 3))
    expected = own_answers(module, square)[2::3]
    np.testing.assert_allclose(network.read(states).scores, expected, atol=1e-6)


def test_the_module_is_left_as_it_was():
    module = styles.TwoLayerLstm()
    module.out.eval()
    module.lock, module.last = threading.Lock(), module(torch.zeros(1, 2, dtype=int))
    weights, random = copy.deepcopy(module.state_dict()), torch.get_rng_state()
    network = wrap(module)
    before = network.replay([1, 2]).scores

    assert module.training and module.rnn.training and not module.out.training
    assert not module.rnn._forward_hooks and not module.rnn._forward_pre_hooks
    assert torch.equal(random, torch.get_rng_state())
    torch.testing.assert_close(module.state_dict(), weights)
    nn.init.zeros_(module.out.weight)
    np.testing.assert_array_equal(network.replay([1, 2]).scores, before)
    assert wrap(module).digest != network.digest


class DropoutAlwaysOn(Plain):
    def steps(self, ids):
        return F.dropout(super().steps(ids))


class RandomStart(Plain):
    def steps(self, ids):
        return self.rnn(self.embed(ids), torch.randn(1, len(ids), HIDDEN))[0]


class KeepsItsState(Plain):
    total = 0

    def forward(self, ids):
        self.total += 1
        return super().forward(ids) * self.total


@pytest.mark.parametrize("style", [DropoutAlwaysOn, RandomStart, KeepsItsState])
def test_varying_outputs_are_refused(style):
    with pytest.raises(NetworkError, match=r"different outputs.*dropout.*random initial state"):
        wrap(style())


def test_a_kept_state_that_only_short_inputs_show_is_refused():
    class Lingers(styles.OneSentenceAtATime):
        hidden = torch.ones(1, HIDDEN)  # left from training, or the start?

        def forward(self, sentence):
            self.rnn.weight_hh_l0.data.clamp_(-0.02, 0.02)
            steps, self.hidden = self.rnn(self.embed(sentence).view(len(sentence), -1), self.hidden)
            return self.out(steps)

    with pytest.raises(NetworkError, match="kept from one call to the next"):
        wrap(Lingers())


def test_a_fault_in_large_batches_only_makes_a_black_box():
    class ReordersLargeBatches(Plain):
        def steps(self, ids):
            order = torch.arange(len(ids)).roll(len(ids) // 1000)
            return super().steps(ids[order])[order.argsort()]

    assert "in large batches" in wrap(ReordersLargeBatches()).description


def test_outputs_that_depend_on_the_batch_are_refused():
    class WrongAxis(Plain):
        def forward(self, ids):
            return super().forward(ids).softmax(0)

    with pytest.raises(NetworkError, match="other inputs in its batch"):
        wrap(WrongAxis())


def test_the_sample_can_reveal_a_black_box():
    class CountsARareRun(Plain):
        def forward(self, ids):
            return super().forward(ids) + ((ids == 1).cumprod(1).sum(1) > 30)[
                :, None
            ] * torch.arange(3)

    network = wrap(CountsARareRun())
    assert network.bind([["a", "b"]])[0] is network
    bound, sequences = network.bind([["a"], ["b"] * 31])
    assert not bound.offers(Capability.RESUME) and "sample" in bound.description
    whole = bound.answers(sequences, every_prefix=False)
    np.testing.assert_allclose(whole.scores[1], bound.replay(sequences[1]).scores[-1])


class Finishing(Plain):
    def __init__(self, finish):
        super().__init__()
        self.finish = finish

    def forward(self, ids):
        return self.finish(super().forward(ids))


@pytest.mark.parametrize(
    ("finish", "outputs", "probabilities"),
    [
        (lambda z: z[:, 0], None, torch.sigmoid),
        (lambda z: z[:, :1].sigmoid(), None, torch.sigmoid),
        (lambda z: F.logsigmoid(z[:, 0]), None, torch.sigmoid),
        (lambda z: z[:, 0].sigmoid() / 2, "probabilities", lambda z: z.sigmoid() / 2),
        (lambda z: z[:, 0], "sigmoid", torch.sigmoid),
    ],
)
def test_a_single_value_belongs_to_the_second_label(finish, outputs, probabilities):
    module, ids = Finishing(finish), torch.randint(TOKENS, (40, 3))
    network = wrap(module, labels=["no", "yes"], outputs=outputs)
    scores, top = network.answers(Sequences.from_matrix(ids.numpy()), every_prefix=False)
    second = probabilities(Plain.forward(module, ids)[:, 0]).detach().numpy()
    np.testing.assert_allclose(scores, np.stack([1 - second, second], axis=1), atol=1e-6)
    np.testing.assert_array_equal(top, second > 0.5)


@pytest.mark.parametrize(("finish", "outputs"), [(torch.sigmoid, None), (lambda z: z, "sigmoid")])
def test_independent_sigmoids_keep_their_values(finish, outputs):
    module = Finishing(finish)
    expected = Plain.forward(module, torch.tensor([[1, 2]])).sigmoid().detach()[0]
    scores = wrap(module, outputs=outputs).replay([1, 2]).scores[-1]
    np.testing.assert_allclose(scores, expected, atol=1e-6)


def test_small_logits_are_not_taken_for_probabilities():
    module = Plain()
    module.out = nn.Linear(HIDDEN, 1)
    module.out.weight.data /= 100
    module.out.bias.data[:] = 0.2
    assert wrap(module, labels=["no", "yes"]).replay([0]).top[-1] == 1


def test_ambiguous_or_wrongly_declared_outputs_are_refused():
    with pytest.raises(NetworkError, match="could be logits or probabilities"):
        wrap(Finishing(lambda z: z.sigmoid() / 2))
    with pytest.raises(NetworkError, match='does not fit outputs = "probabilities"'):
        wrap(Plain(), outputs="probabilities")


def test_the_top_label_comes_from_the_raw_output():
    tied = wrap(Finishing(lambda z: z * 0 + torch.tensor([-1.0, 2, 2])), input_axes="batch,time")
    barely = wrap(
        Finishing(lambda z: z * 0 + torch.tensor([-1.0, 0, 1e-12])), input_axes="batch,time"
    )
    assert tied.replay([0]).top[-1] == 1
    scores, top = barely.replay([0])
    assert scores[-1, 1] == scores[-1, 2] and top[-1] == 2


def test_one_of_several_results_must_be_named():
    module = Finishing(lambda z: {"topic": z, "mood": -z})
    with pytest.raises(NetworkError, match="output_key"):
        wrap(module)
    topic, mood = (wrap(module, output_key=key).replay([1]) for key in ("topic", "mood"))
    assert topic.scores[-1].argmin() == mood.top[-1]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"labels": list("wxyz")}, "does not fit 4 labels"),
        ({"labels": ["x"]}, "at least two labels"),
        ({"vocabulary": list("abcdefg")}, "7 tokens, but the embedding only 6"),
        ({"vocabulary": list("abcdea")}, "'a' stands twice"),
        ({"vocabulary": {"a": 1, "b": 2}}, "has the id 0"),
        ({"vocabulary": "vocab.txt"}, "must be a list"),
        ({"vocabulary": ()}, "either `vocabulary`"),
        ({"start": "<s>"}, "`start` is '<s>', which is not in the vocabulary"),
        ({"unknown": "a", "padding": "a"}, "both `unknown` and a marker"),
        ({"task": "clasifier"}, "Did you mean 'classifier'"),
        ({"tokeniser": "characters"}, "Did you mean 'tokenizer'"),
    ],
)
def test_options_that_do_not_fit_are_refused(options, message):
    with pytest.raises(NetworkError, match=message):
        wrap(Plain(), **options)


def test_an_unknown_argument_is_never_guessed():
    class NeedsMore(Plain):
        def forward(self, ids, author):
            return super().forward(ids)

    with pytest.raises(NetworkError, match="needs the argument 'author'"):
        wrap(NeedsMore())


def test_a_device_that_is_not_there_is_refused():
    assert wrap(Plain(), device="cpu").offers(Capability.RESUME)
    with pytest.raises(UsageError, match="'cuda:99' cannot be used"):
        wrap(Plain(), device="cuda:99")


def test_the_task_is_inferred():
    assert wrap(Plain()).task == "classifier"
    assert wrap(Plain(), vocabulary=NAMES, unused_rows=3).task == "classifier"
    assert wrap(styles.TimeMajorTagger()).task == "tagger"
    module = styles.TimeMajorTagger()
    module.out = nn.Linear(HIDDEN, TOKENS)
    model = wrap(module, labels=[*"abcde", "stop"], start="f", end="stop")
    assert (model.task, model.stop_label, model.answers_empty) == ("language-model", "stop", True)


@pytest.mark.filterwarnings("ignore:.*torch.jit.script")
def test_wrapped_and_scripted_modules_are_the_same_network():
    class Scriptable(nn.Module):
        def __init__(self):
            super().__init__()
            self.embed, self.rnn = nn.Embedding(TOKENS, WIDTH), nn.GRU(WIDTH, LABELS)

        def forward(self, ids):
            return self.rnn(self.embed(ids))[0][-1]

    module = Scriptable()
    plain = wrap(module)
    for other in map(wrap, (nn.DataParallel(module), torch.jit.script(module))):
        assert other.digest == plain.digest
        np.testing.assert_allclose(other.replay([1, 2]).scores, plain.replay([1, 2]).scores)
