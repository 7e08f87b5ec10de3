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
    """Print the automaton's label for each sequence."""
    from wfa2formal.cli.automaton_file import open_to_read_text
    from wfa2formal.report.spelling import visible
    from wfa2formal.samples import read_sequences

    automaton = open_to_read_text(file, card)
    sequences = read_sequences(sample, column=column)
    names = {label: visible(label) for label in automaton.labels}  # a line break would shift lines
    if steps:
        lines = ("\t".join(map(names.__getitem__, it)) for it in automaton.predict_steps(sequences))
    else:
        lines = (names[label] for label in automaton.predict(sequences))
    print("\n".join(lines))
