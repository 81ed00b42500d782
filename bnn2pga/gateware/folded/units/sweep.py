"""The hardware that layers and pools share: their loops, accumulators and serialiser."""

from abc import abstractmethod
from collections.abc import Callable

from amaranth import Cat, Const, Module, Mux, Signal, Value

from bnn2pga.gateware.folded.plan.sweep import Loop, Sweep
from bnn2pga.gateware.lib.counters import Loops, delay_pulse, delay_pulse_cost
from bnn2pga.gateware.lib.delay import delay, delay_flag, explained, named
from bnn2pga.gateware.lib.prices import Cost, Prices, total

from .unit import Site, StageUnit

NOTICE_CLOCKS = 2  # how long before its sums a word is announced: for its class, and for a ROM
_DONE = "a sum's last step, on its way down the pipeline"
_LOOP_NAMES = ("step", "fold", "block", "column", "line")


class SweepUnit(StageUnit):
    """Runs a sweep's loops once for each `start`."""

    def __init__(self, sweep: Sweep, site: Site) -> None:
        self._sweep = sweep
        sources = {name: scan.source for name, scan in sweep.scans.items()}
        super().__init__(sources, sweep.flow, site)
        self.comment = f"{self._summary}\n{self._loops_text}"

    @property
    @abstractmethod
    def _summary(self) -> str:
        """For the Verilog: what the unit computes, and the way that a step takes through it."""

    @property
    def _loops_text(self) -> str:
        loops = [
            f"loop_{name} ({count:,} {meaning})"
            for name, count, meaning in zip(
                _LOOP_NAMES, self._sweep.counts, self._sweep.loop_meanings, strict=True
            )
            if count > 1
        ]
        if not loops:
            return "Each `start` gives one step."
        return f"Each `start` runs these loops, the innermost first: {', '.join(loops)}."

    def _sequence(self, m: Module) -> Loops:
        sweep = self._sweep
        running = explained(Signal(name="running"), "high in each clock that is a step")
        loops = Loops(m, dict(zip(_LOOP_NAMES, sweep.counts, strict=True)), running, "loop")
        if sweep.pause:
            stop = loops.ends[Loop.COLUMN]
            has_next_line = stop & ~loops.last[Loop.LINE]
            resume = delay_pulse(m, has_next_line, sweep.pause, sweep.pitch, "pause")
        else:
            stop = loops.ends[Loop.LINE]
            resume = Const(0)
        m.d.sync += running.eq(self.start | resume | running & ~stop)
        return loops

    def _announce(self, m: Module, loops: Loops) -> Value:
        """A pulse `NOTICE_CLOCKS` before each word of results."""
        sweep = self._sweep
        done = loops.ends[Loop.CLOCK]
        if sweep.counts.columns > sweep.shape[1]:
            # A sliding window's last steps only fill its delay line.
            done &= loops.index[Loop.COLUMN] < sweep.shape[1]
        clocks = sweep.result_clocks - NOTICE_CLOCKS
        if sweep.words == 1:
            return delay_flag(m, done, "sum_done", clocks, _DONE)
        words: Value = Const(sweep.words)
        # The last fold of a block may fill fewer words.
        final_words = sweep.block_words - (sweep.counts.folds - 1) * sweep.words
        if final_words < sweep.words:
            is_final = delay(m, loops.last[Loop.FOLD], "is_final", clocks - 1)
            words = Mux(is_final, final_words, words)
        left = Signal(range(sweep.words + 1), name="words_left")
        due = Signal(name="word_follows")
        with m.If(due):
            m.d.sync += [left.eq(left - 1), due.eq(left != 1)]
        with m.If(delay_flag(m, done, "sum_done", clocks - 1, _DONE)):
            m.d.sync += [left.eq(words), due.eq(1)]
        return due

    def _accumulate(
        self,
        m: Module,
        loops: Loops,
        parts: list[Value],
        bits: int,
        join: Callable[[Value, Value], Value],
    ) -> list[Value]:
        """Each PE's parts, joined over a sum's steps, a clock after the last. 0 must be neutral."""
        sweep = self._sweep
        wholes = [Signal(bits, name=f"pe{n}_sum", reset_less=True) for n in range(len(parts))]
        pairs = list(zip(wholes, parts, strict=True))
        if sweep.steps == 1:
            m.d.comb += [whole.eq(part) for whole, part in pairs]
        elif sweep.pace.pipelining.registers_take_cells:
            # The adder's own LUTs have a pin to spare for `first`.
            first = delay(m, loops.index[Loop.CLOCK] == 0, "is_first_step", sweep.step_clocks)
            m.d.sync += [whole.eq(Mux(first, part, join(whole, part))) for whole, part in pairs]
        else:
            # A second register needs no logic, as the first is cleared by its reset pin.
            goes_on = sum_goes_on(m, sweep, loops)
            for number, (whole, part) in enumerate(pairs):
                partial = Signal(bits, name=f"pe{number}_so_far", reset_less=True)
                joined = named(m, join(partial, part)[:bits], f"pe{number}_next")
                m.d.sync += [partial.eq(Mux(goes_on, joined, 0)), whole.eq(joined)]
        return list(wholes)

    def _serialise(self, m: Module, loops: Loops, results: list[Value]) -> list[Value]:
        """The PEs' results, one word at a time."""
        sweep = self._sweep
        if sweep.words == 1:
            return results
        bits = len(results[0])
        waiting = Signal(sweep.pe * bits, name="waiting_sums", reset_less=True)
        explained(waiting, "the PEs' results, which leave from the lowest on")
        are_whole = delay_flag(m, loops.ends[Loop.CLOCK], "sums_are_whole", sweep.result_clocks - 1)
        m.d.sync += waiting.eq(Mux(are_whole, Cat(results), waiting[sweep.lanes * bits :]))
        return [waiting.word_select(lane, bits) for lane in range(sweep.lanes)]


def sum_goes_on(m: Module, sweep: Sweep, loops: Loops) -> Value:
    """Whether the parts at the accumulators belong to a sum, and are not its last."""
    goes_on = loops.advance & ~loops.last[Loop.CLOCK]
    return delay_flag(m, goes_on, "goes_on", sweep.step_clocks, "a step that is not a sum's last")


def control_cost(sweep: Sweep, prices: Prices) -> Cost:
    """The loops, and the flags that go down the pipeline beside the data."""
    flags = sweep.result_clocks + sweep.activation_clocks
    if sweep.steps > 1:
        flags += sweep.step_clocks
    cost = total(prices.counter(count) for count in sweep.counts)
    cost += delay_pulse_cost(sweep.pause, sweep.pitch, prices)
    cost += prices.registers(flags)
    cost += prices.logic(2)
    if sweep.words > 1:
        cost += prices.counter(sweep.words + 1)
    return cost


def serialiser_cost(sweep: Sweep, bits: int, prices: Prices) -> Cost:
    """One PE's share of the serialiser, for results of `bits` bits."""
    return prices.logic(bits) if sweep.words > 1 else Cost()
