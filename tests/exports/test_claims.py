from dataclasses import replace

import numpy as np
import pytest
import stormpy

from wfa2formal import check, export, from_arrays
from wfa2formal.automata import ScoreRanges

# After "a", the score of y is 0.7 on average, and between 0.6 and 0.95.
MIXED = replace(
    from_arrays([[1, 0]] * 2, [[0.9, 0.1], [0.3, 0.7]], tokens="ab", labels="xy"),
    ranges=ScoreRanges(
        *np.array([[[0.9, 0.1, 0.8], [0.05, 0.6, 0.2]], [[0.9, 0.1, 0.8], [0.4, 0.95, 0.9]]])
    ),
)


@pytest.mark.parametrize(
    ("claim", "verdict", "values"),
    [
        ("certain(always score(y) < 0.9)", "unknown", [0, 1]),
        ("possible(finally score(y) > 0.65)", "unknown", [0, 1]),
        ("probability(eventually score(y) > 0.9) over any{2} <= 0.5", "unknown", [0.75, 0]),
        ("expected_steps(score(y) > 0.65) over any{2} <= 1.6", "unknown", [2, 1.5]),
        ("probability(eventually score(y) > 0.9) over any{2} <= 0.8", "holds", [0]),
    ],
)
def test_an_unsettled_claim_is_exported_at_its_worst_and_best(
    tmp_path, storm_model, claim, verdict, values
):
    claim = f"q: {claim}"
    assert check(MIXED, claim)[0].verdict == verdict
    [record] = export(MIXED, tmp_path, claim)["queries"]
    found = []
    for entry in filter(None, [record, record.get("at_best")]):
        model = storm_model(tmp_path / entry["model"])
        result = stormpy.model_checking(model, stormpy.parse_property(entry["storm"]))
        found.append(result.get_value(model.initial_states[0]))
    assert found == pytest.approx(values)
    assert ("unknown" in record["note"]) == (verdict == "unknown")
