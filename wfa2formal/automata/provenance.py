"""How an automaton was made, and how closely it follows its network."""

from dataclasses import dataclass, field

HELD_OUT = "held-out"
LONGER = "longer"
COVERING = "transition-covering"


@dataclass(frozen=True)
class Fidelity:
    """Agreement of an automaton with its network on some inputs. Intervals are at 95%."""

    sequences: int
    predictions: int
    consistency_rate: float
    consistency_low: float
    consistency_high: float
    ndcg: float
    ndcg_low: float
    ndcg_high: float
    constant_label: str  # the network's commonest top label on these inputs
    constant_rate: float  # the consistency rate of always giving that label
    constant_ndcg: float
    confusion: list[list[int]]  # entries [network's label, automaton's label, count], count > 0
    row_shares: dict[str, float]  # the share of steps on "observed", "asked" and "guessed" rows

    @property
    def beats_constant(self) -> bool:
        return self.consistency_rate > self.constant_rate


@dataclass(frozen=True)
class Provenance:
    """The record that travels with an automaton. It holds no time or path, so runs repeat."""

    method: str
    version: str = ""  # of wfa2formal
    seed: int | None = None
    settings: dict[str, str | int | float] = field(default_factory=dict)
    network_digest: str = ""  # `Network.digest`
    black_box: bool = False
    sample_digest: str = ""  # `Sequences.digest` of the whole sample
    sample_sequences: int = 0
    stopped: str = ""  # why the automaton has no more states
    notes: list[str] = field(default_factory=list)
    fidelity: dict[str, Fidelity] = field(default_factory=dict)  # HELD_OUT, LONGER, COVERING

    @property
    def warnings(self) -> list[str]:
        """What must be said wherever the automaton is used."""
        held_out = self.fidelity.get(HELD_OUT)
        if held_out is None or held_out.beats_constant:
            return []
        return [
            f"This automaton is no better than a constant: it agrees with the network on "
            f"{held_out.consistency_rate:.1%} of held-out predictions, and always answering "
            f"{held_out.constant_label!r} would agree on {held_out.constant_rate:.1%}."
        ]
