"""The streaming core: one counter of steps, the front, and the tree."""

from dataclasses import replace
from typing import Any

import numpy as np
from amaranth import Cat, Const, EnableInserter, Module, Mux, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from bnn2pga.design.manifest import ModuleFacts

from ..core import StreamCore
from ..lib.delay import named
from ..lib.memories import split_fields
from ..tree.certificate import certificate
from ..tree.datapath import FRONT, Datapath
from ..verilog import Verilog
from .hints import FrontHints, WindowAdders, hinted, needs_adders
from .plan import StreamingPlan
from .streams import FrontParts
from .windows import WindowStage


class _Front(wiring.Component):
    """From beats to the codes that the tree reads. Those stay in `kept` until the next row.

    No register has a reset, since no row's result depends on what an earlier one left.
    """

    def __init__(self, plan: StreamingPlan) -> None:
        network = plan.tree.network
        front = plan.front
        kept_bits = sum(len(codes) * network.bits(name) for name, codes in front.codes.items())
        ports = {"step": In(1), "position": In(range(plan.interval))}
        super().__init__(ports | {"beat": In(front.inputs.width), "kept": Out(kept_bits)})
        parts = FrontParts(self.position, self.step, plan.columns, plan.interval, plan.prices)
        m = parts.m

        held = Signal(len(self.beat), name="held", reset_less=True)
        m.d.sync += held.eq(self.beat)
        slots = split_fields(held, [front.inputs.bits] * front.inputs.per_beat)
        lanes = {name: [slot[: network.bits(name)] for slot in slots] for name in network.inputs}
        self.streams: dict[str, list[Signal]] = {}  # the lanes of each convolution
        for number, (name, stage) in enumerate(front.stages.items(), 1):
            built = stage.build(parts, lanes[stage.source], f"window{number}")
            self.streams[name] = [named(m, lane, f"window{number}_code") for lane in built]
            lanes[name] = [*self.streams[name]]

        stored = {
            name: capture.build(parts, lanes[name], f"stream{number}")
            for number, (name, capture) in enumerate(plan.captures.items(), 1)
        }
        self.codes: dict[str, Signal] = {}  # what is kept of each node, element by element
        for name, codes in front.codes.items():
            bits: list[Value] = []
            for code in codes.values():
                bits += [stored[node][bit] for node, bit in code]
                bits.append(Const(0, network.bits(name) - len(code)))
            self.codes[name] = named(m, Cat(*bits), "codes")
        m.d.comb += self.kept.eq(Cat(*(self.codes[n] for n in network if n in self.codes)))
        self._module = parts.finish()

    def elaborate(self, platform: Any) -> Any:
        return EnableInserter(self.step)(self._module)


class StreamingCore(StreamCore):
    """Takes a row beat by beat, and takes the next once the result has left.

    The tree's inputs stand still meanwhile, so it needs no registers to balance its paths, and
    the result needs no queue. A row that `last` cuts short is filled with zeros.
    """

    def __init__(self, plan: StreamingPlan) -> None:
        self._plan = plan
        self._front = _Front(plan)
        self._tree = Datapath(plan.tree)
        super().__init__(
            plan.front.inputs,
            plan.outputs,
            latency=plan.latency,
            interval=plan.interval,
            framed=True,
        )
        # All codes in the tree have settled when the result is there.
        probes = self._tree.probes_below("network")
        self.probes = [replace(probe, delay=self.latency) for probe in probes]
        self.facts = self._tree.facts
        for name, stage in plan.front.stages.items():
            self.facts.nodes[name] = ModuleFacts(FRONT, area=round(stage.cost(plan.prices).cells))

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        m.submodules[FRONT] = front = self._front
        m.submodules.network = tree = self._tree
        # The proof follows the first three by name.
        step = Signal(name="step")
        position = Signal(range(self.interval), name="position")
        beat = Signal(self.inputs.width, name="beat")
        closed = Signal(name="closed")  # the row has had its last beat
        sending = Signal(name="sending")
        is_last = _has_reached(position, self.interval - 1)
        m.d.comb += [
            step.eq(Mux(closed, ~sending | self.o.ready, self.i.valid)),
            beat.eq(Mux(closed, 0, self.i.payload.data)),
            self.i.ready.eq(~closed),
            front.step.eq(step),
            front.position.eq(position),
            front.beat.eq(beat),
            tree.x.eq(front.kept),
            self.o.valid.eq(sending),
            self.o.payload.data.eq(self._result_beat(tree.y, position)),
            self.o.payload.last.eq(is_last if self.outputs.count > 1 else 1),
        ]
        ends_row = self.i.payload.last | _has_reached(position, self.inputs.count - 1)
        with m.If(step):
            with m.If(is_last if self.outputs.count > 1 else sending):
                m.d.sync += [position.eq(0), closed.eq(0), sending.eq(0)]
            with m.Else():
                m.d.sync += [
                    position.eq(position + 1),
                    closed.eq(closed | ends_row),
                    sending.eq(sending | _has_reached(position, self.latency - 1)),
                ]
        return m

    def _result_beat(self, result: Value, position: Value) -> Value:
        """The low bits of the position choose the beat, so none needs a register."""
        port = self.outputs
        codes = split_fields(result, [self._tree.outputs.bits] * len(port.order))
        spaced = Cat(*(Cat(code, Const(0, port.bits - len(code))) for code in codes))
        beats = split_fields(spaced, [port.width] * port.count)
        index_bits = (port.count - 1).bit_length()
        slots = 1 << index_bits
        choices = [beats[min((n - self.latency) % slots, port.count - 1)] for n in range(slots)]
        for select in position[:index_bits]:
            pairs = zip(choices[::2], choices[1::2], strict=True)
            choices = [Mux(select, high, low) for low, high in pairs]
        return choices[0]

    def certificate(self, verilog: Verilog) -> dict[str, Any]:
        """The tree's hints, and for each neuron of the front the nets and the step of its code."""
        hints = certificate(self._tree, verilog)
        network = self._plan.tree.network
        front = self._plan.front
        marks = hinted(network, front.stages)
        for number, (name, lanes) in enumerate(self._front.streams.items(), 1):
            stream = front.streams[name]
            places = [verilog.locate(lane) for lane in lanes]
            node = FrontHints()
            for element in np.flatnonzero(marks[name]).tolist():
                node.add(element, places[stream.lanes[element]], f"@{stream.steps[element]}")
            stage = front.stages[name]
            if isinstance(stage, WindowStage) and needs_adders(stage):
                adders = WindowAdders(stage, verilog, f"window{number}")
                adders.declare(node, hints["plans"], network, marks, name)
            hints["nodes"][name] = node.written()
        for name, codes in front.codes.items():
            if name in front.streams or not codes:
                continue
            kept = verilog.locate(self._front.codes[name])
            bits = network.bits(name)
            node = FrontHints()
            for index, element in enumerate(codes):
                node.add(element, kept[index * bits : (index + 1) * bits], "")
            hints["nodes"][name] = node.written()
        return hints


def _has_reached(position: Value, number: int) -> Value:
    """True first when a counter from 0 reaches `number`. It need not read the bits that are 0."""
    return Cat(*(bit for place, bit in enumerate(position) if number >> place & 1)).all()
