"""The two ends of the core: the only places that can stall."""

from contextlib import nullcontext
from typing import Any, NamedTuple, assert_never

from amaranth import Cat, Elaboratable, EnableInserter, Module, Mux, Signal, Value
from amaranth.lib import stream, wiring

from bnn2pga.gateware.core import beat_stream
from bnn2pga.gateware.folded.plan import FoldedPlan
from bnn2pga.gateware.folded.plan.schedule import STOP_CLOCKS, PacedEntry, StoredEntry, Stretch
from bnn2pga.gateware.framing import Framer
from bnn2pga.gateware.lib.blocks import Place
from bnn2pga.gateware.lib.counters import Loops, delay_pulse, delay_pulse_cost
from bnn2pga.gateware.lib.delay import delay, delay_flag, explained, named
from bnn2pga.gateware.lib.fifo import Fifo
from bnn2pga.gateware.lib.memories import Words
from bnn2pga.gateware.lib.prices import Cost, Prices
from bnn2pga.gateware.lib.width import respaced

from .unit import AddressedWords, drive, words_port


class _Pacing(NamedTuple):
    """Whether a beat is due, and whether its row has begun."""

    is_due: Value
    has_begun: Value


def _pace(m: Module, entry: PacedEntry, beat: stream.Interface, moves: Value) -> _Pacing:
    """Spreads the beats evenly, as Bresenham's algorithm does the steps of a line."""
    count = entry.beats.count
    credit = Signal(range(-entry.span - 1, entry.most_credit + 1))
    explained(credit, "negative until the next beat is due")
    begun = Signal(name="has_begun")
    taken = named(m, beat.valid & beat.ready, "taken")
    gain = named(m, Mux(taken, count - entry.span, count), "gain").as_signed()
    with m.If(named(m, taken | begun & moves, "row_goes_on")):
        m.d.sync += [credit.eq(credit + gain), begun.eq(1)]
    with m.If(taken & beat.payload.last):
        m.d.sync += [credit.eq(0), begun.eq(0)]
    return _Pacing(named(m, ~credit[-1], "is_due"), begun)


class _Admission(Elaboratable):
    """Takes rows on `i` no faster than the schedule allows, and only if their results have room.

    It gives each input's words in `results`, and a `launch` pulse that starts a row's schedule.
    Without pacing, `freed` says that a result has left. With pacing, `has_room` says that the FIFO
    can take more, and the stages must stand still while `advance` is low.
    """

    def __init__(self, plan: FoldedPlan) -> None:
        self._plan = plan
        self.comment = (
            f"Takes a row at most every {plan.interval:,} clocks, and only if its result has room. "
            "`launch` starts the row's schedule: all that follows happens at fixed times from it."
        )
        self.i = beat_stream(plan.entry.beats).flip().create(path=("i",))
        self.launch = Signal(name="launch")
        self.freed = Signal(name="freed")
        self.has_room = Signal(name="has_room")
        self.advance = Signal(init=1)
        self.results = {
            name: words_port(stretch.flow, "input") for name, stretch in plan.entry.inputs.items()
        }

    def _rest(self, m: Module, admitted: Value) -> Value:
        """Whether it is too early for the next row."""
        plan = self._plan
        resting = Signal(name="resting")
        if plan.rest:
            rested = delay_pulse(m, admitted, plan.rest, plan.interval, "rest")
            m.d.sync += resting.eq(admitted | resting & ~rested)
        return resting

    def _has_place(self, m: Module, admitted: Value) -> Value:
        """Whether the FIFO has a place for one more result."""
        most = self._plan.exit.rows
        rows = Signal(range(most + 1), name="rows_in_flight")
        change = named(m, Mux(admitted, 1, -1), "up_or_down").as_signed()
        with m.If(admitted != self.freed):
            m.d.sync += rows.eq(rows + change)
        return rows != most


