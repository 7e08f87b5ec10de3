"""An automaton and its fidelity, in a few lines of text or as JSON."""

from dataclasses import asdict
from typing import Any

from wfa2formal.automata import KINDS, Automaton, Fidelity

LABELS_SHOWN = 12


def as_json(automaton: Automaton) -> dict[str, Any]:
    return {
        "kind": automaton.kind,
        "states": automaton.states,
        "task": automaton.task,
        "tokens": len(automaton.alphabet),
        "token_classes": automaton.classes,
        "transitions": automaton.transitions,
        "labels": automaton.labels,
        **asdict(automaton.provenance),
        "warnings": automaton.provenance.warnings,
    }


def as_text(automaton: Automaton) -> str:
    record, labels = automaton.provenance, automaton.labels
    made = {"method": record.method, "seed": record.seed, **record.settings}
    shown = ", ".join(map(repr, labels[:LABELS_SHOWN]))
    rows = [
        ("kind", f"{KINDS[automaton.kind]} of a {automaton.task.replace('-', ' ')}"),
        ("states", f"{automaton.states:,}, with {automaton.transitions:,} transitions"),
        ("tokens", f"{len(automaton.alphabet):,} in {automaton.classes:,} classes"),
        ("labels", shown + (f", ... ({len(labels):,})" if len(labels) > LABELS_SHOWN else "")),
        ("made with", ", ".join(f"{key} {it}" for key, it in made.items() if it is not None)),
        ("stopped", record.stopped),
        *(("note", note) for note in record.notes),
    ]
    lines = [f"{name:<10} {text}" for name, text in rows if text]
    if record.fidelity:
        lines += ["", fidelity_table(record.fidelity)]
    return "\n".join([*lines, *(f"\n{warning}" for warning in record.warnings)])


def fidelity_table(fidelity: dict[str, Fidelity]) -> str:
    layout = "{:<19}  {:>11}  {:<24}  {:<24}  {}".format
    lines = [layout("inputs", "predictions", "same top label (95%)", "NDCG (95%)", "a constant")]
    lines += [
        layout(
            name,
            f"{it.predictions:,}",
            f"{it.consistency_rate:.4f} ({it.consistency_low:.4f}-{it.consistency_high:.4f})",
            f"{it.ndcg:.4f} ({it.ndcg_low:.4f}-{it.ndcg_high:.4f})",
            f"{it.constant_rate:.4f}, NDCG {it.constant_ndcg:.4f}",
        )
        for name, it in fidelity.items()
    ]
    return "\n".join(lines)
