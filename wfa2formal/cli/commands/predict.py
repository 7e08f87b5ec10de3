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
    from wfa2formal.samples import read_sequences

    automaton = open_to_read_text(file, card)
    sequences = read_sequences(sample, column=column)
    lines = (
        map("\t".join, automaton.predict_steps(sequences))
        if steps
        else automaton.predict(sequences)
    )
    print("\n".join(lines))
