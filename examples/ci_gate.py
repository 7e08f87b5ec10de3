"""Fail a build unless a model's requirements are proved.

The model is one recurrent unit that raises an alarm after failed logins. Its one weight stands for
what retraining would change: the gate passes at 0.8, and finds a counterexample at 0.5.

    python examples/ci_gate.py 0.8
"""

import math
import random
import sys

import wfa2formal as w2f

REQUIREMENTS = """
three_failures_alarm: certain(eventually alarm) over any{0,6} "fail fail fail"
one_failure_does_not: certain(always calm) over "ok"{0,10} "fail" "ok"{0,10}
"""
memory = float(sys.argv[1]) if len(sys.argv) > 1 else 0.8


def monitor(logins: list[str]) -> list[float]:
    level = 0.0
    for login in logins:
        level = memory * level + (login == "fail")
    alarm = 1 / (1 + math.exp(8 * (2 - level)))
    return [1 - alarm, alarm]


rng = random.Random(0)
sample = [rng.choices(["ok", "fail"], [2, 1], k=10) for _ in range(200)]
network = w2f.Network.from_function(monitor, vocabulary=["ok", "fail"], labels=["calm", "alarm"])

results = w2f.verify(network, sample, REQUIREMENTS, kind="moore", states=10, require="proved")
print(results)
results.write("gate.xml")  # for the CI system's list of tests
results.write("gate.md")  # for the job's summary
sys.exit(results.status)
