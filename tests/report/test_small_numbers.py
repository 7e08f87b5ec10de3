"""Chances near 0 and near 1, in words and on a scale."""

import numpy as np
import pytest

from wfa2formal.report.plots import LogAxis
from wfa2formal.report.spelling import number


@pytest.mark.parametrize(
    "values", [[1e-16], [3e-7, 0, 2e-5], [5e-200, 1], [1e-4, 1e-3], [2e-9] * 2]
)
def test_a_log_axis_keeps_small_numbers_apart_from_zero_and_in_order(values):
    axis = LogAxis.spanning(values)
    ticks = list(map(axis.place, axis.ticks))
    assert 3 <= len(ticks) <= 6 and axis.ticks[1] <= min(filter(None, values))
    assert ticks == pytest.approx(np.linspace(0, 100, len(ticks)), abs=0.01)
    assert axis.place(max(values) / 2) < axis.place(max(values)) <= 100


def test_a_number_near_one_is_not_rounded_onto_its_threshold():
    assert number(1 - 1.0004e-9, digits=3) == "1 - 1e-09"
    assert number(1 - 1.0004e-9, digits=3, apart_from=[1 - 1e-9]) == "1 - 1.0004e-09"
