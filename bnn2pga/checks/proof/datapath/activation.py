"""Shows that the gates between the bits of a sum and a code give the network's code for every sum.

A narrow sum is tried on every value. A wide one is taken by intervals, at first one for each step
of the staircase. All sums of an interval share their leading bits, and the gates are evaluated with
the other bits unknown. Where that does not decide the code, the interval is split. So the work
grows with the number of steps and with the sum's width, and not with its range.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from bnn2pga.network import Bools, Ints, bits_for

from ...failure import Inconclusive
from ..base.algebra import MOST_TABLE_VARIABLES, Algebra, algebra_of, constant
from ..base.claims import ActivationClaim
from ..base.reference import Interval, Staircase
from ..base.waves import Trace, levels_of, wave_of
from .decide import is_met
from .gates import GateGraph
from .linear import HALF

_FEW_STEPS = 8  # which comparators decide, and so a BDD
_PARTS = 4  # into which an interval is split
_INTERVALS_AT_ONCE = 1 << 16
_MOST_INTERVALS = 1 << 27  # some minutes


class SumBit(NamedTuple):
    """Bit `place` of `factor·excess + offset`. The excess counts the sums that may occur."""

    factor: int
    offset: int
    place: int
    flip: bool


class Activation:
    """The gates from some `known` nodes to a `code`, for the `sums` that may occur."""

    def __init__(
        self, graph: GateGraph, code: Sequence[int], known: Mapping[int, SumBit], sums: range
    ) -> None:
        self._graph = graph
        self._code = code
        self._sums = sums
        self._cone = graph.cone(code, known)
        self._known = {node: known[node] for node in self._cone if node in known}

    def gives(self, staircase: Staircase) -> bool:
        top = len(self._sums) - 1
        if bits_for(top) <= MOST_TABLE_VARIABLES or len(staircase.steps or ()) <= _FEW_STEPS:
            return self._gives_as_a_function(staircase, top)
        return self._gives_by_intervals(staircase, top)

    def _gives_as_a_function(self, staircase: Staircase, top: int) -> bool:
        """By truth tables or BDDs, with the excess as the only variable."""
        size = bits_for(top)
        sums = self._sums
        terms = ((sums.step, Interval(0, top)),)
        bits = bits_for(sums.start + (sums.step << size))
        claim = ActivationClaim(terms, sums.start, bits, staircase, len(self._code))
        with algebra_of(size) as (logic, excess):
            words: dict[tuple[int, int], list[int]] = {}  # by factor and offset
            given = {}
            for node, (factor, offset, place, flip) in self._known.items():
                if (factor, offset) not in words:
                    words[factor, offset] = _scaled(logic, excess, factor, offset)
                given[node] = words[factor, offset][place] ^ -flip
            values = self._graph.values(self._cone, given, logic)
            return is_met(logic, claim, [excess], [self._code], values)

    def _gives_by_intervals(self, staircase: Staircase, top: int) -> bool:
        sums = self._sums
        steps = -((sums.start - np.array([0, *(staircase.steps or ())])) // sums.step)
        firsts = np.unique(steps[steps <= top].clip(0))
        wanted = staircase(sums.start + firsts * sums.step)
        waiting = list(_batches(np.array([firsts, np.append(firsts[1:] - 1, top), wanted])))
        count = 0
        while waiting:
            intervals = waiting.pop()
            count += intervals.shape[1]
            if count > _MOST_INTERVALS:
                raise Inconclusive("a part of its logic is too irregular to decide")
            is_open = self._undecided(*intervals)
            if is_open is None:
                return False
            firsts, lasts, wanted = intervals[:, is_open]
            cuts = firsts + (lasts + 1 - firsts) * np.arange(_PARTS + 1)[:, None] // _PARTS
            parts = np.array([cuts[:-1].ravel(), cuts[1:].ravel() - 1, np.tile(wanted, _PARTS)])
            waiting += _batches(parts[:, parts[0] <= parts[1]])
        return True

    def _undecided(self, firsts: Ints, lasts: Ints, wanted: Ints) -> Bools | None:
        """The intervals whose leading bits leave the code open. None if they give a wrong one."""
        every = (1 << len(firsts)) - 1
        traces = {0: Trace(0, every)}
        traces |= {node: _sum_trace(bit, firsts, lasts) for node, bit in self._known.items()}
        for node in self._cone:
            fanin = self._graph.fanin[node]
            if fanin and node not in traces:
                select, high, low = (traces[bit >> 1].flipped(bit & 1) for bit in fanin)
                traces[node] = select.choose(high, low)
        is_decided = every
        for place, bit in enumerate(self._code):
            given = traces[bit >> 1].flipped(bit & 1)
            is_set = wave_of(wanted >> place & 1)
            if given.high & ~is_set or given.low & is_set:
                return None
            is_decided &= given.high | given.low
        return levels_of(~is_decided, len(firsts)).astype(np.bool_)


def _batches(intervals: Ints) -> Iterator[Ints]:
    for first in range(0, intervals.shape[1], _INTERVALS_AT_ONCE):
        yield intervals[:, first : first + _INTERVALS_AT_ONCE]


def _sum_trace(bit: SumBit, firsts: Ints, lasts: Ints) -> Trace:
    """A bit is known where it and all above it are the same at both ends of an interval."""
    factor, offset, place, flip = bit
    shift = min(place, (factor & -factor or HALF).bit_length() - 1)  # no carry comes from below
    factor >>= shift
    offset >>= shift
    is_short = abs(factor) * (int(lasts.max()) + 1) + offset < 1 << 62
    kind = np.int64 if is_short and place - shift < 62 else object
    one, other = (np.array([firsts, lasts]).astype(kind) * factor + offset) >> (place - shift)
    is_known = wave_of(one == other)
    level = wave_of(one & 1)
    return Trace(is_known & level, is_known & ~level).flipped(flip)


def _scaled(logic: Algebra, word: list[int], factor: int, offset: int) -> list[int]:
    """`factor·word + offset`, modulo `MODULUS`."""
    if factor < 0:  # the complement of a word counts down from its largest value
        offset += factor * ((1 << len(word)) - 1)
        word = [~bit for bit in word]
        factor = -factor
    total = constant(offset, HALF.bit_length())
    for place in range(factor.bit_length()):
        if factor >> place & 1:
            total[place:] = logic.add(total[place:], word)
    return total
