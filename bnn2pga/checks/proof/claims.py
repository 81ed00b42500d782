"""What a small piece of logic may claim to compute.

A claim takes the piece's operands. It gives the words that must come out, and the condition on the
operands under which they must.
"""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Protocol

from .algebra import Algebra, Bits, constant
from .reference import Interval, Staircase

Wanted = tuple[Sequence[Bits], int]
ALWAYS = -1


class Claim(Protocol):
    def __call__(self, logic: Algebra, operands: list[Bits], /) -> Wanted: ...


def unchanged(logic: Algebra, operands: list[Bits]) -> Wanted:
    return operands, ALWAYS


@dataclass(frozen=True)
class SumClaim:
    """The low `width` bits of the operands' sum."""

    width: int

    def __call__(self, logic: Algebra, operands: list[Bits]) -> Wanted:
        return [reduce(logic.add, operands, constant(0, self.width))], ALWAYS


@dataclass(frozen=True)
class ArgmaxClaim:
    """Of operands that alternate between value and index: the first largest, or smallest, pair."""

    is_max: bool

    def __call__(self, logic: Algebra, operands: list[Bits]) -> Wanted:
        value, index = operands[:2]
        for rival, its_index in zip(operands[2::2], operands[3::2], strict=True):
            wins = logic.exceeds(rival, value) if self.is_max else logic.exceeds(value, rival)
            value, index = logic.choose(wins, rival, value), logic.choose(wins, its_index, index)
        return [value, index], ALWAYS


@dataclass(frozen=True)
class ActivationClaim:
    """A neuron's code of `width` bits, by its `staircase`.

    The staircase's excess is `offset + Σ weight·operand` modulo `2^bits`, where `terms` holds each
    operand's weight and range.
    """

    terms: tuple[tuple[int, Interval], ...]
    offset: int
    bits: int
    staircase: Staircase
    width: int

    def __call__(self, logic: Algebra, operands: list[Bits]) -> Wanted:
        excess, possible = constant(self.offset, self.bits), ALWAYS
        for word, (weight, interval) in zip(operands, self.terms, strict=True):
            possible = logic.both(possible, logic.within(word, *interval))
            for place in range(self.bits):
                if weight >> place & 1:
                    excess = logic.add(excess, [*[0] * place, *word])
        possible = logic.both(possible, logic.within(excess, 0, self.staircase.span))
        if (steps := self.staircase.steps) is None:
            return [logic.add(constant(self.staircase.codes[0], self.width), excess)], possible
        return [self._code(logic, steps, excess, 0)], possible

    def _code(self, logic: Algebra, steps: Sequence[int], rest: Bits, base: int) -> Bits:
        """The code for an excess of `base + rest`."""
        reached = bisect_right(steps, base)
        if reached == bisect_right(steps, base + (1 << len(rest)) - 1):
            return constant(self.staircase.codes[reached], self.width)
        *lower, top = rest
        if top in (0, -1):
            return self._code(logic, steps, lower, base - (top << len(lower)))
        high = self._code(logic, steps, lower, base + (1 << len(lower)))
        return logic.choose(top, high, self._code(logic, steps, lower, base))
