"""Arguments and options that several commands share."""

import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

AutomatonFile = Annotated[Path, Argument(metavar="FILE", help="An automaton (.wfa).")]
Card = Annotated[Path, Argument(metavar="CARD", help="A network card (.toml).")]
SampleFile = Annotated[
    Path, Argument(metavar="SAMPLE", help="Input sequences, or - for standard input.")
]
QueryFile = Annotated[Path, Argument(metavar="QUERIES", help="A query file (.wq).")]
Reports = Annotated[
    list[Path] | None,
    Option(metavar="PATH", help="Write a .html, .md, .json or .xml (JUnit) report; repeatable."),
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
Clock = Annotated[
    int | None,
    Option(metavar="STEPS", help="States count this many steps, so `observed` keeps lengths."),
]
TokenizerCard = Annotated[
    Path | None, Option("--card", help="The network's card, if its tokenizer is a Python function.")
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


def _extraction(
    *,
    kind: Kind = None,
    method: Method = "auto",
    states: States = None,
    seed: Seed = 0,
    time_budget: TimeBudget = None,
    clock: Clock = None,
    top_k: TopK = None,
    levels: Levels = None,
    clusters: Clusters = None,
    context: Context = None,
    fill: Fill = None,
    features: Features = None,
    resolution: Resolution = None,
) -> None:
    """The keywords of `extract`, as options."""


def with_extraction(command: Callable[..., None]) -> Callable[..., None]:
    """Offer the options of extraction in place of a command's `**` parameter.

    An option that the command declares itself stays as it is there.
    """
    *own, _ = inspect.signature(command).parameters.values()
    names = {parameter.name for parameter in own}
    shared = inspect.signature(_extraction).parameters.values()
    added = [parameter for parameter in shared if parameter.name not in names]
    command.__signature__ = inspect.Signature([*own, *added])  # type: ignore[attr-defined]
    command.__annotations__ = _extraction.__annotations__ | command.__annotations__
    return command
