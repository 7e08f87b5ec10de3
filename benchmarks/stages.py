"""Running each search for a witness by itself, to see what it adds to the others."""

from unittest.mock import patch

from harness import print_header, print_row

import wfa2formal as w2f
from wfa2formal.verification import session
from wfa2formal.verification.stages import STAGES
from wfa2formal.verification.stages.searching import Search
from wfa2formal.verification.surrogate import Surrogate

BY_NAME = {type(stage).__name__: stage for stage in STAGES}
SEARCHES = [name for name, stage in BY_NAME.items() if isinstance(stage, Search)]
NEEDS = {"TokenEdits": ["Repetitions"]}  # it has nothing to edit otherwise


def alone(network, sample, query, **options):
    """For each search, the length of its witness after shrinking, or None."""
    lengths, automaton = {}, None
    for name in SEARCHES:
        stages = [BY_NAME[it] for it in (*NEEDS.get(name, ()), name, "Shrinking")]
        unsolved = [w2f.Result(name="q", query=None)]
        with (
            patch.object(session, "STAGES", stages),
            patch.object(Surrogate, "values", return_value=unsolved),
        ):
            results = w2f.verify(network, sample, query, automaton=automaton, **options)
        [result], automaton = results, automaton or results.surrogate
        own = any(one.witnesses for one in result.attempts if one.method == BY_NAME[name].name)
        lengths[name] = len(result.witness) if own else None
    return lengths


def print_contributions(runs):
    if not runs:
        return
    print_header("search", "found", "alone found it", "alone found the shortest")
    found = [{name: length for name, length in run.items() if length is not None} for run in runs]
    best = [[name for name in run if run[name] == min(run.values())] for run in found]
    for name in SEARCHES:
        only = sum(list(run) == [name] for run in found)
        print_row(name, sum(name in run for run in found), only, best.count([name]))
