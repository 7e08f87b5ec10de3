"""Arguments and options that several commands share."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

AutomatonFile = Annotated[Path, Argument(metavar="FILE", help="An automaton (.wfa).")]
Card = Annotated[Path, Argument(metavar="CARD", help="A network card (.toml).")]
SampleFile = Annotated[
    Path, Argument(metavar="SAMPLE", help="Input sequences, or - for standard input.")
]
AsJson = Annotated[bool, Option("--json", help="Print JSON.")]
Column = Annotated[
    str | None, Option(help="The sample's column or field that holds the text. [default: text]")
]
Device = Annotated[str, Option(help="Where the network runs, such as cuda.")]

Kind = Annotated[
    Literal["wfa", "moore"] | None,
    Option(help="A weighted automaton or a deterministic Moore machine. [default: wfa]"),
]
Method = Annotated[
    Literal["auto", "paper", "corners"],
    Option(help="paper is Zhang et al.'s method, and corners is Wermter's."),
]
States = Annotated[
    int | None, Option(help="At most this many states. [default: chosen on held-out sequences]")
]
Seed = Annotated[int, Option(help="The same seed gives the same result.")]
TimeBudget = Annotated[
    float | None, Option(metavar="SECONDS", help="Stop adding states after this long.")
]
TopK = Annotated[int | None, Option(help="paper: labels in a confidence pattern.")]
Levels = Annotated[int | None, Option(help="paper: confidence intervals in a pattern.")]
Clusters = Annotated[int | None, Option(help="paper: this many clusters, whatever the patterns.")]
Context = Annotated[int | None, Option(help="paper: clusters in a state; 1 means no context.")]
Fill = Annotated[
    Literal["synonym", "uniform"] | None, Option(help="paper: the row of an unseen token.")
]
Features = Annotated[Literal["hidden", "output"] | None, Option(help="paper: what to cluster.")]
Resolution = Annotated[int | None, Option(help="corners: points along each axis. [default: 2]")]
