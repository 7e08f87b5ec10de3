"""The default method's numerical parts, each against a plain computation."""

import random
from dataclasses import replace

import numpy as np
import pytest

from tests.automata.outputs import step_outputs
from tests.oracles import random_automaton
from wfa2formal.extraction.auto import tuning
from wfa2formal.extraction.auto.geometry import cluster, mixtures
from wfa2formal.extraction.auto.sharing import shared_targets
from wfa2formal.extraction.auto.variants import Supply
from wfa2formal.nearest import nearest
from wfa2formal.sequences import Sequences


def test_clusters_find_separate_clumps_and_never_mix_groups():
    rng = np.random.default_rng(0)
    clump, groups = rng.integers(4, size=400), rng.integers(2, size=400)
    points = (np.eye(4)[clump] * 10 + rng.normal(size=(400, 4)) / 10).astype(np.float32)
    member = cluster(points, np.ones(400), groups, 8, polish=3)
    assert len({*zip(member, clump, groups, strict=True)}) == len({*member}) == 8


def test_shared_targets_are_the_means_of_near_points_and_favour_busy_cells():
    rng = np.random.default_rng(0)
    points, use = rng.random((20_000, 2), np.float32), np.ones(20_000)
    use[:10] = 1e6
    targets, row = shared_targets(points.__getitem__, use, 400, rng)
    assert len(targets) == len(np.unique(row)) <= 400
    for number in range(0, len(targets), 37):
        mean = np.average(points[row == number], axis=0, weights=use[row == number])
        assert targets[number] == pytest.approx(mean, abs=1e-5)
    distances = np.linalg.norm(targets[row] - points, axis=1)
    assert distances[:10].max() < 1e-3
    assert distances.mean() < 0.03  # a square of a 400th of the area has sides of 0.05


def test_identical_points_stay_in_one_cluster():
    points = np.repeat(np.float32([[1, 2], [5, 5]]), 20, axis=0)
    assert cluster(points, np.ones(40), np.zeros(40, int), 10, polish=1).max() == 1


def test_a_mixture_keeps_the_mean_that_rounding_loses():
    anchors = np.float32([[x, y] for x in range(5) for y in range(5)])
    points = np.random.default_rng(0).uniform(0, 4, (300, 2)).astype(np.float32)
    first = nearest(points, anchors)
    rows = mixtures(points, anchors)
    assert np.abs(rows @ anchors - points).mean() < np.abs(anchors[first] - points).mean() / 5
    assert (mixtures(anchors, anchors).toarray() == np.eye(25)).all()


def test_variants_are_new_but_keep_the_samples_habits():
    rng = np.random.default_rng(0)
    # Even and odd tokens alternate.
    sample = Sequences.from_matrix(2 * rng.integers(3, size=(200, 20)) + np.arange(20) % 2)
    variants = Supply(sample, 6, rng).variants(4000)
    assert len({tuple(row) for row in variants} - {tuple(row) for row in sample}) > 100
    assert np.mean([np.mean(np.diff(row) % 2) for row in variants]) > 0.95


@pytest.mark.parametrize("seed", range(3))
def test_the_tuning_gradient_matches_finite_differences(seed, monkeypatch):
    monkeypatch.setattr(tuning, "LEAST_MASS", 1e-12)
    rng, automaton = np.random.default_rng(seed), random_automaton(random.Random(seed), states=5)
    inputs = Sequences.of(rng.integers(3, size=length) for length in (4, 1, 6, 3))
    labels, weight = np.unique(automaton.top), np.zeros(inputs.prefix_count)
    weight[inputs.steps], top = 1, rng.choice(labels, inputs.prefix_count)
    rows, direction = automaton.rows, rng.normal(size=automaton.rows.nnz)

    def likelihood(distance):
        moved = rows.copy()
        moved.data *= np.exp(distance * direction)
        outputs = step_outputs(replace(automaton, rows=tuning.normalised(moved)), inputs)
        odds = np.exp(tuning.SHARPNESS * outputs)
        return weight @ np.log(odds[np.arange(len(top)), top] / odds[:, labels].sum(axis=1))

    gradient = tuning._Tuner(automaton, rng)._gradient(inputs, weight, top) * rows.data
    slope = (likelihood(1e-5) - likelihood(-1e-5)) / 2e-5
    assert tuning.SHARPNESS * gradient @ direction == pytest.approx(slope, rel=1e-3)
