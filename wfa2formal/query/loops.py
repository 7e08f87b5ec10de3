"""What queries about a closed loop have of their own: runs, tests and questions."""

from __future__ import annotations

import json
from dataclasses import dataclass
from typing import ClassVar

from wfa2formal.query.atoms import Test
from wfa2formal.query.questions import Certain, ExpectedSteps, Possible, Probability
from wfa2formal.query.sources import InputSource


@dataclass(frozen=True)
class EnvironmentNames:
    """What queries may name in an environment."""

    labels: tuple[str, ...]
    rewards: tuple[str, ...]


class LoopRuns(InputSource):
    """The runs of a policy in its environment."""

    may_not_end = True
    description = "the policy's runs in its environment"
    draws = "simulated runs of the network"


@dataclass(frozen=True)
class Env(Test):
    """The environment has the label after the step's action. The loop supplies its truth."""

    name: str

    on_outputs: ClassVar[tuple[Test, ...]] = ()

    def wording(self, negated: bool) -> str:
        return f"the environment {'lacks' if negated else 'has'} the label {_quoted(self.name)}"


@dataclass(frozen=True)
class Takes(Test):
    """The step's action, which need not be the top label. The loop supplies its truth."""

    label: int
    name: str

    on_outputs: ClassVar[tuple[Test, ...]] = ()

    def wording(self, negated: bool) -> str:
        return f"the action is {'not ' * negated}{_quoted(self.name)}"


class StepsOfRun(ExpectedSteps):
    quantity = "mean number of steps"
    wording = "the mean number of steps until {formula}"


class ExpectedReward(ExpectedSteps):
    keyword, quantity = "expected_reward", "mean reward"

    def __init__(self, reward: str) -> None:
        self.reward = reward
        named = _quoted(reward).replace("{", "{{").replace("}", "}}")
        self.wording = f"the mean reward {named} gathered until {{formula}}"


class PossibleRun(Possible):
    quantity = Probability.quantity


class CertainRun(Certain):
    quantity = Probability.quantity


LOOP_QUESTIONS = {
    kind.keyword: kind() for kind in (Probability, StepsOfRun, PossibleRun, CertainRun)
}


def _quoted(name: str) -> str:
    return json.dumps(name, ensure_ascii=False)
