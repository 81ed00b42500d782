"""What outputs do: pick codes, and choose a class."""

from typing import Any

import numpy as np
from amaranth import Array, Cat, Const, Module, Signal, Value
from amaranth.utils import ceil_log2

from ..lib.counters import Loops
from ..lib.delay import delay, delay_flag
from ..lib.memories import Ring, Words, bit_columns, rom
from .stages import Gather, RunningArgmax
from .unit import Site, StageUnit, drive


class GatherUnit(StageUnit):
    """A ROM names the word that each read port fetches, and the code that each lane takes."""

    def __init__(self, gather: Gather, site: Site) -> None:
        self._gather, self._place = gather, site.place
        super().__init__(gather.sources, gather.flow, site)

    def elaborate(self, platform: Any) -> Module:
        m, gather, running = Module(), self._gather, Signal()
        loops = Loops(m, [gather.busy], running, "step")
        m.d.sync += running.eq(self.start | running & ~loops.ends[0])
        offers: list[list[Value]] = [[] for _ in range(gather.lanes)]
        wanted = np.zeros((gather.busy, gather.lanes), np.int64)
        for number, (source, flow) in enumerate(gather.sources.items()):
            ports = self._read(m, source, loops, f"source{number}")
            for lane, offered in enumerate(offers):
                words, lanes = (places[:, lane] for places in gather.places[source])
                for taken in np.unique(lanes[words >= 0]).tolist():
                    wanted[(words >= 0) & (lanes == taken), lane] = len(offered)
                    offered.append(ports[tuple(words.tolist())].word_select(taken, flow.bits))
        step = delay(m, loops.index[0], "late_step", gather.ADDRESS_CLOCKS)
        codes = []
        for lane, offered in enumerate(offers):
            bits = bit_columns(wanted[:, lane], ceil_log2(len(offered)))
            choice = rom(m, step, bits, self._place(gather.table(len(offered))), f"choice{lane}")
            code = Signal(gather.bits, reset_less=True)
            m.d.sync += code.eq(Array(offered)[choice])
            codes.append(code)
        valid = delay_flag(m, running, "valid", gather.ADDRESS_CLOCKS + 2)
        drive(m, self.result, Words(Cat(codes), valid))
        return m

    def _read(
        self, m: Module, source: str, loops: Loops, name: str
    ) -> dict[tuple[int, ...], Value]:
        gather, store = self._gather, self._gather.buffer(source)
        ring = Ring(m, self.sources[source], store, self._place(store), name)
        first = delay(
            m, loops.offset([0], gather.sources[source].words, ring.address_bits), "first"
        )
        ports = {}
        for number, words in enumerate(gather.ports(source)):
            bits = bit_columns(np.array(words), ring.address_bits)
            placement = self._place(gather.table(store.depth))
            word = rom(m, loops.index[0], bits, placement, f"{name}_words{number}")
            ports[words] = ring.read(delay(m, (first + word)[: ring.address_bits], "address"))
        return ports


class ArgmaxUnit(StageUnit):
    """The argmax of each word's lanes meets the best so far."""

    def __init__(self, stage: RunningArgmax, site: Site) -> None:
        self._stage = stage
        super().__init__({stage.origin: stage.source}, stage.flow, site)

    def elaborate(self, platform: Any) -> Module:
        m, flow, macro = Module(), self._stage.source, self._stage.macro
        words = self.sources[self._stage.origin]
        code, lane, valid = words.data, Const(0), words.valid
        if macro:
            code, lane = self.instantiator(m)(macro, code, "argmax")
            valid = delay_flag(m, valid, "valid", macro.latency)
        loops = Loops(m, [flow.words], valid, "word")
        first = Signal(init=1)
        best = Signal(flow.bits, reset_less=True)
        index = Signal(self._stage.flow.bits, reset_less=True)
        passed = loops.offset([flow.lanes], 0, len(index))
        with m.If(loops.advance):
            m.d.sync += first.eq(loops.last[0])
            with m.If(first | (code > best)):
                m.d.sync += [best.eq(code), index.eq(passed + lane)]
        drive(m, self.result, Words(index, delay_flag(m, loops.ends[0], "done")))
        return m
