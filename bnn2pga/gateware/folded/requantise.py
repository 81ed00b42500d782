"""Finds a multiply and shift that equals evenly spaced thresholds on every reachable sum.

With `v = gain·sum + offset`, a sum must reach its `k`-th threshold exactly if `v` reaches
`k·2**shift`. For one gain, each threshold bounds the offset from both sides. The room between those
bounds is concave in the gain, so bisection finds the gains that leave any.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from bnn2pga.network import Bools, Ints

_WIDEST = 60  # bits, so that every value fits an int64
_FINEST = 40  # the largest shift; float32 scales have only 24 bits, and sums rarely more than 20
_UNBOUNDED = 1 << 61


class Line(NamedTuple):
    """The code is `(gain·sum + offset) >> shift`, clamped. That value has `width` signed bits."""

    gains: Ints
    offsets: Ints
    width: int
    shift: int
    tie: int  # an odd code begins this much later than `k·2**shift`


def find_line(steps: Ints, low: Ints, high: Ints) -> Line | None:
    """The line with the least shift for each row of `steps`, whose sums lie in `low..high`.

    All rows get the same gain where one suits them all, since a constant needs no multiplier.
    """
    shape = steps.shape[:-1]
    low, high = (np.broadcast_to(end, shape).reshape(-1, 1) for end in (low, high))
    rows = _Rows(np.clip(steps.reshape(len(low), -1), low, high + 1), low, high)
    for tie in (0, 1, -1):
        if (gains := rows.finest_gains(tie)) is None:
            continue
        least, most = gains
        options = [least] if least.max() > most.min() else [np.full_like(least, least.max()), least]
        for finest in options:
            for shift in range(1, _FINEST + 1):
                gain = -(-finest >> _FINEST - shift)
                if line := rows.line(gain, shift, tie):
                    gain, offsets = (part.reshape(shape) for part in line[:2])
                    return line._replace(gains=gain, offsets=offsets)
    return None


class _Rows:
    """Thresholds, counted from each row's first so that the products stay small."""

    def __init__(self, steps: Ints, low: Ints, high: Ints) -> None:
        self._low, self._high, self._origin = low[:, 0], high[:, 0], steps[:, 0]
        self._steps = steps - steps[:, :1]
        self._is_reached, self._is_missed = steps <= high, steps > low
        self._codes = np.arange(1, steps.shape[1] + 1)

    def _offsets(self, gains: Ints, shift: int, tie: int) -> tuple[Ints, Ints]:
        """The least and the largest offset for each row's gain."""
        needed = (self._codes << shift) + tie * (self._codes & 1) - gains[:, None] * self._steps
        least = np.where(self._is_reached, needed, -_UNBOUNDED).max(axis=1)
        most = np.where(self._is_missed, needed + gains[:, None] - 1, _UNBOUNDED).min(axis=1)
        return least, most

    def finest_gains(self, tie: int) -> tuple[Ints, Ints] | None:
        """Each row's least and largest gain at the finest shift, if every row has one."""

        def room(gains: Ints) -> Ints:
            least, most = self._offsets(gains, _FINEST, tie)
            return most - least

        zero = np.zeros_like(self._origin)
        steepest = (len(self._codes) + 1 << _FINEST) // np.maximum(1, self._steps[:, -1] - 1)
        best = _first(lambda gains: room(gains + 1) < room(gains), zero, steepest)
        if room(best).min() < 0:
            return None
        least = _first(lambda gains: room(gains) >= 0, zero, best)
        return least, _first(lambda gains: room(gains + 1) < 0, best, steepest)

    def line(self, gains: Ints, shift: int, tie: int) -> Line | None:
        """The line with these gains, if it is exact."""
        least, most = self._offsets(gains, shift, tie)
        reach = gains * (self._high + 1.0) + (len(self._codes) + 1 << shift)
        if (least > most).any() or reach.max() >= 1 << _WIDEST - 1:
            return None
        offsets = np.where(least > -_UNBOUNDED, least, most) - gains * self._origin
        lowest, highest = (gains * end + offsets for end in (self._low, self._high))
        largest = max(int(~lowest.min()), int(highest.max()), len(self._codes) << shift)
        return Line(gains, offsets, largest.bit_length() + 1, shift, tie)


def _first(holds: Callable[[Ints], Bools], low: Ints, high: Ints) -> Ints:
    """For each row, the least number in `low..high` from which on `holds` is true, else `high`."""
    while (low < high).any():
        middle = (low + high) // 2
        found = holds(middle) | (low == high)
        low, high = np.where(found, low, middle + 1), np.where(found, middle, high)
    return low
