"""Line buffers: a source's words in, the codes for each step of a sweep out."""

from functools import reduce
from itertools import groupby
from operator import or_

import numpy as np
from amaranth import Cat, Const, Module, Mux, Signal, Value

from ..lib.blocks import Place
from ..lib.counters import Loops
from ..lib.delay import delay, delay_flag, named
from ..lib.memories import Ring, Words
from .scan import Scan
from .sweep import Sweep


def read_windows(
    m: Module, sweep: Sweep, source: str, words: Words, loops: Loops, place: Place, name: str
) -> Value:
    """The scan's lanes, `sweep.read_clocks` after each step of `loops`.

    Padding and spare lanes are 0, except for a tree that reads registers as they are.
    """
    scan, store = sweep.scans[source], sweep.buffers[source]
    ring = Ring(m, _packed(m, scan, words, name), store, place(store), f"{name}_buffer")
    if not sweep.buffer_clocks:
        return ring.read(Const(0), clocks=0)
    window, bits = scan.window, ring.address_bits
    pixel = scan.blocks * scan.counts[0]
    line = pixel * window.image[1]
    strides = [0, 0, scan.counts[0], pixel * window.stride[1], line * window.stride[0]]
    if not sweep.address_clocks:
        word = ring.read(loops.offset([1, *strides[1:]], line * window.image[0], bits))
        return _masked(m, sweep, scan, word, [Const(0)], loops, name) if sweep.mask_clocks else word

    advance, idle = loops.advance, Const(0)
    if scan.steps < sweep.steps:  # another source has more to add
        idle = Signal(name=f"{name}_idle")
        advance = named(m, advance & ~idle, f"{name}_advance")
    taps = Loops(m, scan.counts, advance, f"{name}_tap")
    if isinstance(idle, Signal):
        m.d.sync += idle.eq((idle | taps.ends[-1]) & ~loops.ends[0])

    corner = loops.offset(strides, line * window.image[0], bits)
    within = taps.offset((1, pixel * window.dilation[1], line * window.dilation[0]), 0, bits)
    top, left = (scan.coordinates(axis, sweep.positions(axis)[:1])[0] for axis in range(2))
    read = {}
    for row, column in scan.ports:
        shift = int(top[row] * line + (0 if scan.slides else left[column]) * pixel) % store.depth
        address = delay(m, (corner + within + shift)[:bits], f"{name}_address")
        outside = _outside(sweep, scan, 0, row, loops, taps)
        outside += [] if scan.slides else _outside(sweep, scan, 1, column, loops, taps)
        read[row, column] = _masked(
            m, sweep, scan, ring.read(address), [idle, *outside], taps, name
        )
    if not scan.slides:
        return delay(m, named(m, Cat(read.values()), f"{name}_codes"), name, sweep.slide_clocks)
    blanks = [
        reduce(or_, _outside(sweep, scan, 1, column, loops, taps), Const(0))
        for column in range(scan.taps[1])
    ]
    lines = (_slid(m, sweep, scan, word, blanks, name) for word in read.values())
    return named(m, Cat(lines), f"{name}_codes")


def _slid(
    m: Module, sweep: Sweep, scan: Scan, word: Value, blanks: list[Value], name: str
) -> Value:
    """One line of a sliding window, from the image's columns as they pass."""
    taps = [delay(m, word, f"{name}_slid", sweep.lag - scan.lag)]
    for _ in blanks[1:]:
        taps.insert(0, delay(m, taps[0], f"{name}_slid", scan.window.dilation[1]))
    if sweep.slide_clocks == sweep.lag:
        return Cat(taps)
    blanks = [delay(m, blank, f"{name}_blank", sweep.read_clocks - 1) for blank in blanks]
    masked = (Mux(blank, 0, tap) for blank, tap in zip(blanks, taps, strict=True))
    return delay(m, Cat(masked), f"{name}_window")


def _packed(m: Module, scan: Scan, words: Words, name: str) -> Words:
    if scan.pack == 1:
        return words
    count, rest = divmod(scan.source_words, scan.pack)
    if rest:
        block_ends = Signal(name=f"{name}_block_ends")
        slots = Loops(m, [scan.pack, count + 1], words.valid, f"{name}_slot", block_ends)
        m.d.comb += block_ends.eq(words.valid & slots.last[1] & (slots.index[0] == rest - 1))
        full = slots.ends[0] | block_ends
    else:
        full = Loops(m, [scan.pack], words.valid, f"{name}_slot").ends[0]
    packed = Signal(scan.pack * len(words.data), name=f"{name}_packed", reset_less=True)
    with m.If(words.valid):
        m.d.sync += packed.eq(Cat(packed[len(words.data) :], words.data))
    return Words(packed, delay_flag(m, full, f"{name}_full"))


def _outside(
    sweep: Sweep, scan: Scan, axis: int, port: int, loops: Loops, taps: Loops
) -> list[Value]:
    """The conditions under which a port's row or column lies in the padding."""
    places = scan.coordinates(axis, sweep.positions(axis))[:, port:]
    position, tap = loops.index[4 - axis], taps.index[2 - axis]
    conditions = []
    for n in range(scan.counts[2 - axis]):
        before = int((places[:, n] < 0).sum())
        until = int((places[:, n] < scan.window.image[axis]).sum())
        if before:
            conditions.append((tap == n) & (position < before))
        if until < len(places):
            conditions.append((tap == n) & (position >= until))
    return conditions


def _masked(
    m: Module, sweep: Sweep, scan: Scan, word: Value, blanks: list[Value], taps: Loops, name: str
) -> Value:
    """The word a clock later, with 0 in the lanes that were blank or spare at its address."""
    blank, bits = reduce(or_, blanks), scan.source.bits
    spare = [tuple(np.flatnonzero(lane < 0).tolist()) for lane in scan.layout.T]
    codes = Signal(len(word), name=f"{name}_word", reset_less=True)
    start = 0
    for words, lanes in groupby(spare):
        span = slice(start, start := start + bits * len(list(lanes)))
        zero = reduce(or_, (taps.index[0] == n for n in words), blank)
        zero = delay(m, zero, f"{name}_zero", sweep.address_clocks + 1)
        m.d.sync += codes[span].eq(Mux(zero, 0, word[span]))
    return codes
