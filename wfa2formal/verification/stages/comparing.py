"""Where two networks differ on a whole sample."""

from collections import Counter
from collections.abc import Iterator

import numpy as np

from wfa2formal.extraction.fidelity import judged_prefixes
from wfa2formal.results import Comparison, Counterexample
from wfa2formal.verification.case import Case
from wfa2formal.verification.findings import Covered, Finding, Suspects, Tried, Witness
from wfa2formal.verification.stages.stage import Stage

ROWS_SHOWN = 100


class SampleComparison(Stage):
    """For a pair of networks, and the claim that they agree."""

    name = "rows of the sample"

    def __init__(self, *, identical: bool) -> None:
        self._identical = identical

    def applies(self, case: Case) -> bool:
        return True

    def run(self, case: Case) -> Iterator[Finding]:
        runner, network = case.runner, case.runner.network
        labels, done = network.labels[: len(network.labels) // 2], 0
        rows, shown, changes = [], list[Counterexample](), Counter[tuple[str, str]]()
        for part in runner.sample.parts(runner.prefixes, np.arange(len(runner.sample))):
            batch = runner.sample.select(part)
            scores, top = runner.exact_outputs(case.query.formulas, batch, rows=part)
            judged = judged_prefixes(network, batch)
            own, other = top[judged], network.tops(scores, top)[judged, 1]
            pairs, counts = np.unique(own * len(labels) + other, return_counts=True)
            names = ((labels[it // len(labels)], labels[it % len(labels)]) for it in pairs.tolist())
            changes.update(dict(zip(names, counts.tolist(), strict=True)))
            differing = np.flatnonzero(own != other)
            owners, firsts = np.unique(
                np.searchsorted(batch.whole_prefixes, judged[differing]), return_index=True
            )
            found, firsts = batch.prefixes(judged[differing[firsts]]), differing[firsts]
            for at in range(min(len(found), ROWS_SHOWN - len(shown))):
                own_label, other_label = labels[own[firsts[at]]], labels[other[firsts[at]]]
                steps = runner.spelt(found, at)
                shown.append(
                    Counterexample(
                        steps, own_label, done + int(owners[at]) + 1, other_label=other_label
                    )
                )
            rows += (done + owners + 1).tolist()
            done += len(batch)
            yield Tried(len(batch), len(found))
            if len(found):
                yield Suspects(found)
            known = case.findings.witness
            if len(found) and not (known and known.length <= found.lengths.min()):
                shortest = found.select(np.array([found.lengths.argmin()]))
                yield Witness(shortest, runner.replay(case.query.formula, shortest))
        yield Comparison(done, tuple(rows), dict(changes), tuple(shown))
        if self._identical:
            yield Covered()
