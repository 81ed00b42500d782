"""Counters: nested loops, and long delays of a pulse."""

from collections.abc import Sequence

from amaranth import Const, Module, Mux, Signal, Value

from .delay import delay_flag, named

SHIFTED_CLOCKS = 10  # up to here, a flip-flop per clock is smaller than a counter


def delay_pulse(m: Module, pulse: Value, clocks: int, spacing: int, name: str) -> Value:
    """Pulses that are at least `spacing` clocks apart, `clocks` later."""
    while (part := min(clocks, spacing)) > SHIFTED_CLOCKS:
        waiting = Signal(name=f"{name}_waiting")
        due = Loops(m, [part], waiting, name).last[0]
        m.d.sync += waiting.eq(pulse | waiting & ~due)
        pulse, clocks = due, clocks - part
    return delay_flag(m, pulse, name, clocks)


class Loops:
    """Nested counters, innermost first, that move on at each `advance`.

    `last[n]` says that counter `n` is at its end, and `ends[n]` that it wraps in this clock.
    `restart` puts all back to 0.
    """

    def __init__(
        self,
        m: Module,
        counts: Sequence[int],
        advance: Value,
        name: str,
        restart: Value | None = None,
    ) -> None:
        self._m, self._counts, self.advance, self._name = m, counts, advance, name
        self.index: list[Value] = []
        self.last: list[Value] = []
        self.ends: list[Value] = []
        for level, count in enumerate(counts):
            index, last = Const(0, 0), Const(1)
            if count > 1:
                index = Signal(range(count), name=f"{name}{level}")
                last = Signal(name=f"{name}{level}_last")
                with m.If(advance):
                    is_power = count.bit_count() == 1
                    m.d.sync += index.eq(index + 1 if is_power else Mux(last, 0, index + 1))
                    m.d.sync += last.eq(index == count - 2)
                if restart is not None:
                    with m.If(restart):
                        m.d.sync += [index.eq(0), last.eq(0)]
                advance = named(m, advance & last, f"{name}{level}_ends")
            self.index.append(index)
            self.last.append(last)
            self.ends.append(advance)

    def offset(self, strides: Sequence[int], lap: int, bits: int) -> Value:
        """`Σ index·stride`, plus `lap` for each time round, modulo `2**bits`; by one adder."""
        jumps, behind = [], 0
        for count, stride, last in zip(self._counts, strides, self.last, strict=True):
            if count > 1:
                jumps.append((last, (stride - behind) % (1 << bits)))
                behind += (count - 1) * stride
        jump: Value = Const((lap - behind) % (1 << bits), bits)
        if not jump.value and not any(size for _, size in jumps):
            return Const(0, bits)
        for last, size in reversed(jumps):
            jump = Mux(last, jump, Const(size, bits))
        total = Signal(bits, name=f"{self._name}_offset")
        with self._m.If(self.advance):
            self._m.d.sync += total.eq(total + jump)
        return total
