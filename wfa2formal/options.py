"""The options of `extract` and `verify`, declared once for Python and the command line."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import Field, dataclass, field, fields
from numbers import Integral, Real
from typing import Any, Literal, Self, TypeVar, get_args, get_origin

from wfa2formal.errors import LimitError, UsageError, suggestion

Function = TypeVar("Function", bound=Callable[..., Any])


def option(
    default: Any,
    about: str,
    *,
    least: int = 1,
    most: int | None = None,
    method: str | None = None,
    metavar: str | None = None,
) -> Any:
    """`least` and `most` bound a whole number. `method` is the one that the option belongs to."""
    facts = {"about": about, "least": least, "most": most, "method": method, "metavar": metavar}
    return field(default=default, metadata=facts)


@dataclass(frozen=True, kw_only=True)
class ExtractionOptions:
    """The keywords of `extract`.

    >>> ExtractionOptions.of({"states": 0})
    Traceback (most recent call last):
    wfa2formal.errors.UsageError: `states` must be a whole number of at least 1, not 0.
    """

    kind: Literal["wfa", "moore"] | None = option(
        None, "A weighted automaton or a deterministic Moore machine. [default: wfa]"
    )
    method: Literal["auto", "paper", "corners"] = option(
        "auto", "paper is Zhang et al.'s method, and corners is Wermter's."
    )
    states: int | None = option(None, "At most this many states. [default: chosen]", most=100_000)
    seed: int = option(0, "The same seed gives the same result.", least=0)
    time_budget: float | None = option(None, "Finish in about this long.", metavar="SECONDS")
    clock: int | None = option(
        None, "The steps that `observed` counts one by one. [default: chosen]", most=1000
    )
    top_k: int | None = option(None, "Labels in a confidence pattern.", method="paper")
    levels: int | None = option(
        None, "Confidence intervals in a pattern.", most=1_000_000, method="paper"
    )
    clusters: int | None = option(
        None, "This many clusters, whatever the patterns.", method="paper"
    )
    context: int | None = option(
        None, "Clusters in a state; 1 means no context.", most=16, method="paper"
    )
    fill: Literal["synonym", "uniform"] | None = option(
        None, "The row of an unseen token.", method="paper"
    )
    features: Literal["hidden", "output"] | None = option(None, "What to cluster.", method="paper")
    resolution: int | None = option(
        None, "Points along each axis. [default: 2]", most=256, method="corners"
    )

    @classmethod
    def of(cls, keywords: Mapping[str, Any]) -> Self:
        """Checked options. A keyword that is None keeps its default."""
        known = [one.name for one in fields(cls)]
        for name in keywords.keys() - known:
            raise UsageError(f"There is no option {name!r}.{suggestion(name, known)}")
        return cls(**{name: value for name, value in keywords.items() if value is not None})

    def __post_init__(self) -> None:
        for one in fields(self):
            if (value := getattr(self, one.name)) is None:
                continue
            _require_valid(one, value)
            if one.metadata["method"] not in (None, self.method):
                raise UsageError(
                    f"The option {one.name.replace('_', '-')} belongs to the method "
                    f"{one.metadata['method']!r}, and the method is {self.method!r}. "
                    "Drop it, or choose that method."
                )
        if (self.method, self.kind) in (("paper", "moore"), ("corners", "wfa")):
            raise UsageError(
                f"The method {self.method!r} does not make the kind {self.kind!r}. Drop `kind`."
            )


@dataclass(frozen=True, kw_only=True)
class VerificationOptions(ExtractionOptions):
    """The keywords of `verify`. Those of `extract` apply to its automaton."""

    time_budget: float = option(
        900.0, "After this long, answer from what was tried.", metavar="SECONDS"
    )
    accept: Sequence[Literal["searched", "estimated"]] = option(
        (), "Let an unknown with this evidence pass, if it favours the claim; repeatable."
    )
    require: Literal["proved"] | None = option(None, "Exit with 3 if a verdict is only tested.")
    exhaustive: int = option(
        2_000_000, "Run a set of up to this many inputs in full.", least=0, most=10**12
    )
    calls: int | None = option(
        None, "Network outputs for each search. [default: 300000 to 2000000, by cost]"
    )
    samples: int = option(20_000, "Random inputs for each estimate.")
    rounds: int = option(3, "Refine the automaton at most this often.", least=0)

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "accept", tuple(self.accept))
        if self.accept and self.require:
            raise UsageError("`accept` lets unproved results pass, and `require` forbids that.")


LOOP_OPTIONS = ("states", "seed", "time_budget", "accept", "require", "calls", "samples", "rounds")
LOOP_CALLS = 1_500_000  # for one query's unfoldings, by default


def taking(
    options: type[ExtractionOptions],
    annotation: Callable[[Field[Any]], Any] = lambda one: one.type,
    only: Sequence[str] = (),
) -> Callable[[Function], Function]:
    """Show the options in a function's signature, in place of its `**` parameter."""

    def declare(function: Function) -> Function:
        signature, keyword = inspect.signature(function), inspect.Parameter.KEYWORD_ONLY
        *own, _ = signature.parameters.values()
        added = [
            inspect.Parameter(one.name, keyword, default=one.default, annotation=annotation(one))
            for one in fields(options)
            if not only or one.name in only
        ]
        function.__annotations__ |= {one.name: one.annotation for one in added}
        vars(function)["__signature__"] = signature.replace(parameters=[*own, *added])
        return function

    return declare


def _choices(kind: Any) -> tuple[str, ...]:
    """The words that an option of this type may be."""
    if get_origin(kind) is Literal:
        return get_args(kind)
    return tuple(word for part in get_args(kind) for word in _choices(part))


def _require_valid(declared: Field[Any], value: Any) -> None:
    name, least, most = declared.name, declared.metadata["least"], declared.metadata["most"]
    if words := _choices(declared.type):
        several = get_origin(declared.type) is Sequence
        given = value if several and isinstance(value, list | tuple | set) else [value]
        if (several and given is not value) or not all(word in words for word in given):
            wanted = f"{'a list of ' * several}{' or '.join(map(repr, words))}"
            raise UsageError(f"`{name}` must be {wanted}, not {value!r}.")
    elif float in (declared.type, *get_args(declared.type)):
        if not (isinstance(value, Real) and float(value) > 0):
            raise UsageError(f"`{name}` must be a number of seconds above 0, not {value!r}.")
    elif not isinstance(value, Integral) or int(value) < least:
        raise UsageError(f"`{name}` must be a whole number of at least {least}, not {value!r}.")
    elif most is not None and value > most:
        raise LimitError(f"`{name}` is {value:,}, past the limit of {most:,}. Ask for less.")
