import re
from collections import Counter
from graphlib import TopologicalSorter
from pathlib import Path

import grimp

import wfa2formal


def test_no_module_imports_itself_by_any_route():
    graph = grimp.build_graph("wfa2formal", cache_dir=None)
    imports = {name: graph.find_modules_directly_imported_by(name) for name in graph.modules}
    assert len(list(TopologicalSorter(imports).static_order())) == len(imports)


def test_no_two_classes_share_a_name():
    sources = Path(wfa2formal.__file__).parent.rglob("*.py")
    text = "".join(path.read_text(encoding="utf-8") for path in sources)
    counts = Counter(re.findall(r"^class (\w+)", text, re.MULTILINE))
    assert len(counts) > 100 and [name for name in counts if counts[name] > 1] == []
