"""The JSON report. schema.json, beside this file, describes it."""

from __future__ import annotations

import json
import math
from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np

from wfa2formal.automata import Automaton
from wfa2formal.checking import Result, Results
from wfa2formal.query import describe
from wfa2formal.report import wording
from wfa2formal.report.recipe import Invocation, recipe

SCHEMA_VERSION = 1


def render(results: Results, invocation: Invocation | None) -> str:
    automaton = results.automaton
    record: dict[str, Any] = {
        "schema_version": SCHEMA_VERSION,
        "mode": "verify" if wording.verified(results) else "check",
        "status": results.status,
        "summary": wording.headline(results),
        "warnings": automaton.provenance.warnings,
        "notes": wording.caveats(results),
        "results": [_result(result, automaton) for result in results],
        "automaton": {
            "kind": automaton.kind,
            "task": automaton.task,
            "states": automaton.states,
            "tokens": len(automaton.alphabet),
            "labels": automaton.labels,
            "provenance": automaton.provenance,
        },
        "repeat": recipe(results, invocation),
    }
    if wording.verified(results):
        record["verification"] = {
            "network": results.network_description,
            "calls": results.calls,
            "require_proved": results.require_proved,
            "refinements": results.refinements,
        }
    return json.dumps(_plain(record), indent=2, allow_nan=False) + "\n"


def _result(result: Result, automaton: Automaton) -> dict[str, Any]:
    record: dict[str, Any] = {
        "name": result.name,
        "verdict": result.verdict,
        "value": result.value,
        "evidence": result.evidence,
        "witness": result.witness,
        "network": result.network,
        "query": result.query.text,
        "meaning": describe(result.query),
        "explanation": wording.evidence(result, automaton),
        "notes": wording.notes(result, automaton),
        "infinite": result.value == math.inf,
        "bounds": result.bounds,
        "property": result.property,
        "model": result.model,
        "witness_path": result.witness_path,
        "witness_probability": result.witness_probability,
        "curve": result.curve,
    }
    if wording.tried(result):
        replay = result.replay
        record |= {
            "distribution": result.distribution,
            "exhaustive": result.exhaustive,
            "rate_bound": result.rate_bound,
            "attempts": result.attempts,
            "replay": replay
            and {
                "holds": replay.holds,
                "step": replay.step,
                "labels": [automaton.labels[label] for label in replay.top[1:]],
            },
        }
    return record


def _plain(value: Any) -> Any:
    """Only what JSON can hold, which leaves out infinity."""
    if is_dataclass(value):
        value = {field.name: getattr(value, field.name) for field in fields(value)}
    match value:
        case dict():
            return {key: _plain(item) for key, item in value.items()}
        case list() | tuple():
            return [_plain(item) for item in value]
        case np.generic():
            return _plain(value.item())
        case float() if not math.isfinite(value):
            return None
    return value
