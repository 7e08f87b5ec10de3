"""Drawing texts from a language model itself."""

from __future__ import annotations

import numpy as np

from wfa2formal.errors import QueryError
from wfa2formal.query import Follower, Query
from wfa2formal.sequences import Sequences
from wfa2formal.verification.inputs import pick
from wfa2formal.verification.runs import Runs
from wfa2formal.verification.subject import Subject
from wfa2formal.verification.tally import Tally, followed

LONGEST_TEXT = 1000  # tokens; a text that is still unsettled then is cut
_STOP, _NEVER = -1, -2


def generate(
    subject: Subject, query: Query, count: int, rng: np.random.Generator, tally: Tally
) -> Sequences:
    """Count the outcomes of that many texts. Returns a few, each as far as it was needed."""
    network, follower = subject.network, Follower(followed(query))
    meanings = network.alphabet.ids | {network.stop_label: _STOP}
    token_of = np.array([meanings.get(label, _NEVER) for label in network.labels])
    runs, rows, texts = Runs.start(subject), np.zeros(count, np.int64), []
    while True:
        weights = runs.outputs.scores[rows] * (token_of != _NEVER)
        if not weights.any(axis=1).all():
            raise QueryError(
                "`generated` has nothing to draw: after some text, the network gives every token "
                "and the end a probability of 0. Use `observed` or a pattern."
            )
        tokens, states = token_of[pick(weights, rng)], runs.monitor[rows]
        done = (tokens == _STOP) | follower.monitor.settled[states].all(axis=1)
        tally.add(follower.monitor.accepting[states[done]], runs.trail.depth)
        texts.append(runs.trail.inputs(rows[done][:16]))
        if done.all() or runs.trail.depth == LONGEST_TEXT or subject.out_of_time:
            tally.add_cut(int((~done).sum()), runs.trail.depth)
            return Sequences.chain(*texts)
        runs = runs.extended(subject, follower, rows[~done], tokens[~done])
        rows = np.arange(len(runs.monitor))
