import random
import re
from dataclasses import replace
from pathlib import Path

import pytest

import wfa2formal as w2f
from tests.oracles import random_automaton
from tests.verification import networks
from wfa2formal.api.automata import InteractiveAutomaton

DOCS = Path(__file__).parents[2] / "docs"
WORDS = "today says new report rangers win again stocks fall on oil prices"
TOPICS = ("health", "sport", "business", "sci tech")
NEWS = random_automaton(random.Random(0), states=6, tokens=WORDS.split(), labels=TOPICS)
WRITER = replace(
    random_automaton(random.Random(0), tokens=WORDS.split(), labels=(*WORDS.split(), "</s>")),
    task="language-model",
    stop_label="</s>",
)


def blocks(page, language):
    return re.findall(f"```{language}\n(.*?)```", (DOCS / page).read_text(), re.DOTALL)


def table_examples(heading):
    section = (DOCS / "queries.md").read_text().split(f"## {heading}\n")[1].split("\n## ")[0]
    cells = re.findall(r"^\| (`.*?) \| ", section, re.MULTILINE)
    return [code.replace("\\|", "|") for code in re.findall("`(.*?)`", " ".join(cells))]


@pytest.fixture
def run(ask, tmp_path):
    (tmp_path / "words.txt").write_text("oil\nreport\n")
    (tmp_path / "synonyms.txt").write_text("stocks prices\ntoday again\n")
    (tmp_path / "test.txt").write_text("stocks fall\nrangers win again\n")

    def run(text):
        (tmp_path / "page.wq").write_text(text)
        if re.search(r"for row|other\(", text):
            old, new = (
                networks.elman(seed, 12, 4).network(WORDS.split(), TOPICS) for seed in (0, 1)
            )
            against = new if "other(" in text else None
            results = w2f.verify(old, [WORDS], tmp_path / "page.wq", against=against, states=4)
            assert all(result.network for result in results)
            return
        results = ask(
            WRITER if re.search("generated|foreseen", text) else NEWS, tmp_path / "page.wq"
        )
        assert len(results) == len(re.findall(r"^\w+:", text, re.MULTILINE))
        for result in results:
            assert result.value is not None or "probability 0" in result.notes[0]

    return run


@pytest.mark.parametrize("page", ["queries.md", "cookbook.md", "rows.md", "two-networks.md"])
def test_query_files(run, page):
    assert blocks(page, "wq")
    for block in blocks(page, "wq"):
        run(block)


def test_the_tables_of_the_reference(run):
    formulas = table_examples("Conditions on a step") + table_examples("Formulas")
    patterns = table_examples("Inputs")[2:]
    assert len(formulas) > 15 and len(patterns) > 10
    queries = [f"possible({formula})" for formula in formulas]
    queries += [f"possible(health) over {pattern}" for pattern in patterns]
    numbered = "".join(f"q{n}: {query}\n" for n, query in enumerate(queries))
    run(blocks("queries.md", "wq")[0] + numbered)


def test_the_python_example(ask):
    names = {"automaton": InteractiveAutomaton.of(NEWS)}
    exec("".join(blocks("cookbook.md", "python")), names)
    assert names["label"] == NEWS.predict(["stocks fall on oil prices"])[0]
    checked = ask(NEWS, "q: probability(eventually health within 5)")["q"].value
    assert names["by_step"][5] == names["by_state"][NEWS.start] == pytest.approx(checked)
