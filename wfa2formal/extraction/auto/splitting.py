"""The learner for small alphabets: split states by suffixes, where that removes most error.

If a token sends the members of one state to different leaves of the suffix tree, then that token
followed by the suffix that parts those leaves tells the members apart. For a network that has
learned a regular language this ends at the minimal machine.
"""

from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from wfa2formal.automata import RowSource
from wfa2formal.automata.running import walk
from wfa2formal.extraction.auto.draft import Draft, Partition, moore_machine, weighted_automaton
from wfa2formal.extraction.auto.pool import ROOT, Pool
from wfa2formal.extraction.auto.readings import Readings, take_readings
from wfa2formal.extraction.auto.suffix_tree import TOP, SuffixTree, Test
from wfa2formal.extraction.counting import (
    first_in_groups,
    group_means,
    heaviest,
    normalised,
    pair_counts,
)
from wfa2formal.extraction.job import Job
from wfa2formal.extraction.tracing import subsample
from wfa2formal.sequences import Sequences

LEAST_NODES = 3000
NODES_PER_ROW = 25
GROWTH_PER_ROUND = 1 / 6
TAILS, TAIL_LENGTH = 48, 24
SUFFIX_DISCOUNT = 0.5
SCORE_WEIGHT = 0.1  # of an error in a probability, against 1 for a wrong label
SCORE_TOLERANCE = 0.01  # the mean error in a probability that is not worth more states
SURPLUS_LEAVES = 1.5  # minimising a Moore machine makes room for this many leaves a state
EXAM_PREFIXES, EXAM_VARIANT_PREFIXES = 200_000, 20_000
COUNTEREXAMPLES_PER_ROUND = 16

Candidate = tuple[float, int, Test]  # the error that it would remove, the state, the test


