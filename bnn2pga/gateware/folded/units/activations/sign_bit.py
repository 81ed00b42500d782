"""One threshold with no comparator: each accumulator starts so that its top bit is the code.

For a threshold of 5 and accumulators of 4 bits, the start is 8 - 5 = 3. The top bit is then set
exactly if the sum reaches 5.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from amaranth import Cat, Const, Module, Mux, Signal, Value

from bnn2pga.gateware.folded.plan.sweep import Loop, Sweep
from bnn2pga.gateware.folded.units.sweep import sum_goes_on
from bnn2pga.gateware.lib.blocks import Place, Store
from bnn2pga.gateware.lib.counters import Loops
from bnn2pga.gateware.lib.delay import delay_flag, named
from bnn2pga.gateware.lib.memories import bit_columns, rom
from bnn2pga.gateware.lib.prices import Cost, Prices
from bnn2pga.network import Ints, bits_for

from .steps import RawSteps, RawTable


@dataclass(frozen=True, eq=False)
class SignBit:
    """It takes the place of a layer's usual accumulators."""

    stairs: RawSteps

    @classmethod
    def offer(cls, stairs: RawSteps) -> "SignBit | None":
        is_one_threshold = stairs.count == 1 and not isinstance(stairs, RawTable)
        return cls(stairs) if is_one_threshold and stairs.is_same_everywhere else None

    @cached_property
    def _thresholds(self) -> Ints:
        stairs = self.stairs
        thresholds: Ints = np.clip(stairs.steps[0, 0, :, 0], stairs.low, stairs.high + 1)
        return thresholds

    @cached_property
    def width(self) -> int:
        """The bits of an accumulator, which may wrap on the way."""
        below = self._thresholds - self.stairs.low
        above = self.stairs.high + 1 - self._thresholds
        return 1 + bits_for(max(below.max(), above.max()) - 1)

    @property
    def starts(self) -> Ints:
        """Each channel's first value."""
        return ((1 << (self.width - 1)) - self._thresholds) % (1 << self.width)

    @property
    def summary(self) -> str:
        return "the top bit (pe*_sign) of a sum that starts from a power of 2 less its threshold"

    def _store(self, sweep: Sweep) -> Store:
        """The ROM of all PEs' starts."""
        return Store(sweep.pe * self.width, sweep.counts.folds * sweep.counts.blocks)

    def accumulate(
        self,
        m: Module,
        sweep: Sweep,
        loops: Loops,
        neurons: Ints,
        parts: list[list[Value]],
        place: Place,
        block_clocks: int,
    ) -> list[Value]:
        """Each PE's code, a clock after its sum's last step. A PE gives a part and a carry.

        An accumulator is 0 at a sum's first step. So its start can be ORed into it, or into the
        pins of its adder that the part leaves free, with no multiplexer.
        """
        store = self._store(sweep)
        placement = place(store)
        goes_on = sum_goes_on(m, sweep, loops)
        first = named(m, ~delay_flag(m, goes_on, "went_on"), "is_first_step")
        # A block RAM is too slow to feed an adder directly, so it may take more `block_clocks`.
        clocks = block_clocks if placement.style == "block" else 1
        ending = delay_flag(m, loops.ends[Loop.CLOCK], "fold_done", sweep.step_clocks - clocks)
        fold = Loops(m, [store.depth], ending, "fold").index[0]
        bits = bit_columns(self.starts[neurons].reshape(store.depth, -1), self.width)
        starts = rom(m, fold, bits, placement, "starts", clocks)
        starts = starts & first.replicate(len(starts))
        starts = named(m, starts, "first_values", "each PE's start, at a sum's first step only")

        signs = []
        for pe, (part, carry) in enumerate(parts):
            start = starts.word_select(pe, self.width)
            sign = Signal(name=f"pe{pe}_sign", reset_less=True)
            total = Signal(self.width - 1, name=f"pe{pe}_sum", reset_less=True)
            held = total | start[:-1][: len(part)]
            given = Cat(part, start[len(part) :])[: len(total)]
            # A column below the others brings in the PE's last bit.
            joined = named(m, Cat(Const(1), held) + Cat(carry.any(), given), f"pe{pe}_next")
            m.d.sync += total.eq(Mux(goes_on, joined[1:], 0))
            # The top bit stays out of the adder, since it must outlast the clearing of the others.
            top = Mux(first, start[-1], sign) ^ part[len(total) : self.width].any()
            m.d.sync += sign.eq(top ^ joined[-1])
            signs.append(sign)
        return signs

    def accumulator_cost(self, sweep: Sweep, prices: Prices) -> Cost:
        """One PE's adder, and the ORs that bring its start in."""
        scans = sweep.scans.values()
        largest_part = sum(scan.simd * ((1 << scan.source.bits) - 1) for scan in scans)
        return prices.adder(self.width) + Cost(bits_for(largest_part - 1) + 1)

    def starts_cost(self, sweep: Sweep, prices: Prices) -> Cost:
        """The ROM, its address, and the ANDs that pass it at a sum's first step."""
        store = self._store(sweep)
        table = prices.memory(store)
        return table + prices.counter(store.depth) + Cost(min(table.cells, store.width))