class AddressedStage(_Admission):
    """For a row that lies outside the core. It passes its reader's `address` on."""

    def __init__(self, plan: FoldedPlan) -> None:
        super().__init__(plan)
        [words] = self.results.values()
        assert isinstance(words, AddressedWords)
        self.address = words.address
        self.comment += (
            " One handshake starts a whole row, which stays in the buffer before the core. The "
            "first layer reads it there: the data is the beat at the window_address of a clock ago."
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        [stretch] = self._plan.entry.inputs.values()
        [words] = self.results.values()
        admitted = named(m, self.i.valid & self.i.ready, "admitted")
        m.d.comb += [
            self.i.ready.eq(~self._rest(m, admitted) & self._has_place(m, admitted)),
            self.launch.eq(delay_flag(m, admitted, "whole")),
            words.data.eq(_unsigned(self.i.payload.data, stretch)),
        ]
        return m


def _unsigned(word: Value, stretch: Stretch) -> Value:
    """A word of an input, with its sign bits inverted if the plan says so."""
    if not stretch.flips_sign:
        return word
    codes = (word.word_select(lane, stretch.flow.bits) for lane in range(stretch.flow.lanes))
    return Cat(Cat(code[:-1], ~code[-1]) for code in codes)


class InputStage(_Admission):
    """For a row that comes beat by beat."""

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        plan = self._plan
        entry = plan.entry
        m.submodules.framer = framer = Framer(entry.beats)
        wiring.connect(m, wiring.flipped(self.i), framer.i)
        beat = framer.o

        # The beats that are `passed` become words. With pacing, time counts only while it `moves`.
        moves = Signal(name="moves")
        passed = beat_stream(entry.converter.given).create(path=("passed",))
        word = beat_stream(entry.converter.wanted).create(path=("word",))
        converter = Module()
        entry.converter.connect(converter, passed, word)
        m.submodules.converter = EnableInserter(moves)(converter) if plan.is_paced else converter
        admitted = named(m, beat.valid & beat.ready & beat.payload.last, "admitted")
        with m.If(moves) if plan.is_paced else nullcontext():
            is_resting = self._rest(m, admitted)

        match entry:
            case PacedEntry():
                pacing = _pace(m, entry, beat, moves)
                is_late = pacing.has_begun & pacing.is_due & passed.ready & ~beat.valid
                m.d.comb += moves.eq(self.has_room & ~is_late)
                # The words reach the stages a clock later, and so does the standstill.
                m.d.sync += self.advance.eq(moves)
                is_open = named(m, self.has_room & pacing.is_due & ~is_resting, "is_open")
                launch = beat.valid & beat.ready & ~pacing.has_begun
                word_passes = word.valid & moves
            case StoredEntry():
                is_open = named(m, ~is_resting & self._has_place(m, admitted), "is_open")
                launch = word.valid & word.payload.last
                word_passes = word.valid
            case _:
                assert_never(entry)
        m.d.comb += [
            passed.payload.eq(beat.payload),
            passed.valid.eq(beat.valid & is_open),
            beat.ready.eq(passed.ready & is_open),
            word.ready.eq(1),
            self.launch.eq(delay_flag(m, launch, "whole")),
        ]
        self._hand_out(m, word, word_passes)
        return m

    def _hand_out(self, m: Module, word: stream.Interface, word_passes: Value) -> None:
        """Gives each input the words of its stretch of the row, a clock later."""
        entry = self._plan.entry
        flow = entry.flow
        data = delay(m, word.payload.data, "held_word")
        place = Loops(m, [flow.words], word_passes, "place").index[0]
        for name, stretch in entry.inputs.items():
            valid = word.valid
            if stretch.flow.words < flow.words:
                end = stretch.first_word + stretch.flow.words
                valid &= (place >= stretch.first_word) & (place < end)
            codes = respaced(data, flow.lanes, flow.bits, stretch.flow.bits)
            codes = _unsigned(codes, stretch)
            drive(m, self.results[name], Words(codes, delay_flag(m, valid, "valid")))


def input_cost(plan: FoldedPlan, prices: Prices) -> Cost:
    entry = plan.entry
    match entry:
        case PacedEntry():
            admission = prices.counter(2 * entry.span) * 2
        case StoredEntry():
            admission = prices.counter(2 * plan.exit.rows)
        case _:
            assert_never(entry)
    rest = delay_pulse_cost(plan.rest, plan.interval, prices)
    if plan.is_addressed:
        return admission + rest + prices.logic(3)
    framer = prices.counter(entry.beats.count) + prices.logic(entry.flow.width + 8)
    return admission + framer + rest + entry.converter.cost(prices)


class OutputStage(Elaboratable):
    """Keeps the words of `source` in a FIFO, and gives them as beats on `o`.

    `freed` and `has_room` let the input stage see to it that the FIFO never overflows.
    """

    def __init__(self, plan: FoldedPlan, place: Place) -> None:
        self._plan = plan
        self._place = place
        self.comment = "Results wait in a FIFO (queue) until their beats are taken."
        self.source = words_port(plan.exit.flow, "result")
        self.o = beat_stream(plan.exit.beats).create(path=("o",))
        self.freed = Signal(name="freed")
        self.has_room = Signal(name="has_room", init=1)

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        flow = self._plan.exit.flow
        store = self._plan.exit.fifo
        converter = self._plan.exit.converter
        queued = stream.Signature(flow.width).create(path=("queued",))
        word = beat_stream(converter.given).create(path=("word",))
        fifo = Fifo(m, self.source, queued, store.depth, self._place(store))
        leaves = named(m, word.valid & word.ready, "leaves")
        last = Loops(m, [flow.words], leaves, "word_number").last[0]
        # The lanes after a result's last code hold anything, and must leave as zeros.
        real = (flow.size - (flow.words - 1) * flow.lanes) * flow.bits
        m.d.comb += [
            word.payload.data.eq(Cat(queued.payload[:real], Mux(last, 0, queued.payload[real:]))),
            word.payload.last.eq(last),
            word.valid.eq(queued.valid),
            queued.ready.eq(word.ready),
        ]
        converter.connect(m, word, self.o)
        if self._plan.is_paced:
            level = (fifo.written - fifo.read)[: len(fifo.read)]
            m.d.sync += self.has_room.eq(level <= store.depth - STOP_CLOCKS)
        else:
            m.d.sync += self.freed.eq(self.o.valid & self.o.ready & self.o.payload.last)
        return m


def output_cost(plan: FoldedPlan, prices: Prices) -> Cost:
    fifo = plan.exit.fifo
    counters = prices.counter(2 * fifo.depth) * 2 + prices.counter(plan.exit.flow.words)
    return prices.memory(fifo) + counters + plan.exit.converter.cost(prices)
