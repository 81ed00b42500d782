"""`--stream-width`: a core that takes a row in one beat, behind ports of a chosen width."""

from typing import Any

from amaranth import Cat, Const, Module, Signal, Value
from amaranth.lib import wiring

from bnn2pga import limits
from bnn2pga.errors import InputError
from bnn2pga.gateware.verilog import Verilog
from bnn2pga.network import Beats
from bnn2pga.tools.manifest import WIDEST_CODE

from .core import StreamCore
from .framing import Framer
from .top import padded


def fitted_beats(beats: Beats, width: int, side: str) -> Beats:
    """The same codes in beats whose `tdata` has exactly `width` bits.

    Where the codes would leave a whole byte of the beat empty, they lie further apart.
    """
    if width % 8 or not 8 <= width <= limits.STREAM_WIDTH:
        raise InputError(
            f"--stream-width {width} is not possible; give a multiple of 8, "
            f"from 8 to {limits.STREAM_WIDTH}"
        )
    for bits in range(beats.bits, min(width, WIDEST_CODE) + 1):
        if padded(width // bits * bits) == width:
            return Beats(bits, width // bits, beats.order)
    raise InputError(
        f"--stream-width {width} does not suit the {side} codes, which have {beats.bits} bits "
        f"each and cannot span two beats; use --stream-width {padded(beats.bits)}"
    )


def with_stream_width(core: StreamCore, bits: int) -> StreamCore:
    """`core` with `tdata` of `bits` bits and a `tlast` on both sides."""
    return _Narrow(core, bits)


class _Narrow(StreamCore):
    def __init__(self, core: StreamCore, bits: int) -> None:
        assert not core.framed and core.interval == 1
        self.core = core
        inputs = fitted_beats(core.inputs, bits, "input")
        outputs = fitted_beats(core.outputs, bits, "output")
        super().__init__(
            inputs,
            outputs,
            latency=inputs.count - 1 + core.latency + (outputs.count > 1),
            interval=max(inputs.count, outputs.count),
            framed=True,
            config_words=core.config_words,
        )
        self.probes, self.facts = core.probes_below("core", inputs.count - 1), core.facts

    def certificate(self, verilog: Verilog) -> dict[str, Any] | None:
        return self.core.certificate(verilog)

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        m.submodules.core = self.core
        if self.reloadable:
            wiring.connect(m, wiring.flipped(self.cfg), self.core.cfg)
        self._gather(m)
        self._split(m)
        return m

    def _gather(self, m: Module) -> None:
        """Hold all beats but the last, which enters the core together with them."""
        m.submodules.framer = framer = Framer(self.inputs)
        wiring.connect(m, wiring.flipped(self.i), framer.i)
        beat, row = framer.o, self.core.i
        held = Signal((self.inputs.count - 1) * self.inputs.width, reset_less=True)
        codes = Signal(len(held) + self.inputs.width)
        due = self._pace(m, beat)
        m.d.comb += [
            codes.eq(Cat(held, beat.payload.data)),
            row.payload.data.eq(_respaced(codes, self.inputs, self.core.inputs)),
            row.valid.eq(beat.valid & beat.payload.last & due),
            # Earlier beats wait for the core too, so that none is taken during a reload.
            beat.ready.eq(row.ready & due),
        ]
        with m.If(beat.valid & beat.ready):
            m.d.sync += held.eq(codes[self.inputs.width :])

    def _pace(self, m: Module, beat: Any) -> Value | int:
        """Where results have more beats than rows, pause after each row.

        Rows then never queue in the core, and all have the same latency.
        """
        pause = self.interval - self.inputs.count
        if not pause:
            return 1
        left = Signal(range(pause + 1))
        with m.If(left.any()):
            m.d.sync += left.eq(left - 1)
        with m.Elif(beat.valid & beat.ready & beat.payload.last):
            m.d.sync += left.eq(pause)
        return left == 0

    def _split(self, m: Module) -> None:
        row, beat = self.core.o, self.o
        codes = _respaced(row.payload.data, self.core.outputs, self.outputs)
        if self.outputs.count == 1:
            m.d.comb += [beat.payload.data.eq(codes), beat.payload.last.eq(1)]
            m.d.comb += [beat.valid.eq(row.valid), row.ready.eq(beat.ready)]
            return
        result = Signal(len(codes), reset_less=True)
        unsent = Signal(range(self.outputs.count + 1))
        m.d.comb += [
            beat.payload.data.eq(result),
            beat.payload.last.eq(unsent == 1),
            beat.valid.eq(unsent.any()),
            row.ready.eq(~beat.valid | (beat.ready & beat.payload.last)),
        ]
        with m.If(row.valid & row.ready):
            m.d.sync += [result.eq(codes), unsent.eq(self.outputs.count)]
        with m.Elif(beat.valid & beat.ready):
            m.d.sync += [result.eq(result[self.outputs.width :]), unsent.eq(unsent - 1)]


def _respaced(codes: Value, given: Beats, wanted: Beats) -> Value:
    """A row's codes, `wanted.bits` apart."""
    size = len(given.order)
    if given.bits == wanted.bits:
        return codes[: size * given.bits]
    spare = Const(0, wanted.bits)
    return Cat(Cat(codes.word_select(n, given.bits), spare)[: wanted.bits] for n in range(size))
