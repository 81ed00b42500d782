"""`--arch folded`: processing elements (PEs) reused over time, with the weights in memory.

A `Planner` turns a network into a `FoldedPlan`, a fixed schedule of `stages`, from which both the
cost and the hardware follow. `Folded` is that hardware: a unit per stage, between two `ports`.
"""

from .core import Folded
from .plan import FoldedPlan
from .planner import Planner

__all__ = ["Folded", "FoldedPlan", "Planner"]
