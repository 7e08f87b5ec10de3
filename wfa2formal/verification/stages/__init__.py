"""The stages, cheapest first."""

from wfa2formal.verification.stages.balls import (
    BallAttack,
    BallBounds,
    CertifiedRadii,
    TighterBallBounds,
    UnmovedRows,
)
from wfa2formal.verification.stages.collecting import Counterexamples
from wfa2formal.verification.stages.deep import Evolution, NovelStates
from wfa2formal.verification.stages.enumeration import Enumeration
from wfa2formal.verification.stages.guided import AutomatonPaths
from wfa2formal.verification.stages.presenting import ClosestInput, Shrinking
from wfa2formal.verification.stages.rare import SteeredTesting, Unfolding
from wfa2formal.verification.stages.rows import OpenRows, RowVariants
from wfa2formal.verification.stages.sample import SampleSearch
from wfa2formal.verification.stages.sampling import SampleTesting, TextTesting, UniformTesting
from wfa2formal.verification.stages.searching import (
    BeamSearch,
    RandomInputs,
    Repetitions,
    TokenEdits,
)
from wfa2formal.verification.stages.shortest import ShortestFirst
from wfa2formal.verification.stages.stage import Stage
from wfa2formal.verification.stages.vectors import VectorAttack, VectorBounds

_ON_ONE_SET: tuple[Stage, ...] = (
    Enumeration(),
    SampleTesting(),
    UniformTesting(),
    TextTesting(),
    Unfolding(),
    SteeredTesting(),
    SampleSearch(),
    VectorAttack(),
    VectorBounds(),
    RandomInputs(),
    Repetitions(),
    Shrinking(),
    ShortestFirst(),
    NovelStates(),
    Evolution(),
    TokenEdits(),
    AutomatonPaths(),
    BeamSearch(),
    Shrinking(),
    ClosestInput(),
)
# A row that is too large to run gets the searches that need few calls.
_ON_A_ROW = (RandomInputs(), AutomatonPaths(), BeamSearch(), TokenEdits())
_ON_BALLS = (
    UnmovedRows(),
    BallAttack(starts=1, share=0.5),
    BallBounds(),
    BallAttack(starts=4, share=1.0),
    TighterBallBounds(),
)
STAGES = (
    RowVariants(),
    *_ON_BALLS,
    *_ON_ONE_SET,
    OpenRows(_ON_A_ROW),
    Counterexamples(),
    CertifiedRadii(),
)

__all__ = ["STAGES", "Stage"]
