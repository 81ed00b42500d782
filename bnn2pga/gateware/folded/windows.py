"""Line buffers: a source's words in, the codes for each step of a sweep out."""

from functools import reduce
from itertools import accumulate, chain, groupby, pairwise
from operator import or_

import numpy as np
from amaranth import Cat, Const, Module, Mux, Signal, Value

from ..lib.blocks import Place
from ..lib.counters import Loops
from ..lib.delay import delay, delay_flag, named
from ..lib.memories import Ring, Words, bit_columns, rom
from ..lib.single_port import SinglePortRing
from .layer_sweep import LayerSweep
from .scan import Scan
from .sweep import Sweep


def read_windows(
    m: Module, sweep: Sweep, source: str, words: Words, loops: Loops, place: Place, name: str
) -> Value:
    """The scan's lanes, `sweep.read_clocks` after each step of `loops`.

    Padding and spare lanes are 0, except for a tree that reads registers as they are.
    """
    scan, store = sweep.scans[source], sweep.buffers[source]
    words, advance, idle = _packed(m, scan, words, name), loops.advance, Const(0)
    if scan.steps < sweep.steps:  # another source has more to add
        idle = Signal(name=f"{name}_idle")
        advance = named(m, advance & ~idle, f"{name}_advance")
    ring: Ring | SinglePortRing
    if source in sweep.single_ported:
        reading = delay_flag(m, advance, f"{name}_reading", sweep.address_clocks - 1)
        ring = SinglePortRing(m, words, store, reading, f"{name}_buffer")
    else:
        ring = Ring(m, words, store, place(store), f"{name}_buffer")
        if not sweep.buffer_clocks:
            return ring.read(Const(0), clocks=0)
    bits, window = ring.address_bits, scan.window
    pixel = scan.blocks * scan.counts[0]
    line = pixel * window.image[1]
    if not sweep.address_clocks:
        word = ring.read(_corner(scan, loops, bits, step=1))
        if not sweep.mask_clocks:
            return word
        return _masked(m, scan, word, [Const(0)], loops.index[0], 1, name)

    taps = Loops(m, scan.counts, advance, f"{name}_tap")
    if isinstance(idle, Signal):
        m.d.sync += idle.eq((idle | taps.ends[-1]) & ~loops.ends[0])

    def outside(axis: int, port: int) -> list[Value]:
        return _outside(sweep, scan, axis, port, loops.index[4 - axis], taps.index[2 - axis])

    corner, within = _corner(scan, loops, bits), taps.offset(scan.strides, 0, bits)
    top, left = (scan.coordinates(axis, sweep.positions(axis)[:1])[0] for axis in range(2))
    read, clocks = {}, sweep.address_clocks
    for row, column in scan.ports:
        shift = int(top[row] * line + (0 if scan.slides else left[column]) * pixel) % store.depth
        address = delay(m, (corner + within + shift)[:bits], f"{name}_address", clocks)
        blanks = [idle, *outside(0, row), *([] if scan.slides else outside(1, column))]
        word = ring.read(address)
        read[row, column] = _masked(m, scan, word, blanks, taps.index[0], clocks + 1, name)
    if not scan.slides:
        return delay(m, named(m, Cat(read.values()), f"{name}_codes"), name, sweep.slide_clocks)
    blanks = [reduce(or_, outside(1, column), Const(0)) for column in range(scan.taps[1])]
    lines = (_slid(m, sweep, scan, word, blanks, name) for word in read.values())
    return named(m, Cat(lines), f"{name}_codes")


def read_sparse(
    m: Module, sweep: LayerSweep, source: str, words: Words, loops: Loops, place: Place, name: str
) -> list[Value]:
    """The same for a sparse scan: each PE's own lanes, from the word that a ROM names."""
    scan, store, late = sweep.scans[source], sweep.buffers[source], sweep.weight_clocks
    ring = Ring(m, _packed(m, scan, words, name), store, place(store), f"{name}_buffer", sweep.pe)
    visits = scan.visits(sweep.layer.matrices[source], sweep.neurons).ravel()
    taps = np.unravel_index(visits, scan.counts[::-1])[::-1]
    widths, bits = sweep.visit_bits(source), ring.address_bits
    fields = map(bit_columns, (np.dot(scan.strides, taps), *taps), widths)
    step = Loops(m, [sweep.addresses], loops.advance, f"{name}_step").index[0]
    table, placement = np.hstack(list(fields)), place(sweep.visit_store(source))
    row = rom(m, step, table.reshape(sweep.addresses, -1), placement, f"{name}_visits", late)
    top, left = scan.window.padding
    shift = -(top * scan.window.image[1] + left) * scan.counts[0] % store.depth
    corner = delay(m, (_corner(scan, loops, bits) + shift)[:bits], f"{name}_corner", late)
    padded = (axis for axis in range(2) if scan.is_padded(axis, sweep.shape[axis]).any())
    positions = {n: delay(m, loops.index[4 - n], f"{name}_position", late) for n in padded}
    lanes, spans = [], list(pairwise(accumulate(widths, initial=0)))
    for pe in range(sweep.pe):
        offset, *tap = (row[pe * sum(widths) :][first:end] for first, end in spans)
        word = ring.read(delay(m, (corner + offset)[:bits], f"{name}_address"))
        padding = (_outside(sweep, scan, n, 0, at, tap[2 - n]) for n, at in positions.items())
        codes = _masked(m, scan, word, [Const(0), *chain(*padding)], tap[0], 2, name)
        lanes.append(delay(m, codes, name, sweep.slide_clocks))
    return lanes


def _corner(scan: Scan, loops: Loops, bits: int, step: int = 0) -> Value:
    """The address of the window's first word, if there were no padding."""
    (height, width, _), (rows, columns) = scan.window.image, scan.window.stride
    pixel = scan.blocks * scan.counts[0]
    strides = [step, 0, scan.counts[0], pixel * columns, pixel * width * rows]
    return loops.offset(strides, pixel * width * height, bits)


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
    sweep: Sweep, scan: Scan, axis: int, port: int, position: Value, tap: Value
) -> list[Value]:
    """The conditions under which a port's row or column lies in the padding."""
    places = scan.coordinates(axis, sweep.positions(axis))[:, port:]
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
    m: Module, scan: Scan, word: Value, blanks: list[Value], step: Value, clocks: int, name: str
) -> Value:
    """The word a clock later, with 0 in its blank and spare lanes.

    The `blanks` and the word's number within its pixel, `step`, come some `clocks` before it.
    """
    blank, bits = reduce(or_, blanks), scan.source.bits
    spare = [tuple(np.flatnonzero(lane < 0).tolist()) for lane in scan.layout.T]
    codes = Signal(len(word), name=f"{name}_word", reset_less=True)
    start = 0
    for words, lanes in groupby(spare):
        span = slice(start, start := start + bits * len(list(lanes)))
        zero = reduce(or_, (step == n for n in words), blank)
        zero = delay(m, zero, f"{name}_zero", clocks)
        m.d.sync += codes[span].eq(Mux(zero, 0, word[span]))
    return codes
