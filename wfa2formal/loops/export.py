"""Environment, controller and the queries' monitors as the modules of one PRISM chain."""

from __future__ import annotations

import json
import logging
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from wfa2formal.exports.folder import staged
from wfa2formal.exports.names import comment, identifiers, quoted
from wfa2formal.exports.prism import among
from wfa2formal.exports.text import numerals, write_text
from wfa2formal.files import FilePath
from wfa2formal.loops.controller import Controller
from wfa2formal.loops.referee import Referee
from wfa2formal.query import Apply, Constant, Formula, Steps, holds_at, tests
from wfa2formal.query.loops import Env, Takes
from wfa2formal.sequences import row_keys

MODEL, PROPERTIES, STATES = "loop.prism", "loop.props", "loop.states.json"
SLOW_COMMANDS = 20_000  # both checkers try each command in each state

_ABOUT = [
    "A policy's extracted controller in its environment. Values are the controller's, and the "
    "network that it imitates may differ.",
    "",
    "One step is three transitions. On [choose] the controller reads `view`, an observation with "
    "its enabled actions, and sets `choice`. On [act] the environment takes that action and any "
    "unlabelled commands after it. On [judge] each query's monitor reads the step.",
    "",
    f"{STATES} gives the environment's variables for each `place`, and each `view` and `choice`.",
]
_CONNECTIVES = {"and": " & ", "or": " | "}

_log = logging.getLogger(__name__)


def export_loop(controller: Controller, referees: Sequence[Referee], folder: FilePath) -> None:
    writer = _Writer(controller, referees)
    if (size := len(writer.pairs) + len(writer.moves)) > SLOW_COMMANDS:
        _log.warning(f"{MODEL} has {size:,} commands, so a checker will be slow to build it.")
    records = [writer.record(number) for number in range(len(referees))]
    with staged(folder) as staging:
        for name, pieces in (
            (MODEL, writer.model()),
            (PROPERTIES, _properties(records, referees)),
            (STATES, [json.dumps(writer.table()), "\n"]),
        ):
            with staging.file(name) as stream:
                write_text(pieces, stream)
        commands = [
            f"prism {MODEL} {PROPERTIES} -explicit",
            f"storm --prism {MODEL} --prop {PROPERTIES} --sound",
        ]
        model = {"file": MODEL, "kind": "dtmc", "properties": PROPERTIES, "commands": commands}
        staging.publish(
            {
                "format": "prism",
                "warnings": [],
                "queries": records,
                "examples": [],
                "models": [model],
            }
        )


def _properties(records: list[dict[str, Any]], referees: Sequence[Referee]) -> Iterator[str]:
    yield comment([f"Properties of {MODEL}."])
    for record, referee in zip(records, referees, strict=True):
        name, about = record["property_name"], f"{record['name']}: {referee.query.text}"
        yield f'\n{comment(filter(None, [about, record["note"]]))}"{name}": {record["prism"]};\n'
        if "divide_by" in record:
            yield f'"divisor_{name}": {record["divide_by"]};\n'


