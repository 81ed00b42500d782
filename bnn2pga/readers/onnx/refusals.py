"""Why a model is not read. The interpreter adds the node at hand where none is named."""

from collections.abc import Iterator
from contextlib import contextmanager
from math import prod

import numpy as np

from bnn2pga import limits
from bnn2pga.errors import InputError


class Refusal(InputError):
    """A `problem` with its way out, at a `place` such as a node."""

    def __init__(self, problem: str, place: str | None = None) -> None:
        super().__init__(f"{place}: {problem}" if place else problem)
        self.place = place


class Inexact(Refusal):
    """The model is sound, but no integer network follows its arithmetic."""


class RealValued(Inexact):
    """It is inexact in a way that `--precision` cures."""

    def __init__(self, problem: str, place: str | None = None) -> None:
        super().__init__(f"{problem}, or round to N bits with --precision N", place)


class FloatWeights(RealValued):
    """A layer's weights are not integers times a scale."""


class Undecided(Inexact):
    """The model's end is read once `--output` says what it is to give."""


class TooWide(RealValued):
    """A layer's sums pass the limit on their width."""

    def __init__(self) -> None:
        super().__init__(
            f"its sums are too wide for exact arithmetic (over {limits.SUM.bit_length() - 1} "
            "bits); use weights or inputs of fewer bits"
        )


class TooLarge(Refusal):
    """The model is past a limit, so nothing more of it is read."""

    def __init__(self, what: str, place: str | None = None) -> None:
        super().__init__(f"{what}, the limit; use a smaller model", place)


class Unquantised(Refusal):
    """An input reaches a sum with neither a quantiser nor a range."""

    def __init__(self, name: str) -> None:
        super().__init__("the model does not quantise it", f"input {name!r}")
        self.name = name


@contextmanager
def as_refusal(place: str) -> Iterator[None]:
    """Name `place` in a refusal that names none.

    A damaged file, or a valid form that nobody foresaw, can break any assumption about shapes,
    types and attributes. NumPy and onnx notice, each with errors of its own. Those become refusals
    too, which cannot tell whose fault it is.
    """
    try:
        yield
    except Refusal as error:
        if error.place is None:
            error.place, error.args = place, (f"{place}: {error}",)
        raise
    except InputError:
        raise
    except Exception as error:
        reason = str(error).strip().partition("\n")[0][:200] or type(error).__name__
        raise Refusal(
            f"bnn2pga cannot follow its shapes, types or attributes ({reason}); if the model runs "
            "elsewhere, this form is not supported: try another exporter or opset",
            place,
        ) from error


def need_weights(*sizes: int) -> None:
    if prod(sizes) > limits.WEIGHTS:
        raise TooLarge(f"it needs over {limits.WEIGHTS:,} weights")


def need_elements(*sizes: int) -> None:
    if prod(sizes) > limits.ELEMENTS:
        raise TooLarge(f"it gives over {limits.ELEMENTS:,} values")


def need_constant(shape: tuple[int, ...]) -> None:
    if np.prod(shape, dtype=np.float64) > limits.WEIGHTS:
        raise TooLarge(f"it has a constant of over {limits.WEIGHTS:,} values")


def need_cuts(elements: int, levels: int, place: str) -> None:
    if elements * (levels - 1) > limits.CUTS:
        raise Refusal(
            f"its elements are quantised differently, with over {limits.CUTS:,} steps in all, the "
            "limit; state its values with --input-range=LO:HI[:STEP]",
            place,
        )


def need_thresholds(neurons: int, steps: int) -> None:
    if int(neurons) * int(steps) > limits.THRESHOLDS:
        raise RealValued(
            f"this activation needs over {limits.THRESHOLDS:,} thresholds, the limit; "
            "give it fewer bits"
        )
