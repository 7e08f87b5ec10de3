"""Questions about a ball around each row of vectors. Each stage takes the rows still open."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from wfa2formal.alphabet.features import Box
from wfa2formal.networks.bounds.graph import Unbounded
from wfa2formal.progress import Progress
from wfa2formal.query.vector_inputs import Balls
from wfa2formal.results import VERDICTS, Doubt, RowResult
from wfa2formal.verification.boxes.attack import Attack, Hit
from wfa2formal.verification.boxes.deciding import Decider
from wfa2formal.verification.boxes.goals import Goal
from wfa2formal.verification.boxes.proving import Prover
from wfa2formal.verification.case import Case
from wfa2formal.verification.findings import Finding, Obstacle, Tried
from wfa2formal.verification.stages.stage import Stage

LEAST_CALLS = 2000  # for a row; fewer would hardly be a search
OCTAVES, HALVINGS = 4, 5  # a certified radius is sought within 16 times the asked one, to 9%


@dataclass(frozen=True)
class _Rows:
    """Some rows of one length."""

    case: Case
    balls: Balls
    goal: Goal
    results: list[RowResult]
    vectors: np.ndarray  # (rows, length, features)
    labels: np.ndarray  # (rows, networks)

    @property
    def boxes(self) -> Box:
        return self.balls.around(self.vectors)

    def proved(self, place: int) -> RowResult:
        verdict = VERDICTS[self.case.query.question.minimises]
        return self.certified(replace(self.results[place], verdict=verdict), 1.0)

    def certified(self, result: RowResult, times: float) -> RowResult:
        radius = self.balls.radius_times(times)
        return replace(result, certified_radius=radius, certified_times=times)

    def witnessed(self, place: int, hit: Hit) -> RowResult:
        label, other_label = self.case.runner.named(hit.tops)
        return replace(
            self.results[place],
            verdict=VERDICTS[not self.case.query.question.minimises],
            witness=hit.input.tolist(),
            witness_label=label,
            other_label=other_label,
            vectors=self.vectors[place],
        )


class BallStage(Stage):
    def wants(self, row: RowResult) -> bool:
        return row.verdict == "unknown"

    def applies(self, case: Case) -> bool:
        return isinstance(case.query.inputs, Balls) and any(map(self.wants, case.findings.rows))

    def run(self, case: Case) -> Iterator[Finding]:
        balls, runner, progress = case.query.inputs, case.runner, Progress(case.query.name)
        assert case.rows is not None and isinstance(balls, Balls)
        wanted = list(filter(self.wants, case.findings.rows))
        lengths = case.rows.sequences.lengths[[row.row - 1 for row in wanted]]
        calls = max(case.budget.left // len(wanted), LEAST_CALLS)
        for length in np.unique(lengths).tolist():
            results = [wanted[at] for at in np.flatnonzero(lengths == length)]
            inputs = case.rows.sequences.select(np.array([row.row - 1 for row in results]))
            assert inputs.vectors is not None
            vectors = inputs.vectors.reshape(len(results), length, len(balls.radius))
            labels, goal = runner.top_labels(inputs), Goal(runner, case.query.goals[0], length)
            named = zip(results, labels, strict=True)
            results = [replace(row, label=runner.named(tops)[0]) for row, tops in named]
            try:
                yield from self.on(_Rows(case, balls, goal, results, vectors, labels), calls)
            except Unbounded as error:
                yield Obstacle(str(error))
            progress.reach(float(np.mean(lengths <= length)))

    def on(self, rows: _Rows, calls: int) -> Iterator[Finding]:
        """`calls` is for each row."""
        raise NotImplementedError


class UnmovedRows(BallStage):
    """A ball of one input is decided by running it, whatever the network."""

    name = "rows as they are"

    def on(self, rows: _Rows, calls: int) -> Iterator[Finding]:
        yield from rows.results
        low, high = (end.astype(np.float32) for end in rows.boxes)
        for place in np.flatnonzero((low == high).all(axis=(1, 2))).tolist():
            tops = rows.goal.confirm(low[place], rows.labels[place])
            yield Tried(1, tops is not None)
            yield (
                rows.proved(place)
                if tops is None
                else rows.witnessed(place, Hit(0, low[place], tops))
            )


class BallAttack(BallStage):
    name = "steps of an attack"

    def __init__(self, starts: int, share: float) -> None:
        self._starts, self.share = starts, share

    def on(self, rows: _Rows, calls: int) -> Iterator[Finding]:
        attack = Attack(rows.goal, rows.boxes, rows.labels, rows.case.rng)
        for hit in attack.climb(self._starts, calls * len(rows.results)):
            yield rows.witnessed(hit.box, hit)
        yield Tried(attack.tried, int((~attack.open).sum()))
        if attack.unconfirmed and attack.open.any():
            yield Doubt.UNCONFIRMED


class BallBounds(BallStage):
    name = "bounds on the rows' balls"

    def on(self, rows: _Rows, calls: int) -> Iterator[Finding]:
        prover, boxes = Prover(rows.goal), rows.boxes
        for places in _batches(np.arange(len(rows.results)), prover):
            refuted = prover.refutes(boxes.select(places), rows.labels[places])
            yield from map(rows.proved, places[refuted])


class TighterBallBounds(BallStage):
    name = "split and tuned bounds on the rows' balls"

    def on(self, rows: _Rows, calls: int) -> Iterator[Finding]:
        boxes, decider = rows.boxes, Decider(rows.case.rng)
        for place in range(len(rows.results)):
            box, labels = boxes.select([place]), rows.labels[[place]]
            if outcome := decider.decide(rows.goal, box, labels, calls):
                yield rows.proved(place) if outcome is True else rows.witnessed(place, outcome)


class CertifiedRadii(BallStage):
    """Bisects each row's radius with single passes of the bounds. It changes no verdict."""

    name = "bounds at other radii"

    def wants(self, row: RowResult) -> bool:
        return True

    def applies(self, case: Case) -> bool:
        inputs = case.query.inputs
        return isinstance(inputs, Balls) and bool(inputs.radius.any())

    def on(self, rows: _Rows, calls: int) -> Iterator[Finding]:
        if not rows.goal.length:
            return
        prover = Prover(rows.goal)
        proved = np.array([row.certified_times is not None for row in rows.results])
        for places in _batches(np.arange(len(proved)), prover):
            lowest = np.where(proved[places], 0.0, -OCTAVES)
            powers, vectors = lowest.copy(), rows.vectors[places]
            for halving in range(1, HALVINGS + 1):
                trial = powers + OCTAVES / 2**halving
                sound = prover.refutes(rows.balls.around(vectors, 2**trial), rows.labels[places])
                powers = np.where(sound, trial, powers)
            for place, power in zip(places[powers > lowest], powers[powers > lowest], strict=True):
                yield rows.certified(rows.results[place], float(2**power))


def _batches(places: np.ndarray, prover: Prover) -> Iterator[np.ndarray]:
    return (places[at : at + prover.batch_size] for at in range(0, len(places), prover.batch_size))
