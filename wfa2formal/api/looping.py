"""`closed_loop`: a recurrent policy in its PRISM environment."""

import os
from collections.abc import Mapping
from contextlib import nullcontext
from pathlib import Path
from typing import Any

from wfa2formal.api.results import Results
from wfa2formal.errors import LimitError, UsageError, suggestion
from wfa2formal.files import FilePath
from wfa2formal.loops import LoopSession
from wfa2formal.loops.export import export_loop
from wfa2formal.networks import Network, require_network
from wfa2formal.options import LOOP_OPTIONS, VerificationOptions, taking
from wfa2formal.threads import cores_for_the_network, one_core

SMALL_STATE = 512  # numbers; a step of a larger network gains from threads


@taking(VerificationOptions, only=LOOP_OPTIONS)
@cores_for_the_network()
def closed_loop(
    network: Network,
    environment: FilePath,
    queries: FilePath,
    *,
    constants: Mapping[str, bool | float | str] | None = None,
    sample_actions: bool = False,
    export: FilePath | None = None,
    **options: Any,
) -> Results:
    """Answer queries about a policy that acts in the PRISM `pomdp` or `mdp` at a path.

    `constants` gives the file's undefined ones. With `sample_actions` the policy draws each action
    by its scores. `export` is a folder for environment and controller as one PRISM model.

    >>> from tempfile import TemporaryDirectory
    >>> text = '''mdp module coin s : [0..2]; [toss] s=0 -> 0.25:(s'=1) + 0.75:(s'=2);
    ...           [] s>0 -> true; endmodule label "won" = s=1;'''
    >>> keys = {"vocabulary": ["s=0"], "labels": ["toss", "wait"]}
    >>> policy = Network.from_function(lambda _: [1.0, 0.0], **keys)
    >>> with TemporaryDirectory() as folder:
    ...     _ = (path := Path(folder, "coin.prism")).write_text(text)
    ...     [result] = closed_loop(policy, path, 'q: probability(eventually env("won")) < 0.3')
    >>> result.verdict, result.evidence, round(result.value, 6)
    ('holds', 'proved', 0.25)
    """
    require_network(network)
    for name in options.keys() - {*LOOP_OPTIONS}:
        raise UsageError(f"`closed_loop` has no option {name!r}.{suggestion(name, LOOP_OPTIONS)}")
    if not isinstance(environment, str | os.PathLike) or "\n" in str(environment):
        raise UsageError("The environment is the path of a PRISM file. Write the model to one.")
    if not isinstance(constants, Mapping | None):
        raise UsageError(f"`constants` must be a dict such as {{'N': 4}}, not {constants!r}.")
    settings = VerificationOptions.of(options)
    with one_core() if network.cost.width <= SMALL_STATE else nullcontext():
        session = LoopSession(
            network, Path(environment), queries, constants or {}, bool(sample_actions), settings
        )
        found = session.run()
    if export is not None:
        if session.controller is None:
            raise LimitError("The time budget ran out before a controller was made. Allow more.")
        export_loop(session.controller, session.referees, export)
    return Results.of(found)
