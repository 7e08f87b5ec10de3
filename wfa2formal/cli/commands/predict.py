from typing import Annotated

from typer import Option

from wfa2formal.cli import options


def predict(
    file: options.AutomatonFile,
    sample: options.SampleFile,
    steps: Annotated[bool, Option("--steps", help="Tab-separated labels, one per step.")] = False,
    column: options.Column = None,
    card: options.TokenizerCard = None,
) -> None:
    """Print the automaton's label for each sequence. Lines of - are answered as they come."""
    from wfa2formal.alphabet import Sample
    from wfa2formal.cli.automaton_file import open_to_read_text
    from wfa2formal.report.spelling import visible
    from wfa2formal.samples import read_sequences
    from wfa2formal.samples.stream import answered

    automaton = open_to_read_text(file, card)
    names = {label: visible(label) for label in automaton.labels}  # a line break would shift lines

    def lines(part: Sample) -> list[str]:
        rows = automaton.predict_steps(part) if steps else [[it] for it in automaton.predict(part)]
        return ["\t".join(map(names.__getitem__, row)) + "\n" for row in rows]

    piped = str(sample) == "-"
    for part in (
        answered(column, lines) if piped else [lines(read_sequences(sample, column=column))]
    ):
        print("".join(part), end="", flush=True)