class Splitting:
    name = "suffix tests"

    def __init__(self, job: Job, pool: Pool, most_states: int, rng: np.random.Generator) -> None:
        self._job, self._pool, self._rng = job, pool, rng
        self._tokens = len(job.network.alphabet)
        pool.fill(LEAST_NODES)
        self._tree = SuffixTree(pool, most_states)
        self._tails = pool.supply.tails(TAILS, TAIL_LENGTH)
        # Rounding near a tie can make a test part nothing. It is not tried twice.
        self._barren: set[tuple[int, Test]] = set()
        self._fitting: Draft | None = None  # the latest Moore machine within its limit

    def grow(self, states: int) -> Draft:
        job, tree, moore = self._job, self._tree, self._job.kind == "moore"
        most_leaves = int(SURPLUS_LEAVES * states) + 1 if moore else states
        # A start state without an output may only merge away after one more split.
        least_room = int(moore and not job.network.answers_empty)
        while True:
            # Few large additions to the pool take fewer calls than many small ones.
            coming = min(states, 1 << tree.leaves.bit_length())
            self._pool.fill(NODES_PER_ROW * coming * self._tokens)
            partition, counts = self._tabulate(most_leaves if self._fitting else states)
            size = len(partition)
            if moore and size >= states * (1 - GROWTH_PER_ROUND):
                draft = self._draft(partition, counts)
                if (size := draft.automaton.states) > states and self._fitting:
                    return self._fitting
                self._fitting = draft
            room = min(max(states - size, least_room), most_leaves - tree.leaves)
            count = min(room, 1 + int(tree.leaves * GROWTH_PER_ROUND))
            if not (tests := self._best_tests(partition, counts, max(count, 1))):
                known, mistakes = len(self._pool), self._mistakes(partition, counts)
                self._pool.add(mistakes)
                if len(self._pool) == known:
                    return self._draft(partition, counts, closed=not len(mistakes))
            elif count <= 0 or job.out_of_time:
                return self._draft(partition, counts)
            else:
                self._barren |= {(leaf, tests[leaf]) for leaf in tree.split(tests)}

    def _tabulate(self, most_leaves: int) -> tuple[Partition, csr_array]:
        """The states, and the weight of the steps from each (state, token) to each state."""
        pool, tree, tokens = self._pool, self._tree, self._tokens
        while True:
            tree.sort_new_nodes(most_leaves)
            self._leaves = np.flatnonzero(np.bincount(tree.leaf))
            size = len(self._leaves)
            state_of_leaf = np.zeros(len(tree.above), np.int64)
            state_of_leaf[self._leaves] = np.arange(size)
            state = state_of_leaf[tree.leaf]
            rows = state[pool.parent[1:]] * tokens + pool.token[1:]
            unseen = np.flatnonzero(np.bincount(rows, minlength=size * tokens) == 0)
            if not len(unseen):
                counts = pair_counts(rows, state[1:], (size * tokens, size), pool.weight[1:])
                return Partition.of(pool, state, pool.weight), counts
            pool.ask(first_in_groups(state, -pool.weight)[unseen // tokens], unseen % tokens)

    def _best_tests(self, partition: Partition, counts: csr_array, most: int) -> dict[int, Test]:
        """For at most that many leaves, the test that promises to remove most error."""
        candidates = self._score_tests(partition, most) if self._job.kind == "wfa" else []
        candidates += self._stray_step_tests(
            partition, counts, most + len(self._barren), scores_matter=bool(candidates)
        )
        tests: dict[int, Test] = {}
        for _, state, test in sorted(candidates, key=lambda candidate: -candidate[0]):
            leaf = int(self._leaves[state])
            if len(tests) < most and (leaf, test) not in self._barren:
                tests.setdefault(leaf, test)
        return tests

    def _stray_step_tests(
        self, partition: Partition, counts: csr_array, most: int, *, scores_matter: bool
    ) -> list[Candidate]:
        """Tests against steps that miss their row's commonest target, with the harm of those."""
        tree, usual = self._tree, heaviest(counts)
        steps = counts.tocoo()
        stray = steps.col != usual[steps.row]
        row, target, weight = steps.row[stray].astype(np.int64), steps.col[stray], steps.data[stray]
        branch = tree.parting_branches(self._leaves[target], self._leaves[usual[row]])
        # The machine may be too coarse to show the difference that the branch's own test proves.
        proven, by_score = np.ones(len(tree.above)), np.zeros(len(tree.above), bool)
        for number, test in tree.tests.items():
            proven[number] = SUFFIX_DISCOUNT ** min(len(test.suffix), 200)
            by_score[number] = not np.isnan(test.threshold)
        if by_score[branch].all() and not scores_matter:
            return []
        futures = self._futures(partition, usual.reshape(len(partition), -1))
        harm = proven[branch] * np.where(by_score[branch], SCORE_WEIGHT**2, 1)
        for part in np.array_split(np.arange(len(row)), 1 + len(row) // 1024):
            gaps = np.abs(futures[target[part]] - futures[usual[row[part]]])
            harm[part] += np.minimum(gaps, 1, out=gaps).sum(axis=1) / TAILS
        keys, which = np.unique(row * len(tree.above) + branch, return_inverse=True)
        gains = np.bincount(which, weight * harm)
        candidates = []
        for best in np.argsort(-gains, kind="stable")[: 4 * most].tolist():
            best_row, number = divmod(int(keys[best]), len(tree.above))
            state, token = divmod(best_row, self._tokens)
            colour = int(partition.colour[usual[best_row]])
            after = Test((), colour) if number == TOP else tree.tests[number]
            test = Test((token, *after.suffix), after.subject, after.threshold)
            candidates.append((gains[best], state, test))
        return candidates

    def _futures(self, partition: Partition, successor: np.ndarray) -> np.ndarray:
        """What the machine answers from each state on typical tails: (states, answers).

        Different labels lie at least 1 apart; confidence adds a little within a label.
        """
        answer = 2 * partition.top.astype(np.float32)
        if self._job.kind == "wfa":
            answer += SCORE_WEIGHT * partition.scores.max(axis=1)
        states = np.repeat(np.arange(len(partition))[None], TAILS, axis=0)
        answers = []
        for tokens in self._tails.columns()[1]:
            states[: len(tokens)] = successor[states[: len(tokens)], tokens[:, None]]
            if self._job.network.task != "classifier":
                answers.append(answer[states[: len(tokens)]])
        return np.ascontiguousarray(np.concatenate(answers or [answer[states]]).T)

    def _score_tests(self, partition: Partition, most: int) -> list[Candidate]:
        """Tests against states whose members share a label but differ in its probability."""
        pool = self._pool
        gaps = np.abs(pool.scores - partition.scores[partition.state])
        gaps[ROOT] *= pool.network.answers_empty
        errors = group_means(partition.state, gaps, len(partition), pool.weight)
        labels, harm = errors.argmax(axis=1).tolist(), errors.max(axis=1) * partition.weight
        if harm.sum() <= SCORE_TOLERANCE * partition.weight.sum():
            return []
        candidates = []
        for state in np.argsort(-harm, kind="stable")[:most].tolist():
            test = Test((), labels[state], float(partition.scores[state, labels[state]]))
            candidates.append((SCORE_WEIGHT * harm[state] / 2, state, test))  # a split halves it
        return candidates

    @cached_property
    def _exam(self) -> list[tuple[Readings, np.ndarray]]:
        """The network's answers on much of the sample and on variants, with their colours."""
        pool, rng = self._pool, self._rng
        sample = subsample(self._job.building, EXAM_PREFIXES, rng)
        parts = [
            take_readings(pool.network, sample, rng, spot_checks=0),
            take_readings(pool.network, pool.supply.variants(EXAM_VARIANT_PREFIXES), rng),
        ]
        return [(readings, pool.colouring(readings.outputs)) for readings in parts]

    def _mistakes(self, partition: Partition, counts: csr_array) -> Sequences:
        """The shortest exam inputs that the machine gets wrong."""
        successor, found = heaviest(counts).reshape(len(partition), -1), []
        for readings, colours in self._exam:
            path = walk(successor, partition.state[ROOT], readings.inputs)
            wrong = readings.places[partition.colour[path[readings.places]] != colours]
            shortest = wrong[np.argsort(readings.inputs.depths[wrong], kind="stable")]
            found.append(readings.inputs.prefixes(shortest[:COUNTEREXAMPLES_PER_ROUND]))
        return Sequences.chain(*found)

    def _draft(self, partition: Partition, counts: csr_array, *, closed: bool = False) -> Draft:
        job, pool, tokens = self._job, self._pool, np.arange(self._tokens)
        sources = np.full((len(partition), self._tokens), RowSource.ASKED, np.uint8)
        seen = 1 + np.flatnonzero(pool.in_sample[1:])
        sources[partition.state[pool.parent[seen]], pool.token[seen]] = RowSource.OBSERVED
        pure = bool((partition.colour[partition.state] == pool.colour)[1:].all())
        if job.kind == "moore":
            successor = heaviest(counts).reshape(len(partition), -1)
            machine, colour = moore_machine(
                job,
                partition,
                successor,
                row_source=sources,
                token_class=tokens,
                representatives=tokens,
            )
            return Draft(machine, colour, self.name, closed and pure)
        examples = first_in_groups(partition.state, pool.depth)
        automaton = weighted_automaton(
            job,
            partition,
            normalised(counts),
            row_source=sources,
            token_class=tokens,
            examples=examples,
        )
        return Draft(automaton, partition.colour, self.name, closed and pure)
