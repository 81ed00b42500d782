"""Common subexpression elimination (CSE): terms that two sums share become a sum of their own.

The common terms may differ by one sign and one shift. Taking the best pair of sums again and again
splits the inputs into groups that several neurons add or subtract whole.
"""

import heapq
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from bnn2pga.network import Ints

from .csd import signed_digits

_NEARLY_BEST = 0.95  # of the heap's top gain: checking a close second again costs more than it wins


class Term(NamedTuple):
    """`sign·(operand << shift)`, where `operand` is the index of an input or of a sum."""

    operand: int
    shift: int
    sign: int


@dataclass
class Sum:
    """A total of shifted inputs and of other sums."""

    inputs: list[Term] = field(default_factory=list)
    sums: list[Term] = field(default_factory=list)


def share_words(weights: Ints, tops: Ints, bits: Ints, least_gain: float) -> list[Sum]:
    """One sum per row of `weights`, then the shared ones.

    Input `i` reaches `tops[i]` and has `bits[i]` bits. A shared sum must save more than
    `least_gain` bits: smaller overlaps are better left to shared full adders.
    """
    terms = _Terms(weights, tops, bits)
    heap = [(-np.inf, row) for row in range(len(weights))]
    while heap:
        _, row = heapq.heappop(heap)
        gain, mine, theirs = terms.best_overlap(row)
        if gain <= least_gain:
            continue
        # An entry's gain may be stale, so it is only taken while it still leads.
        if not heap or gain >= -_NEARLY_BEST * heap[0][0]:
            heapq.heappush(heap, (-gain, terms.extract(mine, theirs)))
        heapq.heappush(heap, (-gain, row))
    for own, members in zip(terms.sums, terms.members, strict=True):
        columns = (array[members].tolist() for array in (terms.input, terms.shift, terms.sign))
        own.inputs = list(map(Term, *columns))
    return terms.sums


class _Terms:
    """All signed digits, sorted by input. A term moves between sums or dies; none is ever added."""

    def __init__(self, weights: Ints, tops: Ints, bits: Ints) -> None:
        digits = signed_digits(weights.T)
        self.input, self.row, self.shift = np.nonzero(digits)
        self.sign = digits[self.input, self.row, self.shift].astype(np.int64)
        self.places = digits.shape[-1]
        self.tops, self.bits = tops[self.input], bits[self.input]
        self.starts = np.searchsorted(self.input, np.arange(len(tops) + 1))
        self.sums = [Sum() for _ in weights]
        self.members = [np.flatnonzero(self.row == row) for row in range(len(weights))]

    def best_overlap(self, row: int) -> tuple[float, Ints, Ints]:
        """The bits saved by sharing with the best partner, and the matching terms of both."""
        members = self.members[row]
        first = self.starts[self.input[members]]
        counts = self.starts[self.input[members] + 1] - first
        mine = np.repeat(members, counts)
        theirs = np.arange(len(mine)) + np.repeat(first - np.cumsum(counts) + counts, counts)
        rows = self.row[theirs]
        shifts = self.shift[theirs] - self.shift[mine]
        valid = (rows >= 0) & ((rows != row) | (shifts > 0))
        mine, theirs = mine[valid], theirs[valid]
        if len(mine) < 2:
            return 0, mine, theirs
        keys = (rows[valid] * 2 * self.places + shifts[valid] + self.places) * 2
        keys += self.sign[mine] != self.sign[theirs]
        key = np.bincount(keys, self.bits[mine]).argmax()
        mine, theirs = mine[keys == key], theirs[keys == key]
        once = ~np.isin(mine, theirs) if self.row[theirs[0]] == row else slice(None)
        mine, theirs = mine[once], theirs[once]
        shifts = self.shift[mine]
        width = int((self.tops[mine] << shifts - shifts.min()).sum()).bit_length()
        return float(self.bits[mine].sum() - width), mine, theirs

    def extract(self, mine: Ints, theirs: Ints) -> int:
        """Move `mine` to a new sum, which stands in for `theirs` too, and return its index."""
        new = len(self.sums)
        lowest = self.shift[mine].argmin()
        owners = [int(self.row[side[0]]) for side in (mine, theirs)]
        for owner, term in zip(owners, (mine[lowest], theirs[lowest]), strict=True):
            sign = int(self.sign[term] * self.sign[mine[lowest]])
            self.sums[owner].sums.append(Term(new, int(self.shift[term]), sign))
        self.shift[mine] -= self.shift[mine[lowest]]
        self.row[mine], self.row[theirs] = new, -1
        for owner in owners:
            self.members[owner] = self.members[owner][self.row[self.members[owner]] == owner]
        self.sums.append(Sum())
        self.members.append(mine)
        return new
