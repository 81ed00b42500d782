"""Line buffers: a source's words in, the codes for each step of a sweep out."""

from dataclasses import dataclass
from functools import reduce
from itertools import groupby
from math import inf
from operator import or_

import numpy as np
from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.utils import ceil_log2

from bnn2pga.gateware.folded.plan.scan import HORIZONTAL, VERTICAL, Scan, SumLoops
from bnn2pga.gateware.folded.plan.sweep import Counts, Loop, Sweep
from bnn2pga.gateware.lib.blocks import Place, Store
from bnn2pga.gateware.lib.counters import Loops
from bnn2pga.gateware.lib.delay import delay, delay_flag, explained, named
from bnn2pga.gateware.lib.memories import Ring, Words
from bnn2pga.gateware.lib.prices import Cost, Prices, total
from bnn2pga.gateware.lib.single_port import SinglePortRing

from .unit import AddressedWords


@dataclass(frozen=True)
class _Outside:
    """Stands for the ring of a source that is addressed."""

    m: Module
    words: AddressedWords

    def read(self, address: Value) -> Value:
        self.m.d.comb += self.words.address.eq(address)
        return self.words.data


_Readable = Ring | SinglePortRing | _Outside


@dataclass(frozen=True)
class SourceBuffer:
    """Adds the buffer of one `source` to a unit's module. Its signals' names begin with `name`."""

    m: Module
    sweep: Sweep
    source: str
    loops: Loops
    place: Place
    name: str

    @property
    def scan(self) -> Scan:
        return self.sweep.scans[self.source]

    @property
    def store(self) -> Store:
        return self.sweep.buffers[self.source]

    @property
    def address_bits(self) -> int:
        return int(ceil_log2(self.store.depth))

    def read_windows(self, words: Words) -> Value:
        """The scan's lanes, `sweep.read_clocks` after each step.

        Padding and spare lanes are 0, except for a tree that reads registers as they are.
        """
        m = self.m
        sweep = self.sweep
        words = self.packed(words)
        advance = self.loops.advance
        idle: Value = Const(0)
        if self.scan.steps < sweep.steps:  # another source has more to add
            idle = Signal(name=f"{self.name}_idle")
            advance = named(m, advance & ~idle, f"{self.name}_advance")

        ring: _Readable
        if isinstance(words, AddressedWords):
            ring = _Outside(m, words)
        elif self.source in sweep.single_ported:
            reading = delay_flag(m, advance, f"{self.name}_reading", sweep.address_clocks - 1)
            ring = SinglePortRing(m, words, self.store, reading, f"{self.name}_buffer")
        else:
            ring = self.ring(words)
            if not sweep.buffer_clocks:
                return ring.read(Const(0), clocks=0)

        if sweep.address_clocks:
            return self._read_taps(ring, advance, idle)
        # The sum reads some words in their order, so one counter is the address.
        word = ring.read(self.corner(clock_stride=1))
        if not sweep.mask_clocks:
            return word
        return self.masked(word, [Const(0)], self.loops.index[Loop.CLOCK], 1)

    def _read_taps(self, ring: _Readable, advance: Value, idle: Value) -> Value:
        """Each port's address is the window's corner, the sum's place in it, and the port's own."""
        m = self.m
        sweep = self.sweep
        scan = self.scan
        taps = Loops(
            m,
            dict(zip(("word", "column", "line"), scan.counts, strict=True)),
            advance,
            f"{self.name}_tap",
        )
        if scan.steps < sweep.steps:
            m.d.sync += idle.eq((idle | taps.ends[-1]) & ~self.loops.ends[Loop.CLOCK])

        def outside(axis: int, port: int) -> list[Value]:
            position = self.loops.index[Loop.ALONG[axis]]
            return self.outside(axis, port, position, taps.index[SumLoops.level(axis)])

        corner = self.corner()
        within = taps.offset(scan.strides, 0, self.address_bits)
        first_port = named(m, corner + within, f"{self.name}_tap_at")
        words = []
        for line, column in scan.ports:
            address = (first_port + self.tap_offset(line, column))[: self.address_bits]
            address = delay(m, address, f"{self.name}_address", sweep.address_clocks)
            blanks = [idle, *outside(VERTICAL, line)]
            if not scan.slides:
                blanks += outside(HORIZONTAL, column)
            word = ring.read(address)
            words.append(self.masked(word, blanks, taps.index[0], sweep.address_clocks + 1))
        if not scan.slides:
            codes = named(m, Cat(words), f"{self.name}_codes")
            return delay(m, codes, self.name, sweep.slide_clocks)
        # A column serves several windows, so it is cleared only once it has its place in one.
        columns = range(scan.taps.columns)
        blanks = [reduce(or_, outside(HORIZONTAL, column), Const(0)) for column in columns]
        lines = [self._slid(word, blanks) for word in words]
        return named(m, Cat(lines), f"{self.name}_codes")

    def _slid(self, word: Value, blanks: list[Value]) -> Value:
        """One line of a sliding window, from the image's columns as they pass."""
        m = self.m
        sweep = self.sweep
        spacing = self.scan.window.dilation[HORIZONTAL]
        taps = [delay(m, word, f"{self.name}_slid", sweep.lag - self.scan.lag)]
        for _ in blanks[1:]:
            taps.insert(0, delay(m, taps[0], f"{self.name}_slid", spacing))
        if sweep.slide_clocks == sweep.lag:  # no column is ever padding
            return Cat(taps)
        blanks = [delay(m, blank, f"{self.name}_blank", sweep.read_clocks - 1) for blank in blanks]
        masked = [Mux(blank, 0, tap) for blank, tap in zip(blanks, taps, strict=True)]
        return delay(m, Cat(masked), f"{self.name}_window")

    def ring(self, words: Words, copies: int = 1) -> Ring:
        placement = self.place(self.store)
        return Ring(self.m, words, self.store, placement, f"{self.name}_buffer", copies)

    def packed(self, words: Words) -> Words:
        """The source's words, shifted together into those of the buffer."""
        m = self.m
        scan = self.scan
        name = self.name
        if scan.pack == 1:
            return words
        count, rest = divmod(scan.source_words, scan.pack)
        if rest:  # a block's last word is short
            block_ends = Signal(name=f"{name}_block_ends")
            slots = Loops(m, [scan.pack, count + 1], words.valid, f"{name}_slot", block_ends)
            m.d.comb += block_ends.eq(words.valid & slots.last[1] & (slots.index[0] == rest - 1))
            full = slots.ends[0] | block_ends
        else:
            full = Loops(m, [scan.pack], words.valid, f"{name}_slot").ends[0]
        packed = Signal(scan.pack * len(words.data), name=f"{name}_packed", reset_less=True)
        explained(packed, "the source's words, shifted together into one of the buffer's")
        with m.If(words.valid):
            m.d.sync += packed.eq(Cat(packed[len(words.data) :], words.data))
        return Words(packed, delay_flag(m, full, f"{name}_full"))

    def corner(self, clock_stride: int = 0) -> Value:
        """The address of the window's first word, if there were no padding."""
        scan = self.scan
        down, across = scan.window.stride
        strides = Counts(
            clocks=clock_stride,
            folds=0,
            blocks=scan.counts.words,
            columns=scan.pixel_words * across,
            lines=scan.line_words * down,
        )
        # A ring goes on from row to row, but an addressed row always starts at 0.
        lap = 0 if scan.source.addressed else scan.line_words * scan.window.image[VERTICAL]
        return self.loops.offset(strides, lap, self.address_bits, f"{self.name}_read_at")

    def tap_offset(self, line: int, column: int) -> int:
        """How far a tap of the kernel lies from that corner, round the ring."""
        scan = self.scan
        offset = int(scan.coordinates(VERTICAL, 1)[0, line]) * scan.line_words
        if not scan.slides:
            offset += int(scan.coordinates(HORIZONTAL, 1)[0, column]) * scan.pixel_words
        return offset % self.store.depth

    def outside(self, axis: int, port: int, position: Value, tap: Value) -> list[Value]:
        """The conditions under which a port's line or column lies in the padding."""
        scan = self.scan
        positions = self.sweep.counts[Loop.ALONG[axis]]
        coordinates = scan.coordinates(axis, positions)
        conditions = []
        for number in range(scan.counts[SumLoops.level(axis)]):
            places = coordinates[:, port + number]
            enters = int((places < 0).sum())
            leaves = int((places < scan.window.image[axis]).sum())
            label = f"{self.name}_{'line' if axis == VERTICAL else 'column'}{port + number}"
            if enters:
                is_before = named(self.m, position < enters, f"{label}_is_before")
                conditions.append(named(self.m, (tap == number) & is_before, f"{label}_pads_start"))
            if leaves < positions:
                is_beyond = named(self.m, position >= leaves, f"{label}_is_beyond")
                conditions.append(named(self.m, (tap == number) & is_beyond, f"{label}_pads_end"))
        return conditions

    def masked(self, word: Value, blanks: list[Value], number: Value, clocks: int) -> Value:
        """The word a clock later, with 0 in its blank and spare lanes.

        The `blanks` and the word's `number` within its pixel come some `clocks` before it.
        """
        m = self.m
        blank = reduce(or_, blanks)
        # For each lane, the words in which it is spare. Neighbours that agree share one flag.
        spare_in = [np.flatnonzero(lane < 0).tolist() for lane in self.scan.layout.T]
        codes = Signal(len(word), name=f"{self.name}_word", reset_less=True)
        explained(codes, "a word from the buffer, with 0 for padding and spare lanes")
        start = 0
        for words, lanes in groupby(spare_in):
            end = start + self.scan.source.bits * len(list(lanes))
            zero = reduce(or_, (number == spare for spare in words), blank)
            zero = delay(m, zero, f"{self.name}_is_cleared", clocks)
            m.d.sync += codes[start:end].eq(Mux(zero, 0, word[start:end]))
            start = end
        return codes


