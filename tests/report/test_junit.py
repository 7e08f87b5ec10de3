from xml.etree import ElementTree

from wfa2formal import check, from_arrays


def test_suites_and_cases_have_a_time(tmp_path):
    parity = from_arrays([[1], [0]], [0, 1], tokens=["a"], labels=["even", "odd"])
    results = check(parity, "q: possible(finally odd)")
    results.write(tmp_path / "junit.xml")
    elements = ElementTree.parse(tmp_path / "junit.xml").iter()
    times = {it.tag: it.get("time") for it in elements if it.tag.startswith("test")}
    assert results[0].seconds > 0
    assert times == dict.fromkeys(
        ["testsuites", "testsuite", "testcase"], f"{results[0].seconds:.3f}"
    )
