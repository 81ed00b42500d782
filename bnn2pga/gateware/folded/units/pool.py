"""A pool: the largest or the smallest code of each window, channel by channel."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from math import gcd, prod
from typing import Any

from amaranth import Cat, Const, Module, Mux, Value

from bnn2pga.gateware.folded.plan.scan import Scan
from bnn2pga.gateware.folded.plan.sweep import Sweep, Task, fewest_lanes, tap_choices
from bnn2pga.gateware.lib import divisors
from bnn2pga.gateware.lib.counters import Loops
from bnn2pga.gateware.lib.delay import delay_flag, named
from bnn2pga.gateware.lib.macro import Macro, argmax
from bnn2pga.gateware.lib.memories import Words
from bnn2pga.gateware.lib.prices import Cost, Prices
from bnn2pga.network import Bools

from .buffers import SourceBuffer, windows_cost
from .sweep import NOTICE_CLOCKS, SweepUnit, control_cost, serialiser_cost
from .unit import VALID, Parts, drive, stage_parts, unit_for


@dataclass(frozen=True, eq=False)
class PoolSweep(Sweep):
    """Each PE takes the largest of one channel's taps. There is one source."""

    is_max: Bools

    @cached_property
    def macro(self) -> Macro | None:
        """One PE, if a step has several taps."""
        scan = self.first_scan
        taps = prod(scan.taps)
        if taps == 1:
            return None
        return argmax(taps, scan.source.bits, self.pace.pipelining, indexed=False)

    @property
    def tree_clocks(self) -> int:
        return self.macro.latency if self.macro else 0


def pool_sweeps(is_max: Bools, task: Task) -> Iterator[PoolSweep]:
    """The ways to fold a pool. It takes a word's channels together, so each word is a block."""
    (name,) = task.sources
    flow, window = task.sources[name]
    channels = task.shape[2]
    for pack in divisors(channels // flow.lanes):
        pe = pack * flow.lanes
        for taps in tap_choices(window):
            scan = Scan(flow, window, channels // pe, pack, taps)
            lanes = fewest_lanes(pe, scan.steps, gcd(task.grain, pe))
            if lanes:
                sweep = PoolSweep(task.shape, task.bits, {name: scan}, pe, lanes, task.pace, is_max)
                yield from sweep.variants()


@unit_for.register(PoolSweep)
class PoolUnit(SweepUnit):
    """A buffer, then a max over each step's taps, and a running max over the steps."""

    _sweep: PoolSweep

    @property
    def _summary(self) -> str:
        height, width = self._sweep.first_scan.window.kernel
        text = f"A pool: each channel's largest code in windows of {height} x {width}."
        if not self._sweep.is_max.all():
            text += " A channel that wants its smallest is inverted before and after."
        return text

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        sweep = self._sweep
        (source,) = sweep.scans
        scan = sweep.first_scan
        bits = scan.source.bits
        loops = self._sequence(m)
        instantiate = self.instantiator(m)

        words = _mirrored(m, self.sources[source], sweep.is_max, bits, "source")
        codes = SourceBuffer(m, sweep, source, loops, self.site.place, "pool").read_windows(words)
        parts = []
        for pe in range(sweep.pe):
            taps = Cat(codes.word_select(lane, bits) for lane in range(pe, scan.simd, sweep.pe))
            if sweep.macro:
                [taps] = instantiate(
                    sweep.macro, f"max{pe}", "y is the largest of the codes.", codes=taps
                )
            parts.append(taps)
        best = self._accumulate(m, loops, parts, bits, _larger)
        best = self._serialise(m, loops, best)

        valid = delay_flag(m, self._announce(m, loops), "valid", NOTICE_CLOCKS, VALID)
        word = _mirrored(m, Words(Cat(best), valid), sweep.is_max, bits, "result").data
        codes = Cat(word.word_select(lane, bits)[: sweep.bits] for lane in range(sweep.lanes))
        drive(m, self.result, Words(codes, valid))
        return m


def _larger(a: Value, b: Value) -> Value:
    return a | b if len(a) == 1 else Mux(a > b, a, b)


def _mirrored(m: Module, words: Words, is_max: Bools, bits: int, name: str) -> Words:
    """Invert the channels that want their smallest code, so that every pool takes the largest."""
    if is_max.all():
        return words
    width = len(words.data)
    flips = Cat(Const(0 if keep else -1, bits) for keep in is_max.tolist())
    word = Loops(m, [len(flips) // width], words.valid, f"{name}_channel").index[0]
    flips = named(m, flips.word_select(word, width), f"{name}_flips")
    return Words(named(m, words.data ^ flips, f"{name}_mirrored"), words.valid)


@stage_parts.register
def _parts(sweep: PoolSweep, prices: Prices) -> Parts:
    (source,) = sweep.scans
    flow = sweep.first_scan.source
    pe = prices.maximum(flow.bits) if sweep.steps > 1 else Cost()
    pe += serialiser_cost(sweep, flow.bits, prices)
    if sweep.macro:
        pe += prices.macro(sweep.macro)
    comparators = pe * sweep.pe
    if not sweep.is_max.all():
        # A mirror on either side, which inverts about half of its bits.
        for lanes in (flow.lanes, sweep.lanes):
            mirror = Cost(lanes * (flow.bits + 1) / 2)
            comparators += prices.counter(sweep.shape[2] // lanes) + mirror
    return {
        "control": control_cost(sweep, prices),
        "buffers": windows_cost(sweep, source, prices),
        "comparators": comparators,
    }
