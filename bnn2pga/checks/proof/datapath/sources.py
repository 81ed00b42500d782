"""The nets at which an unrolling stops: the control's signals, and all that holds proved codes.

Between two nodes, codes are only moved: through multiplexers, registers and buffers. So they are
followed for all ages at once, as arrays of symbols.
"""

import numpy as np

from bnn2pga.checks.netlist import Kind
from bnn2pga.network import Ints

from ..base.timing import ANYTHING, OPEN, AgedBit, Contents, Stored
from .gates import Fanin
from .static import StaticGates


def flipped(symbols: Ints, flips: Ints | int) -> Ints:
    """The complements, where `flips` is 1. What is no symbol stays."""
    return np.where(symbols < 0, symbols, symbols ^ flips)


def _by_enable(fanin: Fanin) -> Fanin:
    """An AND or an OR of two literals, with the other one as its select.

    A register that loads a constant is such a gate of itself and its enable, in either order.
    """
    select, high, low = fanin
    if high < 2 <= low:
        return (low, 1, select) if high else (low, select ^ 1, 0)
    if low < 2 <= high:
        return (high, 1, select ^ 1) if low else (high, select, 0)
    return fanin


class Sources:
    """What the nets of the `static` gates hold, as far as that is known."""

    def __init__(self, static: StaticGates, input_pins: int) -> None:
        self.static = static
        self._timing = static.timing
        self._named: dict[int, Contents] = {}  # the nets of probes
        self._found: dict[int, Contents | None] = {}
        self._loads: dict[int, tuple[Ints, Ints]] = {}  # by the enable of some registers
        self._passing: set[int] = set()  # the registers on the way of `symbols`
        self._is_low = np.zeros(input_pins + 2, np.bool_)  # by a symbol's node

    def set_low(self, symbols: Ints) -> None:
        """These pins of the input are 0."""
        self._is_low[symbols >> 1] = True

    def name(self, node: int, ages: Ints, symbols: Ints) -> None:
        """From here on, a probed net holds these symbols. `refresh` tells the other nets."""
        known = self.contents(node) or Contents(np.array([OPEN]))
        entries = () if known.entries is None else known.entries
        length = max(ages.max(initial=0) + 1, len(known.symbols), len(entries))
        table = known.at_each(np.append(np.arange(length), -1)).astype(np.int32)
        table[ages[ages >= 0]] = symbols[ages >= 0]
        self._named[node] = Contents(table)
        self._found[node] = self._named[node]

    def refresh(self) -> None:
        self._found = dict(self._named)
        self._loads.clear()

    def contents(self, node: int) -> Contents | None:
        """None for a node of the netlist of which only its logic can tell."""
        if node not in self._found:
            self._found[node] = None  # which is what a loop through it finds
            self._found[node] = self._find_contents(node)
        return self._found[node]

    def written(self, node: int, age: int) -> AgedBit | None:
        """What a buffer's output gives back at some age, if that is a word of its own row."""
        origin = self._timing.origin(node) if self._timing.is_outside[node] else None
        if not isinstance(origin, Stored):
            return None
        entry = origin.entries[age if 0 <= age < len(origin.entries) else -1]
        return AgedBit(origin.literal, int(origin.ages[entry])) if entry >= 0 else None

    def _find_contents(self, node: int) -> Contents | None:
        timing = self._timing
        if timing.is_tainted[node] and not timing.is_outside[node]:
            return self._held(node)
        self._found[node] = Contents(np.array([ANYTHING]))  # a buffer's logic cannot tell
        origin = timing.origin(node)
        if isinstance(origin, Stored):
            symbols = self.symbols(origin.literal, origin.ages)
            return Contents(np.append(symbols, ANYTHING), origin.entries)
        if timing.is_outside[node]:
            pins = np.clip(origin.symbols >> 1, 0, len(self._is_low) - 1)
            symbols = np.where(self._is_low[pins], origin.symbols & 1, origin.symbols)
            return origin._replace(symbols=symbols)
        return self._with_held(node, origin)

    def _with_held(self, node: int, levels: Contents) -> Contents:
        """A register that only ever loads constants counts as control, though it holds codes."""
        if levels.at(-1) != OPEN:
            return levels
        self._found[node] = levels
        held = self._held(node)
        if held is None:
            return levels
        ages = np.append(np.arange(len(levels.symbols)), -1)
        known = levels.at_each(ages)
        return Contents(np.where(known == OPEN, held.at_each(ages), known))

    def _held(self, node: int) -> Contents | None:
        """A register that the control makes keep its value has that of its last load."""
        static = self.static
        if static.kinds[node] != Kind.REGISTER or node in static.cut:
            return None
        source = static.fanin[3 * node + 1]
        following = static.literal(source)
        if static.kinds[source >> 1] == Kind.GATE and not self._timing.is_tainted[node]:
            following = static.gate(source >> 1) ^ source & 1  # the control's gates are leaves
        fanin = static.graph.fanin[following >> 1]
        if fanin is None:
            return None
        itself = static.literal(2 * node) ^ following & 1
        select, high, low = _by_enable(fanin) if fanin[0] >> 1 == itself >> 1 else fanin
        if static.graph.fanin[select >> 1] or static.is_tainted(select >> 1):
            return None
        if itself not in (high, low):
            return None
        enable = select ^ (itself == high)
        if enable not in self._loads:
            self._loads[enable] = self._find_loads(enable)
        ages, entries = self._loads[enable]
        symbols = self._moved(following, ages)
        return Contents(np.append(np.where(symbols < 0, OPEN, symbols), OPEN), entries)

    def _find_loads(self, enable: int) -> tuple[Ints, Ints]:
        """The ages at which it is high, and which of them was the last before each age, or -1."""
        contents = self.contents(self.static.nodes[enable >> 1])
        assert contents
        levels = flipped(contents.symbols.astype(np.int64), enable & 1)
        ages = np.arange(len(levels))
        last = np.maximum.accumulate(np.where(levels != 0, ages, -1))  # in which it may have been
        entries = np.where((last >= 0) & (levels[last] == 1), np.cumsum(levels == 1) - 1, -1)
        return np.flatnonzero(levels == 1), np.append(-1, entries).astype(np.int32)

    def symbols(self, literal: int, ages: Ints) -> Ints:
        """What a literal of the netlist holds at each age, if that is only moved, or `ANYTHING`."""
        return self._moved(self.static.literal(literal), ages)

    def _moved(self, literal: int, ages: Ints) -> Ints:
        """The same for a literal of the static graph."""
        if literal < 2 or not len(ages):
            return np.full(len(ages), literal)
        fanin = self.static.graph.fanin[literal >> 1]
        if fanin is None:
            return flipped(self._leaf(self.static.nodes[literal >> 1], ages), literal & 1)
        select, high, low = fanin
        is_tainted = self.static.is_tainted
        symbols = np.full(len(ages), ANYTHING)
        if not is_tainted(select >> 1):
            chosen = self._moved(select, ages)
            for level, side in enumerate((low, high)):
                symbols[chosen == level] = self._moved(side, ages[chosen == level])
        elif not is_tainted(high >> 1) and not is_tainted(low >> 1):
            # In `data & enable`, the data may be the select.
            one = self._moved(high, ages)
            other = self._moved(low, ages)
            symbols[one == other] = one[one == other]
            passes = (one >= 0) & (other == one ^ 1)
            symbols[passes] = flipped(self._moved(select, ages[passes]), other[passes])
        return flipped(symbols, literal & 1)

    def _leaf(self, node: int, ages: Ints) -> Ints:
        static = self.static
        contents = self.contents(node)
        if contents:
            return np.maximum(contents.at_each(ages), ANYTHING)
        if static.kinds[node] != Kind.REGISTER or node in static.cut or node in self._passing:
            return np.full(len(ages), ANYTHING)
        self._passing.add(node)
        symbols = self.symbols(static.fanin[3 * node + 1], ages - 1)
        self._passing.remove(node)
        return np.where(ages > 0, symbols, ANYTHING)  # the clock before 0 may be that of a reset
