"""A class: the index of the largest code of a stage, found as its words go by."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from amaranth import Const, Module, Signal

from bnn2pga.gateware.folded.plan import Flow, Pace, Stage
from bnn2pga.gateware.lib.counters import Loops
from bnn2pga.gateware.lib.delay import delay_flag, explained, named
from bnn2pga.gateware.lib.macro import ARGMAX, Macro, argmax
from bnn2pga.gateware.lib.memories import Words
from bnn2pga.gateware.lib.prices import Prices
from bnn2pga.network import bits_for

from .unit import Parts, Site, StageUnit, drive, stage_parts, unit_for


@dataclass(frozen=True, eq=False)
class RunningArgmax(Stage):
    """Reads the stage `origin`, whose words are `source`. It needs no buffer and no start."""

    origin: str
    source: Flow
    pace: Pace

    @property
    def busy(self) -> int:
        return self.source.words

    @cached_property
    def macro(self) -> Macro | None:
        """Finds the best of a word's lanes, if there are several."""
        if self.source.lanes == 1:
            return None
        return argmax(self.source.lanes, self.source.bits, self.pace.pipelining)

    @cached_property
    def flow(self) -> Flow:
        clocks = self.macro.latency if self.pace.exact and self.macro else 0
        time = self.source.last + clocks + 1
        return Flow(1, bits_for(self.source.size - 1), 1, np.array([time]))


@unit_for.register(RunningArgmax)
class ArgmaxUnit(StageUnit):
    """The argmax of each word's lanes meets the best so far."""

    def __init__(self, stage: RunningArgmax, site: Site) -> None:
        self._stage = stage
        super().__init__({stage.origin: stage.source}, stage.flow, site)
        self.comment = (
            f"The class: the index of the largest of {stage.source.size:,} codes, found as they "
            "pass. A tie goes to the lowest index."
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        stage = self._stage
        flow = stage.source
        words = self.sources[stage.origin]
        code = words.data
        lane = Const(0)
        valid = words.valid
        if stage.macro:
            code, lane = self.instantiator(m)(stage.macro, "argmax", ARGMAX, codes=code)
            valid = delay_flag(m, valid, "valid", stage.macro.latency)
        loops = Loops(m, [flow.words], valid, "word")
        first = Signal(init=1, name="is_first")
        best = explained(Signal(flow.bits, name="best", reset_less=True), "the largest code so far")
        index = Signal(stage.flow.bits, reset_less=True)
        passed = loops.offset([flow.lanes], 0, len(index), "codes_passed")
        with m.If(loops.advance):
            m.d.sync += first.eq(loops.last[0])
        # Only a larger code wins, so a tie goes to the lowest index.
        with m.If(named(m, loops.advance & (first | (code > best)), "wins")):
            m.d.sync += [best.eq(code), index.eq(passed + lane)]
        drive(m, self.result, Words(index, delay_flag(m, loops.ends[0], "done")))
        return m


@stage_parts.register
def _parts(stage: RunningArgmax, prices: Prices) -> Parts:
    flow = stage.source
    if stage.pace.exact and stage.macro:
        cost = prices.macro(stage.macro)
    else:
        cost = prices.maximum(flow.bits) * (flow.lanes - 1)
    if stage.busy == 1:
        # With one word there is no best so far, and synthesis drops its logic.
        return {"argmax": cost + prices.registers(stage.flow.bits + 2)}
    best = prices.comparator(flow.bits) + prices.registers(flow.bits + stage.flow.bits + 2)
    return {"argmax": cost + best + prices.counter(stage.busy) + prices.logic(2)}
