"""What a query may ask of a formula. Other code reads these traits, and never a keyword."""

import math

from wfa2formal.query.formulas import Apply, Formula, negation


class Question:
    keyword: str
    quantity: str  # what its number is called
    wording: str  # the question in English, or else the number that it asks for
    chooses = False  # inputs are chosen from a set, and not drawn at random
    minimises = False  # the chooser works against the formula
    seeks_witness = False  # the answer is an input or that there is none, and takes no comparison
    counts_steps = False  # the number is of tokens read until a condition holds
    takes_given = False
    most = 1.0  # the largest that its number can be

    def goal(self, formula: Formula) -> Formula:
        """What a run must satisfy to count, or to be a witness or a counterexample."""
        return negation(formula) if self.minimises else formula


class Probability(Question):
    keyword = quantity = "probability"
    wording = "the probability that {formula}"
    takes_given = True


class ExpectedSteps(Question):
    keyword, quantity = "expected_steps", "mean number of tokens"
    wording = "the mean number of tokens read until {formula} or the input ends"
    counts_steps, most = True, math.inf

    def goal(self, formula: Formula) -> Formula:
        return Apply("eventually", (formula,))


class MaxProbability(Question):
    keyword, quantity = "max_probability", "highest probability"
    wording = "the highest probability that {formula}"
    chooses = True


class MinProbability(Question):
    keyword, quantity = "min_probability", "lowest probability"
    wording = "the lowest probability that {formula}"
    chooses = minimises = True


class Possible(MaxProbability):
    keyword = "possible"
    wording = "Among {inputs}, is there one where {formula}?"
    seeks_witness = True


class Certain(MinProbability):
    keyword = "certain"
    wording = "On every one of {inputs}, is it true that {formula}?"
    seeks_witness = True


QUESTIONS = {
    kind.keyword: kind()
    for kind in (Probability, ExpectedSteps, MaxProbability, MinProbability, Possible, Certain)
}
