"""The symbols that stand for the codes of the network's elements, and their ranges."""

from bisect import bisect_right

import numpy as np

from bnn2pga.network import Ints, Network, bits_for

from ...failure import Inconclusive
from ..base.reference import Interval, Reference
from ..base.timing import ANYTHING


class Codes:
    """`symbols` has each node's so far, by element and bit. One that is not built is `ANYTHING`."""

    def __init__(self, network: Network) -> None:
        self.reference = Reference(network)
        self.symbols: dict[str, Ints] = {}
        self._names = list(self.reference.firsts)
        self._firsts = list(self.reference.firsts.values())

    def add(self, name: str, symbols: Ints, intervals: list[Interval]) -> None:
        """Note the next node. The leading bits that a code's whole range shares need no symbols."""
        low, high = np.array(intervals).T[:, :, None]
        width = bits_for(int(high.max()))
        places = np.arange(width)
        symbols = np.pad(symbols, ((0, 0), (0, width)))[:, :width]
        is_constant = low >> places == high >> places
        self.symbols[name] = np.where(is_constant, high >> places & 1, symbols)
        self.reference.intervals += intervals

    def place(self, number: int) -> tuple[str, int]:
        """The node that an element belongs to, and its index there."""
        index = bisect_right(self._firsts, number) - 1
        return self._names[index], number - self._firsts[index]

    def is_built(self, number: int) -> bool:
        name, element = self.place(number)
        return bool(self.symbols[name][element, 0] != ANYTHING)

    def of(self, number: int) -> list[int]:
        """An element's code, lowest bit first."""
        name, element = self.place(number)
        width = bits_for(self.reference.intervals[number].high)
        code: list[int] = self.symbols[name][element, :width].tolist()
        if ANYTHING in code:
            raise Inconclusive("the manifest has no probe for a node that its results depend on")
        return code
