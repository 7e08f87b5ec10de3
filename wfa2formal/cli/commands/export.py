from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from wfa2formal.cli import options


def export(
    file: options.AutomatonFile,
    output: Annotated[Path, Option("--output", "-o", metavar="DIR", help="The folder to fill.")],
    queries: Annotated[
        Path | None,
        Argument(metavar="[QUERIES]", help="A query file (.wq). Without one: models for any PCTL."),
    ] = None,
    format: Annotated[
        str, Option(metavar="NAME", help="prism, umb, drn, jani, dot, or one that a plug-in adds.")
    ] = "prism",
) -> None:
    """Write models and properties for PRISM and Storm, or a drawing."""
    from wfa2formal import exports
    from wfa2formal.cli.automaton_file import open_automaton

    manifest = exports.export(open_automaton(file), output, queries=queries, format=format)
    for model in manifest["models"]:
        size = f"{model['states']:,} states, {model['transitions']:,} transitions"
        print(f"{model['file']}: {model['kind']}, {size}")
        for command in model["commands"]:
            print(f"  {command}")
    print(f"Wrote {len(manifest['files']) + 1} files to {output}. Run the commands there.")
