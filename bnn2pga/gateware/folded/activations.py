"""The ways to turn raw sums into codes. The fit takes the cheapest for each layer.

Constants are indexed by row class, column class and channel.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bnn2pga.network import ActivationFunction, Ints, Table, Thresholds, bits_for

from .digits import Digits
from .requantise import find_line

_LOOKUP_RATIO = 4  # a ROM of every sum that is this much larger than the steps is never cheaper
_LEAST_LEVELS = 16  # a search of fewer needs fewer cells than any multiplier


@dataclass(frozen=True, eq=False)
class RawSteps:
    """The code is the number of `steps` that a raw sum reaches, or that entry of `table`.

    A channel's raw sums lie in `low..high`, and all in `0..top`. A code has `bits` bits.
    """

    steps: Ints
    table: Ints | None
    low: Ints
    high: Ints
    top: int
    bits: int

    def function(self, offsets: Ints | int = 0) -> ActivationFunction:
        """The activation of sums that lie `offsets` below the raw ones."""
        steps = self.steps - np.reshape(offsets, (-1, 1))
        return Thresholds(steps) if self.table is None else Table(steps, self.table)


@dataclass(frozen=True, eq=False)
class Wired:
    """Logic in the layer's shared tree, for a layer that does all its work in one step."""

    stairs: RawSteps


@dataclass(frozen=True, eq=False)
class SignBit:
    """One threshold, with no comparator: each accumulator starts so that its top bit gives it."""

    stairs: RawSteps

    @cached_property
    def _steps(self) -> Ints:
        steps: Ints = np.clip(self.stairs.steps[0, 0, :, 0], self.stairs.low, self.stairs.high + 1)
        return steps

    @property
    def width(self) -> int:
        """Of an accumulator, which may wrap on the way."""
        below, above = self._steps - self.stairs.low, self.stairs.high + 1 - self._steps
        return 1 + bits_for(max(below.max(), above.max()) - 1)

    @property
    def starts(self) -> Ints:
        """Each channel's first value."""
        return ((1 << self.width - 1) - self._steps) % (1 << self.width)


@dataclass(frozen=True, eq=False)
class Lookup:
    """A ROM with the code of every raw sum."""

    stairs: RawSteps

    @cached_property
    def codes(self) -> Ints:
        shape, count = self.stairs.steps.shape[:-1], 1 << bits_for(self.stairs.top)
        sums = np.repeat(np.arange(count)[:, None], np.prod(shape), axis=1)
        return self.stairs.function().apply(sums).T.reshape(*shape, count)


@dataclass(frozen=True, eq=False)
class Search:
    """A binary search of the steps, with a ROM for each bit found, and then any table's ROM."""

    stairs: RawSteps

    @property
    def levels(self) -> int:
        return bits_for(self.stairs.steps.shape[-1])

    @property
    def step_bits(self) -> int:
        return bits_for(self.stairs.top + 1)

    @property
    def steps(self) -> Ints:
        """`2**levels - 1` of them; no sum reaches the added ones."""
        return _padded(self.stairs.steps, (1 << self.levels) - 1, self.stairs.top + 1)

    @property
    def table(self) -> Ints | None:
        table = self.stairs.table
        return None if table is None else _padded(table, 1 << self.levels, 0)


@dataclass(frozen=True, eq=False)
class MultiplyShift:
    """`(gain·raw + offset) >> shift` in `width` bits; if there is a `clamp`, held in `0..clamp`.

    `tie` rounds a quotient that lies exactly between two codes to the even one (1) or the odd (-1).
    """

    gains: Ints
    offsets: Ints
    width: int
    shift: int = 0
    clamp: int | None = None
    tie: int = 0

    @cached_property
    def digits(self) -> Digits:
        return Digits.of(self.gains)

    def addends(self, sum_bits: int) -> Ints:
        """The offsets, less what the multiplier's inverted inputs add."""
        excess = self.digits.reach(self.gains.reshape(-1, 1), sum_bits)[0]
        return (self.offsets - excess.reshape(self.gains.shape)) % (1 << self.width)


Way = Wired | SignBit | Lookup | Search | MultiplyShift


def linear_way(gains: Ints, offsets: Ints, bits: int) -> MultiplyShift:
    """A code that is `gain·raw + offset`."""
    return MultiplyShift(np.broadcast_to(gains, offsets.shape), offsets, bits)


def stepped_ways(stairs: RawSteps) -> list[Way]:
    """The ways that give exactly these codes."""
    *positions, _, count = stairs.steps.shape
    sum_bits, search = bits_for(stairs.top), Search(stairs)
    ways: list[Way] = [search]
    searched = sum_bits + stairs.bits * (stairs.table is not None) << search.levels
    if count > 1 and stairs.bits << sum_bits <= _LOOKUP_RATIO * searched:
        ways.append(Lookup(stairs))
    if positions == [1, 1]:
        ways += [Wired(stairs), *[SignBit(stairs)] * (count == 1 and stairs.table is None)]
    has_many = stairs.table is None and count + 1 >= _LEAST_LEVELS
    if has_many and (line := find_line(stairs.steps, stairs.low, stairs.high)):
        gains, offsets, width, shift, tie = line
        ways.append(MultiplyShift(gains, offsets, width, shift, count, tie))
    return ways


def _padded(values: Ints, count: int, filler: int) -> Ints:
    missing = [(0, 0)] * (values.ndim - 1) + [(0, count - values.shape[-1])]
    return np.pad(values, missing, constant_values=filler)
