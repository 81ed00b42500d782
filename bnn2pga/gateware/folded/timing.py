"""When words pass between stages, and how long they wait.

A time is a count of clocks since a row's first beat was accepted, with nothing stalled.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from amaranth.utils import ceil_log2

from bnn2pga.network import Ints

from ..lib.macro import Pipelining


@dataclass(frozen=True)
class Pace:
    """A row starts every `interval` clocks, and no stage starts on it before `earliest`.

    A plan that is not `exact` only serves to compare costs. It builds no netlist, so its latencies
    are guesses, and it times only the first and last lines of an image.
    """

    interval: int
    earliest: int
    pipelining: Pipelining
    exact: bool


@dataclass(frozen=True, eq=False)
class Flow:
    """A node's `size` codes in flat order, `lanes` to a word, and the time of each word.

    The first `skip` lanes of the first word, and those after the last code, mean nothing. Words
    that are `elastic` come straight from the port, at those times only if nothing stalls.
    """

    size: int
    bits: int
    lanes: int
    times: Ints
    skip: int = 0
    elastic: bool = False

    @property
    def width(self) -> int:
        return self.lanes * self.bits


def ring_depth(
    written: Ints,
    words: Ints,
    last_reads: Ints,
    interval: int,
    packed: Callable[[Ints], Ints] = lambda count: count,
) -> int:
    """The smallest ring buffer in which `words` survive until their last reads.

    The source gives a word at each of the times `written`, and `packed` says how many of the ring's
    words a number of those complete. The worst case is that rows follow each other at `interval`: a
    stall only postpones the writes that would destroy them. A memory is never read where it is
    being written, but a ring of one word is a register, which may be.
    """

    def needed(reads: Ints) -> int:
        rows, within = np.divmod(reads - written[0], interval)
        count = rows * len(written) + np.searchsorted(written, within + written[0], side="right")
        return int((packed(count) - words).max(initial=1))

    return 1 if needed(last_reads - 1) == 1 else 1 << ceil_log2(needed(last_reads))
