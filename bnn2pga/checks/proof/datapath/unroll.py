"""Symbolic simulation, backwards: a net at one clock of a row's passage, as gates over codes.

A clock is given as the row's age. The control has real values, so its multiplexers and the weights'
ROMs fold away, and registers and buffers become wires. What the row does not determine, such as a
word of another row, is a leaf that stands for anything.
"""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bnn2pga.checks.netlist import UNKNOWN_BIT, Kind

from ..base.timing import ANYTHING, NEVER, OPEN
from .gates import GateGraph
from .sources import Sources

_MOST_ADDRESS_BITS = 20  # of a ROM's, that depend on data


class Footprint(NamedTuple):
    """All that an unrolling has looked up: by node, the `ages` at which it found a symbol.

    At another start where the look-ups give the same, so does the unrolling. That is how the like
    positions of a convolution are checked only once.
    """

    ages: dict[int, list[int]]
    youngest: int  # the least age at which a register was passed


class Unrolling:
    """One `graph` for any nets at any ages.

    A buffer's word that is no proved code stands for anything. With `through_buffers`, the logic
    that wrote it is unrolled instead. The footprint does not show that.
    """

    def __init__(self, sources: Sources, *, through_buffers: bool = False) -> None:
        self.graph = GateGraph()
        self._static = sources.static
        self._contents = sources.contents
        self._written = sources.written
        self._through_buffers = through_buffers
        self._fanin = sources.static.graph.fanin
        self._found: dict[int, int] = {}  # by age and static node, in one integer for speed
        self._addresses: dict[tuple[int, int, int], list[int]] = {}  # by ROM, port and age
        self._leaves = {0: 0}  # the literal of each symbol's node
        self._ages: dict[int, list[int]] = defaultdict(list)
        self._youngest = NEVER

    def bit(self, literal: int, age: int) -> int:
        """The graph's literal for one of the netlist at some age."""
        return self._bit(self._static.literal(literal), age)

    def leaf(self, symbol: int) -> int:
        """The graph's literal for a symbol."""
        if symbol == ANYTHING:
            return self.graph.leaf()
        found = self._leaves.get(symbol >> 1)
        if found is None:
            found = self.graph.leaf()
            self._leaves[symbol >> 1] = found
        return found | symbol & 1

    def moments(self, nodes: Sequence[int], start: int) -> list[int]:
        """Where some nodes of the graph come from, with the ages counted from a `start`."""
        if not nodes:
            return []
        wanted = set(nodes)
        keys = {literal >> 1: key for key, literal in self._found.items() if literal >> 1 in wanted}
        return [keys[node] - (start << 32) for node in nodes if node in keys]

    def gates_at(self, moments: Sequence[int], start: int) -> list[int]:
        """The reverse, for those that have been unrolled and are gates."""
        nodes = (self._found.get(moment + (start << 32), 0) >> 1 for moment in moments)
        return [node for node in nodes if self.graph.fanin[node]]

    @property
    def footprint(self) -> Footprint:
        return Footprint(self._ages, self._youngest)

    def _bit(self, literal: int, age: int) -> int:
        """As `bit`, for a literal of the static graph."""
        if literal < 2:
            return literal
        node = literal >> 1
        key = age << 32 | node
        found = self._found.get(key)
        if found is None:
            fanin = self._fanin[node]
            if fanin is None:
                found = self._leaf_bit(self._static.nodes[node], age)
            else:
                select, high, low = fanin
                if high == low ^ 1:
                    found = self.graph.xor(self._bit(select, age), self._bit(low, age))
                else:
                    found = self._gate_bit(select, high, low, age)
            self._found[key] = found
        return found ^ literal & 1

    def _gate_bit(self, select: int, high: int, low: int, age: int) -> int:
        """What the control masks is never looked at."""
        is_tainted = self._static.is_tainted
        # In `data & enable`, the data may be the select. Then the sides are looked at first.
        is_mask = is_tainted(select >> 1) and not (is_tainted(high >> 1) or is_tainted(low >> 1))
        if is_mask and self._bit(high, age) == self._bit(low, age):
            return self._bit(high, age)
        chosen = self._bit(select, age)
        if chosen < 2:
            return self._bit(high if chosen else low, age)
        return self.graph.mux(chosen, self._bit(high, age), self._bit(low, age))

    def _leaf_bit(self, node: int, age: int) -> int:
        """For a node of the netlist that is a leaf of the static graph."""
        static = self._static
        contents = self._contents(node)
        symbol = OPEN if contents is None else contents.at(age)
        if symbol >= 0:
            self._ages[node].append(age)
        written = self._through_buffers and symbol == ANYTHING and self._written(node, age)
        if written:
            return self.bit(*written)
        if symbol != OPEN:
            return self.leaf(symbol)
        match static.kinds[node]:
            case Kind.GATE:
                return self._bit(static.gate(node), age)
            case Kind.REGISTER:
                if age <= 0:  # the clock before may be that of a reset
                    return self.graph.leaf()
                self._youngest = min(self._youngest, age)
                return self.bit(static.fanin[3 * node + 1], age - 1)
            case Kind.READ:
                return self._rom_bit(node, age)
        return self.graph.leaf()

    def _rom_bit(self, node: int, age: int) -> int:
        """A constant where the control gives the address, or else a tree of multiplexers."""
        read = self._static.reads[node]
        memory = self._static.netlist.memories[read.memory]
        key = (read.memory, read.port, age)
        if key not in self._addresses:
            literals = memory.reads[read.port].address.tolist()
            self._addresses[key] = [self.bit(literal, age) for literal in literals]
        address = self._addresses[key]
        first = sum(bit << place for place, bit in enumerate(address) if bit < 2)
        first -= memory.first_address
        free_places = [place for place, bit in enumerate(address) if bit > 1]
        if not free_places and 0 <= first < len(memory.init):
            return self._stored(int(memory.init[first, read.column]))
        if len(free_places) > _MOST_ADDRESS_BITS:
            return self.graph.leaf()

        words = np.array([first])  # all that the address can be
        for place in free_places:
            words = np.concatenate([words, words + (1 << place)])
        is_inside = (words >= 0) & (words < len(memory.init))
        levels = memory.init[np.where(is_inside, words, 0), read.column]
        table = np.where(is_inside, levels, UNKNOWN_BIT).tobytes()
        return self._looked_up(table, [address[place] for place in free_places])

    def _stored(self, level: int) -> int:
        return self.graph.leaf() if level == UNKNOWN_BIT else level

    def _looked_up(self, table: bytes, selects: list[int]) -> int:
        """`table` has a level for each value of the `selects`, of which the last counts most."""
        if table.count(table[0]) == len(table):
            return self._stored(table[0])
        *lower, top = selects
        half = len(table) // 2
        high = self._looked_up(table[half:], lower)
        low = self._looked_up(table[:half], lower)
        return self.graph.mux(top, high, low, as_given=True)
