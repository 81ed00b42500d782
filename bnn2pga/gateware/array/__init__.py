"""The gate array: a grid of one add/subtract/pass cell for each layer."""

from .core import Array, ArrayCore, CombArray
from .layout import Layout

__all__ = ["Array", "ArrayCore", "CombArray", "Layout"]
