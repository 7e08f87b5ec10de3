"""The JSON report. schema.json, beside this file, describes it."""

from __future__ import annotations

import json
import math
from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np

from wfa2formal.query import describe
from wfa2formal.report import answers, notes, vectors, wording
from wfa2formal.report.recipe import Invocation, recipe
from wfa2formal.results import Result, ResultSet

SCHEMA_VERSION = 2
_FIELDS = (  # of a result, as they are
    *("name", "verdict", "value", "evidence", "witness", "network", "notes"),
    *("proved_to_length", "shortest", "bounds", "property", "model", "curve"),
    *("witness_path", "witness_probability"),
)
_ROW_FIELDS = ("row", "verdict", "witness", "label", "witness_label", "edits", "proved_to_edits")
_BALL_FIELDS = (*_ROW_FIELDS, "certified_radius")


def render(results: ResultSet, invocation: Invocation | None) -> str:
    automaton, run = results.surrogate, results.verification
    record: dict[str, Any] = {
        "schema_version": SCHEMA_VERSION,
        "mode": wording.mode(results),
        "status": results.status,
        "summary": wording.headline(results),
        "warnings": wording.warnings(automaton),
        "notes": list(notes.on_run(results)),
        "unknown_token_share": results.unknown_share,
        "results": [_result(result, results) for result in results],
        "automaton": automaton
        and {
            "kind": automaton.kind,
            "task": automaton.task,
            "states": automaton.states,
            "tokens": len(automaton.alphabet),
            "labels": automaton.labels,
            "provenance": automaton.provenance,
        },
        "repeat": recipe(results, invocation),
    }
    if compared := results.comparison:
        record |= {
            "disagreement": compared.disagreement,
            "rows": compared.rows,
            "witness": results[0].witness,
            "predictions": [[*labels, count] for labels, count in compared.predictions.items()],
        }
    if results.loop:
        record["loop"] = results.loop
    if run:
        record["verification"] = {
            "network": run.network_description,
            "calls": run.calls,
            "require_proved": run.options.require == "proved",
            "accept": list(run.options.accept),
            "refinements": run.refinements,
        }
    return json.dumps(_plain(record), indent=2, allow_nan=False) + "\n"


def _result(result: Result, results: ResultSet) -> dict[str, Any]:
    record = {name: getattr(result, name) for name in _FIELDS} | {
        "query": result.query.text,
        "meaning": describe(result.query),
        "explanation": answers.evidence(result),
        "infinite": result.value == math.inf,
    }
    if not results.verification:
        return record
    replay, sampled = result.replay, result.network and not (result.exhaustive or result.rows)
    if results.loop:
        record |= {"run": result.run, "gathering": result.gathering}
        sampled = result.network and result.evidence != "proved"
    if result.rows:
        names = _BALL_FIELDS if vectors.is_about_balls(result) else _ROW_FIELDS
        record["rows"] = [{name: getattr(row, name) for name in names} for row in result.rows]
    return record | {
        "distribution": result.query.inputs.draws if sampled else None,
        "likeliest": result.likeliest,
        "exhaustive": result.exhaustive,
        "rate_bound": answers.rate_bound(result),
        "attempts": [vars(one) | {"found": one.witnesses > 0} for one in result.attempts],
        "replay": replay
        and {
            "holds": replay.holds,
            "step": replay.step,
            "labels": [results.labels[label] for label in replay.top[1:]],
        },
    }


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
