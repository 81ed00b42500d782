"""From a word of raw sums to a word of codes, in hardware."""

from functools import partial
from typing import assert_never

import numpy as np
from amaranth import Cat, Const, Module, Mux, Value
from amaranth.utils import ceil_log2

from bnn2pga.network import Ints

from ..lib.blocks import Place, RamStyle
from ..lib.counters import Loops
from ..lib.delay import delay, delay_flag
from ..lib.macro import Instantiator
from ..lib.memories import bit_columns, rom
from ..lib.search import candidates, count_reached
from .activations import Lookup, MultiplyShift, Search, SignBit, Wired
from .layer_sweep import LayerSweep

NOTICE_CLOCKS = 2  # how long before its sums a word is announced: for its class, and for a ROM
_COMPARED_RUNS = 8  # an image's edges make few runs of one class, and comparators find those


def activate(
    m: Module,
    sweep: LayerSweep,
    sums: list[Value],
    notice: Value,
    place: Place,
    instantiate: Instantiator,
) -> Value:
    """One word of codes, `sweep.activation_clocks` after its sums, at a word per clock."""
    placements = list(map(place, sweep.activation_stores))
    match way := sweep.way:
        case Wired() | SignBit():
            return Cat(sums)
        case Lookup():
            entry, tables = delay(m, _entry(m, sweep, notice), "entry"), sweep.by_entry(way.codes)
            bits = (bit_columns(tables[:, n].ravel(), sweep.bits) for n in range(sweep.lanes))
            return Cat(
                rom(m, Cat(raw, entry), table, placements[0], f"lane{n}_codes", 2)
                for n, (raw, table) in enumerate(zip(sums, bits, strict=True))
            )
        case Search():
            return _searched(m, sweep, way, sums, _entry(m, sweep, notice), placements)
        case MultiplyShift():
            entry, codes = _entry(m, sweep, notice), []
            addends = sweep.by_entry(way.addends(sweep.layer.sum_bits))
            for n, (raw, pe) in enumerate(zip(sums, sweep.multipliers, strict=True)):
                stored = np.hstack([pe.stored, bit_columns(addends[:, n], way.width)])
                row = rom(m, entry, stored, placements[0], f"lane{n}_constants")
                value, _ = instantiate(pe.macro, Cat(raw, row), f"multiplier{n}")
                codes.append(value if way.clamp is None else _clamped(m, way, value, sweep.bits))
            return Cat(codes)
    assert_never(way)


def _entry(m: Module, sweep: LayerSweep, notice: Value) -> Value:
    """Where a word's constants are in the ROMs, one clock before its sums."""
    words = sweep.pixel_words
    word = Loops(m, [words], delay_flag(m, notice, "valid"), "result_word").index[0]
    classes = sweep.layer.column_classes, sweep.layer.row_classes
    if sweep.entries == words:
        return word
    _, *indices = Loops(m, [words, *map(len, classes)], notice, "result").index
    return Cat(word, *map(partial(_class_of, m), indices, classes, ("column", "row")))


def _class_of(m: Module, index: Value, classes: Ints, name: str) -> Value:
    """`classes[index]`, a clock later."""
    bits, starts = ceil_log2(int(classes.max()) + 1), np.flatnonzero(np.diff(classes)) + 1
    if len(starts) >= _COMPARED_RUNS:
        return rom(m, index, bit_columns(classes, bits), RamStyle("logic"), f"{name}_classes")
    found: Value = Const(int(classes[0]), bits)
    for start in starts.tolist():
        found = Mux(index >= start, Const(int(classes[start]), bits), found)
    return delay(m, found, f"{name}_class")


def _searched(
    m: Module,
    sweep: LayerSweep,
    way: Search,
    sums: list[Value],
    entry: Value,
    placements: list[RamStyle],
) -> Value:
    entries = [entry]
    for _ in placements[1:]:
        entries.append(delay(m, entries[-1], "entry", 2))
    steps, codes = sweep.by_entry(way.steps), []

    def threshold(lane: int, found: Value) -> Value:
        level = len(found)
        bits = bit_columns(steps[:, lane, candidates(way.levels, level)].ravel(), way.step_bits)
        address = Cat(found, entries[level])
        return rom(m, address, bits, placements[level], f"lane{lane}_thresholds{level}")

    for lane, raw in enumerate(sums):
        code = count_reached(m, raw, way.levels, partial(threshold, lane), pipelined=True)
        if (table := way.table) is not None:
            bits = bit_columns(sweep.by_entry(table)[:, lane].ravel(), sweep.bits)
            code = rom(m, Cat(code, entries[-1]), bits, placements[-1], f"lane{lane}_codes", 2)
        codes.append(code)
    return Cat(codes)


def _clamped(m: Module, way: MultiplyShift, value: Value, bits: int) -> Value:
    """The code for a signed `value`, a clock later."""
    assert way.clamp is not None
    fraction, code = value[: way.shift], value[way.shift : way.shift + bits]
    if way.tie:
        odd = code[0] & fraction.any() if way.tie > 0 else code[0] | fraction.all()
        code = Cat(odd, code[1:])
    is_over = value[way.shift + bits : -1].any()
    if way.clamp < (1 << bits) - 1:
        is_over |= code > way.clamp
    return delay(m, Mux(value[-1], 0, Mux(is_over, way.clamp, code))[:bits], "code")
