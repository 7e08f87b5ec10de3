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
    from wfa2formal.cli.automaton_file import open_to_read_text
    from wfa2formal.report.spelling import visible
    from wfa2formal.samples import read_sequences
    from wfa2formal.samples.stream import arriving

    automaton = open_to_read_text(file, card)
    names = {label: visible(label) for label in automaton.labels}  # a line break would shift lines
    for part in arriving(column) if str(sample) == "-" else [read_sequences(sample, column=column)]:
        rows = automaton.predict_steps(part) if steps else [[it] for it in automaton.predict(part)]
        print("\n".join("\t".join(map(names.__getitem__, row)) for row in rows), flush=True)
