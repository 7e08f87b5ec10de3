import pytest

from wfa2formal import check, from_arrays


@pytest.mark.parametrize("ending", ["md", "html", "json"])
def test_a_report_names_the_solvers_method_and_precision(tmp_path, ending):
    parity = from_arrays([[1], [0]], [0, 1], tokens=["a"], labels=["even", "odd"])
    check(parity, "q: probability(finally odd) over any{3}").write(path := tmp_path / f"r.{ending}")
    text = path.read_text(encoding="utf-8")
    assert "topological, in sound mode" in text and "1e-09" in text
