"""The words for a closed loop: its controller, its evidence, and its runs."""

from collections.abc import Iterator

from wfa2formal.query.loops import Env
from wfa2formal.report.spelling import counted, name, percent
from wfa2formal.results import Gathering, Loop, LoopRun, LoopStep, Result, spelt

MAX_STEPS = 40  # a longer run shows its ends
TERMINAL_STEPS, TERMINAL_STATES = 12, 3
NOTABLE_GAP = 0.005  # between the controller's number and the network's; of a mean, a share


def basis(loop: Loop) -> str:
    chooses = "draws each action by its scores" if loop.samples_actions else "takes its top action"
    return (
        f"The network acts in {loop.environment}, which has {counted(loop.states, 'state')}, and "
        f"{chooses} among those enabled. Every verdict is about the network itself. Beside it "
        "stands the model checker Storm's number for a finite controller that imitates it."
    )


def fidelity(loop: Loop) -> str:
    nodes = counted(loop.nodes, "memory node")
    if not loop.nodes:
        return "No controller was made."
    if loop.exact:
        return f"The controller is the network itself, whose states are its {nodes}."
    if not loop.steps:
        return f"The controller has {nodes}. No query needs a step of it."
    return (
        f"The controller, of {nodes}, acted as the network would on {percent(loop.agreement)} of "
        f"{counted(loop.steps, 'step')} of its own runs."
    )


def making(loop: Loop) -> str:
    drawn = "Each state of its drawing joins a node and the likeliest action on arriving there."
    if loop.exact:
        return f"The network has so few states that all were listed. {drawn}"
    return (
        "Each memory node is a state that the network reached in rollouts, and the network was "
        f"asked for each transition. Sizes tried: {', '.join(map(str, loop.tried))}. {drawn}"
    )


def search(result: Result) -> str:
    """What came of the search for a witness, for a table."""
    outcome = "fails" if result.query.question.minimises else "succeeds"
    if result.witness is not None:
        return f"a run {outcome}"
    return f"no run {outcome}" if result.exhaustive else f"no run found that {outcome}"


def evidence(result: Result, role: str) -> str | None:
    """Where a loop's evidence needs words of its own."""
    found = result.network
    if result.exhaustive:
        return f"Every run was followed until no {role} could come of it."
    if result.witness is not None:
        shorter = " No shorter run is one." * result.shortest
        return f"The {role} was replayed on the network, which takes each of its actions.{shorter}"
    if found and result.evidence == "proved":
        return "These bounds are sound: they sum over the network's own histories."
    if found and result.evidence == "estimated":
        return (
            f"The interval is from {counted(found.samples, 'simulated run')}. It is approximate, "
            "since a run too rare to be drawn may be far longer than those."
        )
    return None


def notes(result: Result, loop: Loop) -> Iterator[str]:
    found, value, query = result.network, result.value, result.query
    if result.run and result.run.goes_on:
        fate = "hold" if result.run.holds else "fail"
        yield f"The run goes on from its last state, and the formula is then sure to {fate}."
    if found and query.bound and query.bound.decide(found.low, found.high) is None:
        yield "The bound lies inside the interval. More `samples` or `calls` may narrow it."
    if found and value is not None and value != found.estimate:
        gap = NOTABLE_GAP * max(min(found.estimate, value), 1)
        if not found.low - gap <= value <= found.high + gap:
            yield (
                f"The controller gives {value:.4g} and the network {found.estimate:.4g}. "
                "Go by the network's number."
            )
    for test in query.tests:
        if isinstance(test, Env) and test.name in loop.passing:
            yield (
                f"The environment can lose the label {name(test.name)} by an unlabelled command. "
                "`env` holds if it had the label at any moment between this action and the next."
            )
    if result.failure:
        yield f"The controller gives no number. {result.failure}"


def title(result: Result, role: str) -> str:
    """What a result's run is."""
    assert result.run is not None
    if result.witness is not None:
        return role
    return f"a run on which the formula {'holds' if result.run.holds else 'fails'}"


def shown(run: LoopRun, most: int = MAX_STEPS) -> Iterator[tuple[int, int, LoopStep]]:
    """The steps to show: each one's number, how many were left out before it, and itself."""
    skipped, first = max(len(run.steps) - most, 0), most // 4
    for number, step in enumerate(run.steps, 1):
        if not first < number <= first + skipped:
            yield number, skipped * (number == first + skipped + 1), step


def heading(gathering: Gathering) -> str:
    return f"where the formula comes to {'hold' if gathering.holds else 'fail'}"


def lines(result: Result, role: str) -> Iterator[str]:
    """For a terminal, or a CI log."""
    if run := result.run:
        yield f"{title(result, role)}, of {counted(len(run.steps), 'step')}:"
        for number, skipped, step in shown(run, TERMINAL_STEPS):
            if skipped:
                yield f"      ({counted(skipped, 'step')} left out)"
            labels = f", then {', '.join(step.labels)}" * bool(step.labels)
            seen = f"in {spelt(step.state)}  sees {step.observation}"
            yield f"{number:>4}  {seen}  takes {step.action}{labels}"
        yield f"      ends in {spelt(run.end)}"
    if gathering := result.gathering:
        states = (
            f"{spelt(it)} ({percent(share)})" for it, share in gathering.states[:TERMINAL_STATES]
        )
        yield f"{heading(gathering)}: {'; '.join(states)}"