def packer_cost(sweep: Sweep, source: str, prices: Prices) -> Cost:
    """What `SourceBuffer.packed` builds."""
    scan = sweep.scans[source]
    if scan.pack == 1:
        return Cost()
    cost = prices.registers(sweep.buffers[source].width) + prices.counter(scan.pack)
    if scan.source_words % scan.pack:
        cost += prices.counter(scan.counts.words)
    return cost


def windows_cost(sweep: Sweep, source: str, prices: Prices) -> Cost:
    """What `SourceBuffer.read_windows` builds."""
    scan = sweep.scans[source]
    store = sweep.buffers[source]
    address_bits = ceil_log2(store.depth)
    ports = len(scan.ports)
    writers = 0 if scan.source.addressed else 1
    cost = packer_cost(sweep, source, prices)
    if not sweep.buffer_clocks:
        return cost + prices.registers(store.width)

    if source in sweep.single_ported:
        ram = prices.large_ram(SinglePortRing.pairs(store)) or Cost(inf)
        port = prices.logic(store.width + address_bits) + prices.registers(store.width)
        cost += (port + ram) * ports
        cost += prices.registers(3 * store.width) + prices.logic(6)
    elif not scan.source.addressed:
        copies = ports if address_bits else 1  # a register can be read any number of times
        cost += prices.memory(store) * copies

    registers = sweep.mask_clocks + sweep.slide_clocks
    if scan.slides:
        registers -= sweep.lag  # its taps are the delay line
    cost += prices.registers(scan.simd * scan.source.bits * registers)

    if not sweep.address_clocks:
        if address_bits:
            cost += prices.adder(address_bits) * (1 + writers) + prices.logic(address_bits / 2)
        return cost
    # Synthesis merges the tap loops with the steps' own, unless there are several.
    if sweep.counts.clocks != scan.counts.words:
        cost += total(prices.counter(count) for count in scan.counts)
    if address_bits:
        # The write address, the corner, each port's address, and the place within the window.
        adders = writers + 1 + ports + (1 if scan.steps > 1 else 0)
        cost += prices.adder(address_bits) * adders
    borders = sum(sweep.padded_taps(source))
    return cost + prices.logic(address_bits + 4 * borders) + prices.registers(2 * ports)
