import numpy as np
import pytest

from wfa2formal.errors import NetworkError, SampleError, UsageError
from wfa2formal.extraction.learning import LearningAnalysis, learning_analysis
from wfa2formal.networks import Network

SAMPLE, TARGETS, LABELS = ["a b a", "a"], ["x y y", "x"], ("x", "y")


def tagger(says_y, labels=LABELS):
    def scores(tokens):
        return [0.2, 0.8] if says_y(tokens) else [0.8, 0.2]

    return Network.from_function(scores, vocabulary=["a", "b"], labels=labels, task="tagger")


@pytest.fixture
def analysis():
    checkpoints = {
        50: tagger(lambda tokens: "b" in tokens),
        0: tagger(lambda tokens: True),
        10: tagger(lambda tokens: False),
        20: tagger(lambda tokens: tokens[-1] == "b"),
    }
    return learning_analysis(checkpoints, SAMPLE, TARGETS)


def test_errors_and_curve_by_hand(analysis):
    right, wrong = 0.08**0.5, 1.28**0.5
    assert analysis.steps.tolist() == [0, 10, 20, 50]
    assert analysis.errors[2] == pytest.approx([right, right, wrong, right])
    assert analysis.curve == pytest.approx([2.72, 2.72, 1.52, 0.32])


def test_a_label_is_learned_when_it_stays_right(analysis):
    assert analysis.accuracy["y"].tolist() == [1, 0, 0.5, 1]
    assert list(analysis.learned.items()) == [("x", 10), ("y", 50)]
    assert list(analysis.cases.items()) == [(("a", "x"), 10), (("b", "y"), 20), (("a", "y"), 50)]


def test_raw_outputs_are_taken_as_they_are():
    untrained = LearningAnalysis.from_outputs(
        {0: np.full((4, 3), 0.5)}, SAMPLE, TARGETS, labels=["x", "y", "z"]
    )
    assert untrained.errors[0] == pytest.approx([0.75**0.5] * 4)
    assert str(untrained) == "x: learned at 0\ny: not learned"


def test_the_figure_shows_the_data(analysis):
    curve, accuracy, patterns = analysis.figure(at=[20]).axes
    assert curve.lines[0].get_ydata() == pytest.approx(analysis.curve)
    assert [text.get_text() for text in accuracy.get_legend().get_texts()] == ["x: 10", "y: 50"]
    heights = [segment[1, 1] for segment in patterns.collections[0].get_segments()]
    assert heights == pytest.approx(analysis.errors[2])


def test_labels_are_not_read_as_formulas(tmp_path):
    labels = [r"$\nonsense{$", "_y"]
    analysis = LearningAnalysis.from_outputs({0: np.eye(2)}, ["a b"], [labels], labels=labels)
    analysis.plot(tmp_path / "learning.svg")
    assert "_y: 0" in (tmp_path / "learning.svg").read_text()


def test_bad_plots_are_refused(analysis, tmp_path):
    with pytest.raises(UsageError, match="must end in"):
        analysis.plot(tmp_path / "learning.doc")
    with pytest.raises(UsageError, match="step 7"):
        analysis.figure(at=[7])


@pytest.mark.parametrize(
    ("targets", "message"),
    [(["x y y"], "1 rows"), (["x y", "x"], "3 tokens and 2 targets"), (["x y y", "w"], "'w'")],
)
def test_targets_must_fit_the_sample(targets, message):
    with pytest.raises(SampleError, match=message):
        learning_analysis({0: tagger(bool)}, SAMPLE, targets)


def test_bad_checkpoints_are_refused():
    one, other = tagger(bool), tagger(bool, labels=("y", "x"))
    with pytest.raises(NetworkError, match="0 and 1 differ"):
        learning_analysis({0: one, 1: other}, SAMPLE, TARGETS)
    with pytest.raises(UsageError, match="Two checkpoints"):
        learning_analysis([(0, one), (0, one)], SAMPLE, TARGETS)
    with pytest.raises(UsageError, match="at least one"):
        learning_analysis({}, SAMPLE, TARGETS)
    with pytest.raises(NetworkError, match="finite outputs"):
        LearningAnalysis.from_outputs({0: np.full((4, 2), np.nan)}, SAMPLE, TARGETS, labels=LABELS)
