"""One node of the graph as a module."""

from collections import defaultdict
from typing import Any, NamedTuple

from amaranth import Elaboratable, Module, Signal

from bnn2pga.cells import Block
from bnn2pga.cells.fabric import Fabric
from bnn2pga.cells.logic import resized
from bnn2pga.cells.schedule import Schedule
from bnn2pga.gateware.emit import EMITTERS
from bnn2pga.gateware.emit.wires import Wires


class Bus(NamedTuple):
    """A vector that holds a node's `elements`, of `bits` bits each, in `stage`.

    `parts` has a signal for each element, if the model names them.
    """

    signal: Signal
    elements: tuple[int, ...]
    bits: int
    stage: int
    parts: tuple[Signal, ...] = ()


class NodeModule(Elaboratable):
    """A block's cells and registers, from the buses of its `sources` to `result`."""

    def __init__(
        self,
        block: Block,
        plan: Schedule,
        sources: dict[str, Bus],
        result: Bus,
        fabric: Fabric,
    ) -> None:
        self.m = Module()
        wires = Wires(self.m, fabric)
        emit = EMITTERS[fabric.family]
        self.homes = wires.homes

        # A literal is twice its net, plus one if it is inverted.
        arriving: dict[int, list[int]] = defaultdict(list)
        for source, bus in sources.items():
            codes = block.inputs[source]
            for place, element in enumerate(bus.elements):
                code = codes.get(element, ())
                if bus.parts:
                    wires.carry(bus.parts[place], code)
                else:
                    wires.carry(bus.signal, code, place * bus.bits)
                arriving[bus.stage] += [bit >> 1 for bit in code]
        outputs = [bit for code in block.outputs.values() for bit in resized(code, result.bits)]
        last_use: dict[int, int] = {}
        for (stage, _), cells in plan.cells.items():
            last_use |= {literal >> 1: stage for cell in cells for literal in cell.inputs}
        last_use |= {literal >> 1: result.stage for literal in outputs}

        groups = defaultdict(list)  # by stage, the cells that start together
        for (stage, _), cells in plan.cells.items():
            groups[stage].append(cells)
        # A net passes one register into each stage, from the one that makes it to its last use.
        live: list[int] = []
        for stage in range(result.stage + 1):
            live = [net for net in live if last_use.get(net, 0) >= stage]
            wires.register(live, stage)
            if plan.registered is None:
                live += arriving[stage]
            else:  # the inputs hold still, so one register is enough
                live = [net for net in arriving[stage] if net not in plan.registered]
            emit(wires, groups[stage])
            for cells in groups[stage]:
                live += [output >> 1 for cell in cells for output in cell.outputs if output]
        self.m.d.comb += result.signal.eq(wires.word(outputs))

    def elaborate(self, platform: Any) -> Module:
        return self.m
