"""The learner for small alphabets: split states by suffixes, where that removes most error.

If a token sends the members of one state to different leaves of the discrimination tree, then that
token followed by the suffix that parts those leaves tells the members apart. For a network that has
learned a regular language this ends at the minimal machine.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from wfa2formal.automata import RowSource
from wfa2formal.automata.running import walk
from wfa2formal.deadline import OutOfTime
from wfa2formal.extraction.auto.discrimination_tree import TOP, DiscriminationTree, Discriminator
from wfa2formal.extraction.auto.hypothesis import (
    Hypothesis,
    Partition,
    moore_machine,
    weighted_automaton,
)
from wfa2formal.extraction.auto.labelling import LabelledInputs, label_inputs
from wfa2formal.extraction.auto.observation_tree import ROOT, ObservationTree
from wfa2formal.extraction.counting import (
    first_in_groups,
    heaviest,
    normalised,
    pair_counts,
)
from wfa2formal.extraction.job import Job
from wfa2formal.extraction.tracing import subsample
from wfa2formal.sequences import Sequences

LEAST_NODES = 3000  # enough to show the common outcomes before the first split
# So that a row's shares are more than noise. A black box's Moore machine needs only the greatest.
NODES_PER_ROW = {False: 25, True: 8}
GROWTH_PER_ROUND = 1 / 6  # of the leaves; splits in one round cannot take account of each other
TAILS, TAIL_LENGTH = 96, 24  # on which a stray step's harm is estimated, in little time
SUFFIX_DISCOUNT = 0.2  # a difference that only a long suffix shows matters to few inputs
SCORE_WEIGHT = 0.1  # of an error in a probability, against 1 for a wrong label
SCORE_TOLERANCE = 0.01  # the mean error in a probability that is not worth more states
SURPLUS_LEAVES = 1.5  # minimising a Moore machine makes room for this many leaves a state
TESTED_PREFIXES, TESTED_VARIANT_PREFIXES = 200_000, 20_000  # before a machine counts as exact
COUNTEREXAMPLES_PER_ROUND = 16  # the shortest; one split often mends many
PATIENCE = 100_000  # tokens that a black box may read without mending a tested input
NEGLIGIBLE = 0.001  # of the tested inputs of each outcome; sizing could not tell it from none

Candidate = tuple[float, int, Discriminator]  # the error that it would remove, the state, the test


class Splitting:
    name = "suffix tests"

    def __init__(
        self, job: Job, trie: ObservationTree, most_states: int, rng: np.random.Generator
    ) -> None:
        self._job, self._trie, self._rng = job, trie, rng
        self._tokens = len(job.network.alphabet)
        trie.fill(LEAST_NODES)
        self._tree = DiscriminationTree(trie, most_states)
        self._tails = trie.supply.tails(TAILS, TAIL_LENGTH)
        # Rounding near a tie can make a test part nothing. It is not tried twice.
        self._barren: set[tuple[int, Discriminator]] = set()
        self._fitting: Hypothesis | None = None  # the latest Moore machine within its limit
        self._table: tuple[Partition, csr_array] | None = None  # the latest
        self._fewest_wrong, self._patience_ends = np.inf, 0  # on the equivalence tests
        self._guessed = np.zeros(0, np.int64)  # its rows that there was no time to ask about

    def grow(self, states: int) -> Hypothesis:
        try:
            return self._grow(states)
        except OutOfTime:
            if self._table is None:
                raise
            latest = self._hypothesis(*self._table)
            return latest if latest.automaton.states <= states else self._fitting or latest

    def _grow(self, states: int) -> Hypothesis:
        job, tree, moore = self._job, self._tree, self._job.kind == "moore"
        most_leaves = int(SURPLUS_LEAVES * states) + 1 if moore else states
        nodes_per_row = NODES_PER_ROW[moore and job.network.cost.rereads]
        # A start state without an output may only merge away after one more split.
        least_room = int(moore and not job.network.answers_empty)
        while True:
            # Few large additions to the observation tree take fewer calls than many small ones.
            coming = min(states, 1 << tree.leaves.bit_length())
            self._trie.fill(nodes_per_row * coming * self._tokens)
            self._table = self._tabulate(most_leaves if self._fitting else states)
            partition, counts = self._table
            size = len(partition)
            if moore and size >= states * (1 - GROWTH_PER_ROUND):
                hypothesis = self._hypothesis(partition, counts)
                if (size := hypothesis.automaton.states) > states and self._fitting:
                    return self._fitting
                self._fitting = hypothesis
            if len(self._guessed):
                raise OutOfTime
            room = min(max(states - size, least_room), most_leaves - tree.leaves)
            count = min(room, 1 + int(tree.leaves * GROWTH_PER_ROUND))
            if not (tests := self._best_tests(partition, counts, max(count, 1))):
                known, mistakes = len(self._trie), self._mistakes(partition, counts)
                self._trie.add(mistakes)
                if len(self._trie) == known:
                    return self._hypothesis(partition, counts, closed=not len(mistakes))
            elif self._settled(partition, counts):
                return replace(self._hypothesis(partition, counts), settled=True)
            elif count <= 0 or job.out_of_time:
                return self._hypothesis(partition, counts)
            else:
                self._barren |= {(leaf, tests[leaf]) for leaf in tree.split(tests)}

    def _settled(self, partition: Partition, counts: csr_array) -> bool:
        """Whether next to no tested input goes wrong, and a black box has tried long enough."""
        job, meter = self._job, self._job.network.meter
        if not job.network.cost.rereads or len(job.focus.inputs) or job.budget.limited:
            return False
        outcomes = np.concatenate([labelled.outcome for labelled in self._equivalence_tests])
        wrong = np.concatenate([*self._wrong(partition, counts)])
        if wrong.sum() < self._fewest_wrong:
            self._fewest_wrong, self._patience_ends = wrong.sum(), meter.tokens + PATIENCE
        return (
            meter.tokens > self._patience_ends
            and bool((np.bincount(outcomes, wrong) <= NEGLIGIBLE * np.bincount(outcomes)).all())
            and not (job.kind == "wfa" and self._score_tests(partition, 1))
        )

    def _tabulate(self, most_leaves: int) -> tuple[Partition, csr_array]:
        """The states, and the weight of the steps from each (state, token) to each state."""
        trie, tree, tokens = self._trie, self._tree, self._tokens
        asked_part = False
        while True:
            tree.sort_new_nodes(most_leaves)
            self._leaves = np.flatnonzero(np.bincount(tree.leaf))
            size = len(self._leaves)
            state_of_leaf = np.zeros(len(tree.above), np.int64)
            state_of_leaf[self._leaves] = np.arange(size)
            state = state_of_leaf[tree.leaf]
            rows = state[trie.parent[1:]] * tokens + trie.token[1:]
            unseen = np.flatnonzero(np.bincount(rows, minlength=size * tokens) == 0)
            if not len(unseen) or asked_part:
                # For want of time, a token that was never tried in a state leaves it there.
                self._guessed, weights = unseen, np.append(trie.weight[1:], np.ones(len(unseen)))
                steps = np.append(rows, unseen), np.append(state[1:], unseen // tokens)
                counts = pair_counts(*steps, (size * tokens, size), weights)
                return Partition.of(trie, state, trie.weight), counts
            affordable = self._job.budget.outputs(len(unseen), 0.8 / (1 + len(tree.tests)) ** 0.5)
            if asked_part := affordable < len(unseen):
                use = np.bincount(self._job.building.tokens, minlength=tokens)[unseen % tokens]
                unseen = unseen[np.argsort(-use, kind="stable")[:affordable]]
            trie.ask(first_in_groups(state, -trie.weight)[unseen // tokens], unseen % tokens)

    def _best_tests(
        self, partition: Partition, counts: csr_array, most: int
    ) -> dict[int, Discriminator]:
        """For at most that many leaves, the test that promises to remove most error."""
        candidates = self._score_tests(partition, most) if self._job.kind == "wfa" else []
        candidates += self._stray_step_tests(
            partition, counts, most + len(self._barren), scores_matter=bool(candidates)
        )
        tests: dict[int, Discriminator] = {}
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
            outcome = int(partition.outcome[usual[best_row]])
            after = Discriminator((), outcome) if number == TOP else tree.tests[number]
            test = Discriminator((token, *after.suffix), after.outcome, after.threshold)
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
        trie = self._trie
        errors = trie.mean_scores(partition.state, trie.weight, around=partition.scores)
        labels, harm = errors.argmax(axis=1).tolist(), errors.max(axis=1) * partition.weight
        if harm.sum() <= SCORE_TOLERANCE * partition.weight.sum():
            return []
        candidates = []
        for state in np.argsort(-harm, kind="stable")[:most].tolist():
            test = Discriminator((), labels[state], float(partition.scores[state, labels[state]]))
            candidates.append((SCORE_WEIGHT * harm[state] / 2, state, test))  # a split halves it
        return candidates

    @cached_property
    def _equivalence_tests(self) -> list[LabelledInputs]:
        """The network's answers on much of the sample and on variants, with their outcomes."""
        trie, rng, budget = self._trie, self._rng, self._job.budget
        sample = subsample(self._job.building, TESTED_PREFIXES, rng)
        whole = label_inputs(trie.network, budget.part(sample, 0.2), rng, 0, trie.outcome_of)
        variants = budget.part(trie.supply.variants(TESTED_VARIANT_PREFIXES), 0.2)
        return [whole, label_inputs(trie.network, variants, rng, outcome_of=trie.outcome_of)]

    def _wrong(self, partition: Partition, counts: csr_array) -> Iterator[np.ndarray]:
        """For each of the equivalence tests, the places at which the machine errs, as a mask."""
        successor = heaviest(counts).reshape(len(partition), -1)
        for labelled in self._equivalence_tests:
            path = walk(successor, partition.state[ROOT], labelled.inputs)
            yield partition.outcome[path[labelled.places]] != labelled.outcome

    def _mistakes(self, partition: Partition, counts: csr_array) -> Sequences:
        """The shortest tested inputs that the machine gets wrong."""
        found, tests = [], self._equivalence_tests
        for labelled, mask in zip(tests, self._wrong(partition, counts), strict=True):
            wrong = labelled.places[mask]
            shortest = wrong[np.argsort(labelled.inputs.depths[wrong], kind="stable")]
            found.append(labelled.inputs.prefixes(shortest[:COUNTEREXAMPLES_PER_ROUND]))
        return Sequences.chain(*found)

    def _hypothesis(
        self, partition: Partition, counts: csr_array, *, closed: bool = False
    ) -> Hypothesis:
        job, trie, tokens = self._job, self._trie, np.arange(self._tokens)
        sources = np.full((len(partition), self._tokens), RowSource.ASKED, np.uint8)
        sources.flat[self._guessed] = RowSource.GUESSED
        nodes = len(partition.state)
        seen = 1 + np.flatnonzero(trie.in_sample[1:nodes])
        sources[partition.state[trie.parent[seen]], trie.token[seen]] = RowSource.OBSERVED
        pure = bool((partition.outcome[partition.state] == trie.outcome[:nodes])[1:].all())
        if job.kind == "moore":
            successor = heaviest(counts).reshape(len(partition), -1)
            machine, outcome, members = moore_machine(
                job,
                partition,
                successor,
                row_source=sources,
                token_class=tokens,
                representatives=tokens,
            )
            return Hypothesis(machine, outcome, members, self.name, closed and pure)
        examples = first_in_groups(partition.state, trie.depth[:nodes])
        automaton = weighted_automaton(
            job,
            partition,
            normalised(counts),
            row_of=np.arange(counts.shape[0]),
            row_source=sources,
            token_class=tokens,
            examples=examples,
        )
        return Hypothesis(automaton, partition.outcome, partition.state, self.name, closed and pure)
