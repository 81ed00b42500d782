"""The submodule of one graph node: its ports, and the delays that line up its sources."""

from typing import Any

from amaranth import Cat, Const, Module, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from bnn2pga.network import Input, Output, bits_for
from bnn2pga.targets import GENERIC

from ..lib.delay import delay
from ..lib.macro import ARGMAX, Instantiator, Pipelining, argmax
from .layout import Layout


class NodeBlock(wiring.Component):
    """`codes` holds the node's wired elements, `ready` clocks after the array took a row.

    Each block in `sources` has a port here. A `clocked` block moves while `advance` is high.
    """

    ready = 0

    def __init__(
        self,
        layout: Layout,
        name: str,
        sources: dict[str, "NodeBlock"],
        clocked: bool,
        **ports: Any,
    ) -> None:
        self.layout = layout
        self.node = name
        self.sources = sources
        self.clocked = clocked
        self.bits = layout.bits(name)
        self.elements: list[int] = layout.elements[name].tolist()
        self._slots = {element: slot for slot, element in enumerate(self.elements)}
        self._ports = {source: f"source{index}" for index, source in enumerate(sources)}
        self._taps: dict[tuple[str, int], dict[int, Value]] = {}
        ports |= {self._ports[source]: In(len(block.codes)) for source, block in sources.items()}
        super().__init__({"advance": In(1), **ports, "codes": Out(len(self.elements) * self.bits)})

    def port(self, source: str) -> Signal:
        return getattr(self, self._ports[source])

    def code(self, m: Module, source: str, element: int, clock: int) -> Value:
        """An element of a source, delayed until `clock`."""
        block = self.sources.get(source)
        if block is None or element not in block._slots:
            code = int(self.layout.network.code_range(source)[0][element])
            return Const(code, bits_for(code))
        arriving = self.port(source).word_select(block._slots[element], block.bits)
        taps = self._taps.setdefault((source, element), {block.ready: arriving})
        nearest = max(known for known in taps if known <= clock)
        taps[clock] = self.delayed(m, taps[nearest], clock - nearest, "delay")
        return taps[clock]

    def delayed(self, m: Module, value: Value, clocks: int, name: str) -> Value:
        """`value` through a shift register; unchanged where the block has no clock."""
        return delay(m, value, name, clocks * self.clocked, enable=self.advance)


class InputBlock(NodeBlock):
    """Takes an input's elements from `row`, where they lie `bits` apart in the model's order."""

    def __init__(self, layout: Layout, name: str, node: Input, bits: int) -> None:
        self._order = node.model_order.tolist()
        self._pitch = bits
        super().__init__(layout, name, {}, False, row=In(node.size * bits))

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        places = (self._order[element] * self._pitch for element in self.elements)
        m.d.comb += self.codes.eq(Cat(self.row[place : place + self.bits] for place in places))
        return m


class OutputBlock(NodeBlock):
    """Picks an output's codes and holds them back until `ready`, or finds the class among them."""

    def __init__(
        self, layout: Layout, name: str, node: Output, sources: dict[str, NodeBlock], clocked: bool
    ) -> None:
        super().__init__(layout, name, sources, clocked)
        self._node = node
        self._score_bits = max(map(layout.bits, layout.sources(name)))
        pipelining = Pipelining.fast() if clocked else Pipelining(GENERIC.name, None)
        self._argmax = argmax(node.size, self._score_bits, pipelining) if node.is_class else None
        self._rounds = self._argmax.latency if self._argmax else 0
        self.ready = max((block.ready for block in sources.values()), default=0) + self._rounds

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        picked: dict[int, Value] = {}
        for source, edge in self.layout.network.pick_edges(self.node).items():
            for index, element in enumerate(edge.picks.tolist()):
                if element >= 0:
                    picked[index] = self.code(m, source, element, self.ready - self._rounds)
        codes = [picked[index] for index in sorted(picked)]
        if self._argmax:
            bits = self._score_bits
            scores = Cat(Cat(code, Const(0, bits))[:bits] for code in codes)
            instantiate = Instantiator(m, f"node{self.layout.position(self.node)}", self.advance)
            codes = instantiate(self._argmax, "argmax", ARGMAX, codes=scores)[1:]
        for slot, code in enumerate(codes):
            m.d.comb += self.codes.word_select(slot, self.bits).eq(code)
        return m
