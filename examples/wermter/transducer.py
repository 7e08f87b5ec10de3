"""Train Wermter's 7-3-3 Elman network, watch it learn, and turn it into a transducer.

Run `python examples/wermter/transducer.py FOLDER`; the plot, machine and report go into FOLDER.
"""

import argparse
from collections.abc import Iterator
from itertools import cycle, islice
from pathlib import Path

import numpy as np
from scipy.special import expit

import wfa2formal as w2f

HERE = Path(__file__).parent
CATEGORIES = ("noun", "verb", "adverb", "adjective", "preposition", "determiner", "pronoun")
GROUPS = ("ng", "vg", "pg")
HIDDEN = 3
LEARNING_RATE, MOMENTUM = 0.05, 0.9
CHECKPOINTS = 60


class Elman:
    """Sigmoid hidden and output units. Its first three methods make it a wfa2formal stepper."""

    def __init__(self, seed: int) -> None:
        rng = np.random.default_rng(seed)
        # In each layer the last row is the bias.
        self.lower = rng.uniform(-0.1, 0.1, (len(CATEGORIES) + HIDDEN + 1, HIDDEN))
        self.upper = rng.uniform(-0.1, 0.1, (HIDDEN + 1, len(GROUPS)))

    def initial_state(self, count: int) -> np.ndarray:
        return np.full((count, HIDDEN), 0.5)

    def step(self, states: np.ndarray, tokens: np.ndarray) -> np.ndarray:
        return expit(self.lower[tokens] + states @ self.lower[-1 - HIDDEN : -1] + self.lower[-1])

    def output(self, states: np.ndarray) -> np.ndarray:
        return expit(states @ self.upper[:-1] + self.upper[-1])

    def outputs(self, sentences: list[list[str]]) -> np.ndarray:
        """A row for each word."""
        rows = []
        for sentence in sentences:
            state = self.initial_state(1)
            for category in sentence:
                state = self.step(state, np.array([CATEGORIES.index(category)]))
                rows.append(self.output(state)[0])
        return np.array(rows)

    def train(self, sentences: list[list[str]], targets: list[list[str]]) -> Iterator[None]:
        """Learn one word after another, for ever. The context counts as input, as in Elman."""
        inputs, outputs = np.eye(len(CATEGORIES)), np.eye(len(GROUPS))
        lower_change, upper_change = np.zeros_like(self.lower), np.zeros_like(self.upper)
        for sentence, groups in cycle(zip(sentences, targets, strict=True)):
            hidden = self.initial_state(1)[0]
            for category, group in zip(sentence, groups, strict=True):
                below = np.concatenate([inputs[CATEGORIES.index(category)], hidden, [1]])
                hidden = expit(below @ self.lower)
                output = self.output(hidden)
                output_delta = (outputs[GROUPS.index(group)] - output) * output * (1 - output)
                hidden_delta = self.upper[:-1] @ output_delta * hidden * (1 - hidden)
                upper_change = MOMENTUM * upper_change + np.outer([*hidden, 1], output_delta)
                lower_change = MOMENTUM * lower_change + np.outer(below, hidden_delta)
                self.upper += LEARNING_RATE * upper_change
                self.lower += LEARNING_RATE * lower_change
                yield


def read_corpus() -> list[list[list[str]]]:
    """The words, the categories and the groups, each as a list of sentences."""
    lines = (HERE / "corpus.txt").read_text(encoding="utf-8").splitlines()
    rows = [[word.split("/") for word in line.split()] for line in lines if line[0] != "#"]
    return [[[word[field] for word in row] for row in rows] for field in range(3)]


def checkpoints(
    elman: Elman, sentences: list[list[str]], targets: list[list[str]], words: int
) -> Iterator[tuple[int, np.ndarray]]:
    """Train, and give the outputs at ever longer intervals."""
    training, done = elman.train(sentences, targets), 0
    spaced = np.geomspace(10, words, CHECKPOINTS).round().astype(int).tolist()
    for step in sorted({0, 100, *spaced}):
        done += sum(1 for _ in islice(training, step - done))
        yield step, elman.outputs(sentences)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--words", type=int, default=200_000, help="how long to train")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    arguments.folder.mkdir(parents=True, exist_ok=True)
    words, sentences, targets = read_corpus()

    elman = Elman(arguments.seed)
    outputs = checkpoints(elman, sentences, targets, arguments.words)
    analysis = w2f.LearningAnalysis.from_outputs(outputs, sentences, targets, labels=GROUPS)
    analysis.plot(arguments.folder / "learning.png", at=[0, 100, arguments.words])
    print(f"Mean error before training: {analysis.errors[0].mean():.3f}")
    print(f"\nWords of training until each group stayed right:\n{analysis}")
    print("\nThe same for each case:")
    for (category, group), step in analysis.cases.items():
        print(f"{category}:{group}", "not learned" if step is None else f"{step:,}")

    network = w2f.Network.from_stepper(
        elman, vocabulary=CATEGORIES, labels=GROUPS, task="tagger", outputs="sigmoid"
    )
    transducer = w2f.extract(network, sentences, method="corners")
    transducer.save(arguments.folder / "transducer.wfa")
    print(f"\n{w2f.edge_listing(transducer)}", *transducer.provenance.notes, sep="\n")
    agreement = w2f.score(transducer, network, sentences).consistency_rate
    print(f"It agrees with the network on {agreement:.0%} of the corpus.\n")

    print(" ".join(words[0]))
    [groups] = transducer.predict_steps(sentences[:1])
    print(*map("{}:{}".format, sentences[0], groups), end="\n\n")

    results = w2f.verify(network, sentences, HERE / "queries.wq", automaton=transducer, rounds=0)
    print(results)
    results.write(arguments.folder / "report.html")


if __name__ == "__main__":
    main()
