"""The stages, cheapest first."""

from wfa2formal.verification.stages.deep import Evolution, NovelStates
from wfa2formal.verification.stages.enumeration import Enumeration
from wfa2formal.verification.stages.guided import AutomatonPaths, RefinedPaths
from wfa2formal.verification.stages.presenting import ClosestInput, Shrinking
from wfa2formal.verification.stages.rare import SteeredTesting, Unfolding
from wfa2formal.verification.stages.sample import SampleSearch
from wfa2formal.verification.stages.sampling import SampleTesting, TextTesting, UniformTesting
from wfa2formal.verification.stages.searching import BeamSearch, Edits, RandomInputs, Repetitions
from wfa2formal.verification.stages.shortest import ShortestFirst
from wfa2formal.verification.stages.stage import Stage

STAGES: tuple[Stage, ...] = (
    Enumeration(),
    SampleTesting(),
    UniformTesting(),
    TextTesting(),
    Unfolding(),
    SteeredTesting(),
    SampleSearch(),
    RandomInputs(),
    Repetitions(),
    Shrinking(),
    ShortestFirst(),
    NovelStates(),
    Evolution(),
    Edits(),
    AutomatonPaths(),
    BeamSearch(),
    RefinedPaths(),
    Shrinking(),
    ClosestInput(),
)

__all__ = ["STAGES", "Stage"]
