"""The width converter: the same rows, in beats of another size.

Beats are shifted into a word that both sizes divide, or that holds the whole row, and the new beats
are shifted out of it. The first half adds no latency and the second one clock; a half with nothing
to do is wires. Each takes or gives a beat per clock.
"""

from dataclasses import dataclass
from math import lcm

import numpy as np
from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import stream

from bnn2pga.design.beats import Beats
from bnn2pga.network import Ints

from . import ceil_div
from .counters import Loops
from .delay import delay, named
from .prices import Cost, Prices


@dataclass(frozen=True)
class BeatTimes:
    """When a converter takes and offers a row's beats, if its output never stalls.

    `backlog` is by how many clocks the next row falls behind those times.
    """

    taken: Ints
    offered: Ints
    backlog: int


@dataclass(frozen=True)
class WidthConverter:
    """From beats as `given` to beats as `wanted`. The given `last` must be right."""

    given: Beats
    wanted: Beats

    @property
    def codes(self) -> int:
        """Of the word between the two halves."""
        return min(lcm(self.given.per_beat, self.wanted.per_beat), len(self.given.order))

    @property
    def joined(self) -> int:
        """The given beats in a word."""
        return ceil_div(self.codes, self.given.per_beat)

    @property
    def split(self) -> int:
        """The wanted beats in a word."""
        return ceil_div(self.codes, self.wanted.per_beat)

    def times(self, arrivals: Ints, interval: int) -> BeatTimes:
        """For rows that come every `interval` clocks, each with its beats at `arrivals`."""
        if self.joined == self.split == 1:
            return BeatTimes(arrivals, arrivals, max(0, int(np.ptp(arrivals)) + 1 - interval))
        # Two rows are timed, since the second shows whether the first has left a backlog.
        ins = np.tile(_shares(self.given.count, self.joined), 2)
        outs = np.tile(_shares(self.wanted.count, self.split), 2)
        both = np.concatenate([arrivals, arrivals + interval])
        both = _spaced(both, np.ones_like(both))
        # A word is complete once its beats are in, and the word before it has left.
        whole = _spaced(both[np.cumsum(ins) - 1], np.maximum(ins, np.roll(outs, 1)))
        after = np.append(0, whole[:-1] + 1)
        taken = np.maximum(both, np.repeat(after, ins) + _ranks(ins))
        taken[np.cumsum(ins) - 1] = whole
        offered = np.repeat(whole + (self.split > 1), outs) + _ranks(outs)
        first_taken, second_taken = np.split(taken, 2)
        first_offered, second_offered = np.split(offered, 2)
        spacing = max((second_taken - first_taken).max(), (second_offered - first_offered).max())
        return BeatTimes(first_taken, first_offered, int(spacing) - interval)

    def cost(self, prices: Prices) -> Cost:
        """What `connect` builds."""
        bits = self.codes * self.wanted.bits
        cost = prices.registers((self.joined - 1) * self.given.width)
        if 1 < self.joined < self.given.count:
            cost += prices.counter(self.joined)
            if self.given.count % self.joined:
                cost += Cost(bits)  # the multiplexer that aligns a short last word
        if self.split > 1:
            cost += prices.logic(bits) + prices.counter(self.split + 1) + prices.logic(4)
        return cost

    def connect(self, m: Module, source: stream.Interface, sink: stream.Interface) -> None:
        """Add the converter between two streams of `data` and `last`."""
        codes, is_whole = self._join(m, source)
        codes = respaced(codes, self.codes, self.given.bits, self.wanted.bits)
        valid = source.valid & is_whole
        last = source.payload.last
        if self.split == 1:
            m.d.comb += [sink.payload.data.eq(codes), sink.payload.last.eq(last)]
            m.d.comb += [sink.valid.eq(valid), source.ready.eq(sink.ready | ~is_whole)]
            return
        # The proof of a tree's or an array's ports follows these two names.
        result = Signal(len(codes), name="result", reset_less=True)
        unsent = Signal(range(self.split + 1), name="unsent")
        is_free = named(m, (unsent == 0) | (sink.ready & (unsent == 1)), "is_free")
        enters = named(m, valid & is_free, "word_enters")
        ends_row = Const(1)
        beats = Const(self.split)
        if self.wanted.count > self.split:
            ends_row = delay(m, last, "ends_row", enable=enters)
            beats = Mux(last, self.wanted.count % self.split or self.split, beats)
        m.d.comb += [
            sink.payload.data.eq(result),
            sink.payload.last.eq(ends_row & (unsent == 1)),
            sink.valid.eq(unsent.any()),
            source.ready.eq(is_free | ~is_whole),
        ]
        with m.If(named(m, sink.valid & sink.ready, "beat_leaves")):
            m.d.sync += [result.eq(result[self.wanted.width :]), unsent.eq(unsent - 1)]
        with m.If(enters):
            m.d.sync += [result.eq(codes), unsent.eq(beats)]

    def _join(self, m: Module, source: stream.Interface) -> tuple[Value, Value]:
        """The word that ends with the present beat, and whether that beat completes it."""
        beat = source.payload.data
        last = source.payload.last
        width = self.given.width
        if self.joined == 1:
            return beat, Const(1)
        taken = named(m, source.valid & source.ready, "taken")
        held = Signal((self.joined - 1) * width, name="earlier_beats", reset_less=True)
        codes: Value = named(m, Cat(held, beat), "codes")
        with m.If(taken):
            m.d.sync += held.eq(codes[width:])
        if self.given.count == self.joined:
            return codes, last
        missing = -self.given.count % self.joined  # beats, in a row's last word
        if not missing:
            return codes, Loops(m, [self.joined], taken, "slot").last[0]
        is_full = Loops(m, [self.joined], taken, "slot", restart=taken & last).last[0]
        return named(m, Mux(last, codes[missing * width :], codes), "aligned"), is_full | last


def respaced(codes: Value, count: int, given: int, wanted: int) -> Value:
    """`count` codes that lie `given` bits apart, now `wanted` bits apart."""
    if given == wanted:
        return codes[: count * given]
    return Cat(Cat(codes.word_select(n, given), Const(0, wanted))[:wanted] for n in range(count))


def _shares(count: int, size: int) -> Ints:
    """The sizes of the groups that `count` things make; only the last may be under `size`."""
    return np.minimum(size, count - np.arange(0, count, size))


def _ranks(sizes: Ints) -> Ints:
    """Each thing's place in its group."""
    return np.arange(sizes.sum()) - np.repeat(np.cumsum(sizes) - sizes, sizes)


def _spaced(times: Ints, gaps: Ints) -> Ints:
    """The earliest times from `times` on, of which each comes its gap after the one before."""
    ramp = np.cumsum(gaps)
    return np.maximum.accumulate(times - ramp) + ramp