class _Writer:
    def __init__(self, controller: Controller, referees: Sequence[Referee]) -> None:
        self.controller, self.referees, self.policy = controller, referees, controller.policy
        self.arena = arena = self.policy.arena
        self.names = identifiers("q_", [referee.query.name for referee in referees])
        self.labels = dict(zip(arena.labels, identifiers("env_", [*arena.labels]), strict=True))
        every = tests(*(goal for referee in referees for goal in referee.query.goals))
        self.tests = [test for test in every if not isinstance(test, Env | Takes)]
        keys = row_keys(np.column_stack([self.policy.token, arena.enabled]))
        _, self.examples, self.view = np.unique(keys, return_index=True, return_inverse=True)
        self.pairs, self.moves = self._reachable()

    def _reachable(self) -> tuple[np.ndarray, np.ndarray]:
        """The pairs of node and view, and of place and action, that runs can come to."""
        arena, controller = self.arena, self.controller
        seen, taken = np.zeros((controller.nodes, arena.places), bool), np.zeros_like(arena.enabled)
        node, place, _ = arena.branches(np.array([arena.opening]))
        while (fresh := ~seen[node, place] & ~arena.halted[place]).any():
            node, place = np.unique([node[fresh], place[fresh]], axis=1)
            seen[node, place] = True
            node, outputs = controller.step(node, place)
            row, action = np.nonzero(self.policy.chances(outputs, place))
            taken[place[row], action] = True
            owner, place, _ = arena.branches(arena.move[place[row], action])
            node = node[row[owner]]
        node, place = np.nonzero(seen)
        return np.unique(np.column_stack([node, self.view[place]]), axis=0), np.argwhere(taken)

    def model(self) -> Iterator[str]:
        yield f"{comment(_ABOUT)}\ndtmc\n"
        yield from self._environment()
        yield from self._controller()
        for name, referee in zip(self.names, self.referees, strict=True):
            yield from self._monitor(name, referee)

    def table(self) -> dict[str, Any]:
        arena, network = self.arena, self.policy.network
        views = (
            {
                "observation": network.alphabet.tokens[self.policy.token[place]],
                "enabled": [network.labels[it] for it in np.flatnonzero(arena.enabled[place])],
            }
            for place in self.examples
        )
        return {
            "place": {k: v[arena.state].tolist() for k, v in arena.environment.variables.items()},
            "view": [view if view["enabled"] else None for view in views],
            "choice": network.labels,
        }

    def record(self, number: int) -> dict[str, Any]:
        name, referee = self.names[number], self.referees[number]
        query, (true, false) = referee.query, referee.forever()
        waiting = ~referee.monitor.settled[1:, 0]
        holds, fails = f'"holds_{name}"', f'"fails_{name}"'
        record = {"name": query.name, "model": MODEL, "property_name": name, "note": ""}
        if query.question.minimises:  # its monitor follows the formula's negation
            true, false = false, true
        if query.question.counts_steps:
            text = f'R{{"gain_{name}"}}=? [F {holds}]'
        elif query.given is not None:
            text = f'P=? [F (G ("lasts_{name}" & "given_{name}"))]'
            record["divide_by"] = f'P=? [F (G "given_{name}")]'
            record["note"] = f"Divide this by the property divisor_{name}."
        elif false[1:, 0][waiting].all():
            text = f"P=? [F {holds}]"
        else:
            safety = true[1:, 0][waiting].all()
            text = f"P=? [G !{fails}]" if safety else f'P=? [F (G "lasts_{name}")]'
        return record | {"storm": text, "prism": text}

    def _environment(self) -> Iterator[str]:
        arena = self.arena
        yield f"\nmodule environment\n  place : [0..{arena.places}] init {arena.places};\n"
        yield f"  view : [0..{len(self.examples)}] init 0;\n  halted : bool init false;\n"
        for label, variable in self.labels.items():
            yield f"  {variable} : bool init false; {comment([f'the label {quoted(label)}'])}"
        for guard, move in self._moves():
            _, places, chances = arena.branches(np.array([move]))
            yield f"  {guard} -> {_drawn(chances, list(map(self._arrival, places)))};\n"
        yield "endmodule\n"

    def _moves(self) -> Iterator[tuple[str, int]]:
        yield f"[start] place={self.arena.places}", self.arena.opening
        for place, action in self.moves.tolist():
            yield f"[act] place={place} & choice={action}", self.arena.move[place, action]

    def _arrival(self, place: int) -> str:
        values = {"place": place, "view": self.view[place], "halted": self.arena.halted[place]}
        return _update(values | {v: self.arena.labels[k][place] for k, v in self.labels.items()})

    def _controller(self) -> Iterator[str]:
        flags = [f"test_{number}" for number in range(len(self.tests))]
        yield (
            f"\nmodule controller\n  phase : [0..3] init 3;\n"
            f"  node : [0..{self.controller.nodes}] init 0;\n"
            f"  choice : [0..{len(self.policy.network.labels)}] init 0;\n"
        )
        for flag, test in zip(flags, self.tests, strict=True):
            yield f"  {flag} : bool init false; {comment([test.wording(False)])}"
        cleared = _update({"phase": 0, "choice": 0} | dict.fromkeys(flags, False))
        yield (
            "  [start] phase=3 -> (phase'=0);\n  [act] phase=1 -> (phase'=2);\n"
            f"  [judge] phase=2 -> {cleared};\n  [] phase=0 & halted -> true;\n"
        )
        places = self.examples[self.pairs[:, 1]]
        after, outputs = self.controller.step(self.pairs[:, 0], places)
        steps = Steps(*outputs, self.policy.token[places])
        truths = {flag: holds_at(test, steps) for flag, test in zip(flags, self.tests, strict=True)}
        for row, chances in enumerate(self.policy.chances(outputs, places)):
            values = {"phase": 1, "node": after[row]} | {k: v[row] for k, v in truths.items()}
            updates = [_update(values | {"choice": it}) for it in np.flatnonzero(chances)]
            guard = "phase=0 & node={} & view={}".format(*self.pairs[row])
            yield f"  [choose] {guard} -> {_drawn(chances[chances > 0], updates)};\n"
        yield "endmodule\n"

    def _monitor(self, name: str, referee: Referee) -> Iterator[str]:
        monitor, question, variable = referee.monitor, referee.query.question, f"monitor_{name}"
        conditions = list(map(self._expression, referee.conditions))
        yield f"\nmodule query_{name}\n  {variable} : [0..{len(monitor.successor)}] init 0;\n"
        for state, row in enumerate(monitor.successor.tolist()):
            yield f"  [judge] {variable}={state} -> ({variable}'={_branching(row, conditions)});\n"
        yield "endmodule\n"

        def label(kind: str, running: np.ndarray, at_halt: np.ndarray) -> str:
            first, second = (among(it, variable) for it in (running, at_halt))
            return f'label "{kind}_{name}" = (phase=0 & halted) ? ({second}) : ({first});\n'

        holds, (true, false) = monitor.accepting[:, 0] != question.minimises, referee.forever()
        yield label("holds", monitor.settled[:, 0] & holds, holds)
        yield label("fails", monitor.settled[:, 0] & ~holds, ~holds)
        yield label("lasts", (false if question.minimises else true)[:, 0], holds)
        if referee.query.given is not None:
            yield label("given", true[:, 1], monitor.accepting[:, 1])
        if question.counts_steps:
            guards, moves = zip(*self._moves(), strict=True)
            gains = referee.gains(np.array(moves))
            yield f'rewards "gain_{name}"\n'
            if (gains[1:] == gains[-1]).all():
                guards, gains = (guards[0], "[act] true"), gains[[0, -1]]
            for guard, gain in zip(guards, _decimals(gains), strict=True):
                yield f"  {guard} : {gain};\n"
            yield "endrewards\n"

    def _expression(self, condition: Formula) -> str:
        match condition:
            case Constant(value):
                return str(value).lower()
            case Env():
                return self.labels[condition.name]
            case Takes():
                return f"(choice={condition.label})"
            case Apply("not", (operand,)):
                return f"(!{self._expression(operand)})"
            case Apply("implies", (premise, conclusion)):
                return f"(!{self._expression(premise)} | {self._expression(conclusion)})"
            case Apply(operator, operands):
                return f"({_CONNECTIVES[operator].join(map(self._expression, operands))})"
        return f"test_{self.tests.index(condition)}"


def _update(values: dict[str, Any]) -> str:
    return "&".join(f"({name}'={str(value).lower()})" for name, value in values.items())


def _decimals(values: np.ndarray) -> list[str]:
    """PRISM reads a numeral without a point as a 32-bit integer."""
    return [f"{text}.0" if text.isdigit() else text for text in numerals(values)]


def _drawn(chances: np.ndarray, updates: list[str]) -> str:
    return " + ".join(map("{}:{}".format, _decimals(chances / chances.sum()), updates))


def _branching(targets: list[int], conditions: list[str]) -> str:
    """The target of the letter that the conditions spell."""
    if len({*targets}) == 1:
        return str(targets[0])
    half = len(targets) // 2
    no, yes = (_branching(it, conditions[1:]) for it in (targets[:half], targets[half:]))
    return no if no == yes else f"({conditions[0]} ? {yes} : {no})"
