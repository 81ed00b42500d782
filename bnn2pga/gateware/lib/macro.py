"""Macros: netlists from `cells`, pipelined and written in a family's primitives."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from typing import Any, NamedTuple

from amaranth import Cat, EnableInserter, Module, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from bnn2pga.cells import Block, Netlist
from bnn2pga.cells.argmax import tournament
from bnn2pga.cells.block import Group
from bnn2pga.cells.fabric import Fabric, fabric_for
from bnn2pga.cells.logic import fold
from bnn2pga.cells.netlist import Circuit, Word, live_cells
from bnn2pga.cells.polarity import settle_polarity
from bnn2pga.cells.schedule import Schedule, schedule
from bnn2pga.gateware.emit.luts import linked, split
from bnn2pga.gateware.repeated import Repeated
from bnn2pga.results.result import counted
from bnn2pga.targets import GENERIC, cell_costs_for, family_for

from .memories import split_fields
from .node import Bus, NodeModule

# These are choices. docs/benchmarks.md has the clocks that routed designs reach with them.
# The carries that a period allows for: of 8 cells, or of as many as take 0.9 ns where they are
# fast. Two chains then fit a period as well.
_CHAIN_CELLS = 8
_CHAIN_TIME = 900  # ps
_LONG_CHAIN = 32  # cells; as long as any sum that a PE is likely to have
ROUTED_REGISTER = 1 / 16  # of a cell: what a flip-flop that takes none is still worth avoiding


@dataclass(frozen=True)
class Pipelining:
    """What macros are built for: a `--target`, a clock in MHz or None, and an `--effort`."""

    target: str
    clock: float | None
    effort: int = 1
    longest_chain: int | None = None  # in cells, instead of the clock's usual

    @classmethod
    def fast(cls, target: str = GENERIC.name) -> "Pipelining":
        """For a period of one carry chain and two LUTs, which counters and memories need anyway."""
        costs = cell_costs_for(target)
        if costs.gates:  # each further register would be paid for
            return cls(target, costs.default_clock)
        chain = costs.chain_delay + max(_CHAIN_TIME, _CHAIN_CELLS * costs.carry_delay)
        period = costs.register_delay + chain + 2 * costs.lut_delay
        return cls(target, 1e6 / period)

    @property
    def registers_take_cells(self) -> bool:
        return family_for(self.target).inferred_costs.flip_flop_takes_cell

    @cached_property
    def fabric(self) -> Fabric:
        fabric = fabric_for(self.target)
        fabric = fabric.at_clock(self.clock) if self.clock else fabric
        return replace(fabric, longest_chain=self.longest_chain or fabric.longest_chain)

    def variants(self) -> list["Pipelining"]:
        """Itself, and with the longest chains of which a period holds two, and one.

        Long chains have fewer ends to pay for, and short ones need fewer registers.
        """
        fabric = self.fabric
        if fabric.gates:
            return [self]
        most = max(_LONG_CHAIN, fabric_for(self.target).longest_chain)
        time = fabric.budget(self.clock) if self.clock else 0
        fitting = (int((time / n - fabric.chain_delay) / fabric.carry_delay) for n in (2, 1))
        lengths = sorted({min(cells, most) for cells in fitting if cells > fabric.longest_chain})
        return [self, *(replace(self, longest_chain=cells) for cells in lengths)]

    def cheapest(self, macros: Iterable["Macro"]) -> "Macro":
        """Where a register takes no cell, it still has to be routed."""
        weight = 1 if self.registers_take_cells else ROUTED_REGISTER
        return min(macros, key=lambda macro: macro.area + weight * macro.registers.alone)


class FlipFlops(NamedTuple):
    """Flip-flops that take a cell's output alone, and those that have no logic before them."""

    behind_cells: int
    alone: int


def count_cells(block: Block, plan: Schedule, fabric: Fabric) -> float:
    """A block's logic cells, with its chains linked as they will be written."""
    if not fabric.chain_overhead:
        return fabric.total_area(block.cells)
    # The tools add as many cells around a run of chains as around one adder that they infer.
    ends = max(1, family_for(fabric.family).inferred_costs.adder(16, 1) - 16.5)
    cells = 0.0
    for group in plan.cells.values():
        luts, chains = split(group)
        cells += sum(map(fabric.area, luts))
        cells += sum(len(run) - 1 + ends for run in linked(chains, fabric.longest_chain))
    return cells


def count_registers(block: Block, plan: Schedule, arrivals: dict[str, int], end: int) -> FlipFlops:
    """The flip-flops from the stages in which a block's sources arrive up to stage `end`."""
    # A literal is twice its net, plus one if it is inverted.
    arrived = {
        literal >> 1: arrivals[source]
        for source, codes in block.inputs.items()
        for code in codes.values()
        for literal in code
    }
    computed: dict[int, int] = {}  # the stage of each cell's output
    uses = defaultdict(list)  # the stages that read each net, in their order
    for (stage, _), cells in plan.cells.items():
        computed |= {literal >> 1: stage for cell in cells for literal in cell.outputs}
        for net in {literal >> 1 for cell in cells for literal in cell.inputs}:
            uses[net].append(stage)
    for net in {literal >> 1 for code in block.outputs.values() for literal in code}:
        uses[net].append(end)
    uses.pop(0, None)  # the constant needs no register
    made = arrived | computed
    waits = {net: stages[-1] - made[net] for net, stages in uses.items()}
    total = sum(waits.values())
    if plan.registered is not None:
        total = sum(wait > 0 for net, wait in waits.items() if net not in plan.registered)
    # A flip-flop shares its cell only if nothing reads that cell within the same stage.
    behind = sum(stages[0] > computed[net] for net, stages in uses.items() if net in computed)
    return FlipFlops(behind, total - behind)


@dataclass(frozen=True, eq=False)
class Macro:
    """A function from `inputs` bits to words of the widths `outputs`, at one result per clock.

    Its inputs should come from registers, and with a clock its outputs do, `latency` clocks later.
    """

    block: Block
    fabric: Fabric
    schedule: Schedule
    inputs: int
    outputs: tuple[int, ...]
    latency: int

    @classmethod
    def of(
        cls,
        circuit: Circuit,
        inputs: Word,
        outputs: Sequence[Word],
        pipelining: Pipelining,
        groups: Sequence[Group] = (),
    ) -> "Macro":
        """The part of a circuit that `outputs` need. `groups` say what its nets mean."""
        block = Block(live_cells(circuit.cells, sum(outputs, ())), groups=list(groups))
        block = _bitwise(block, inputs, outputs)
        block = settle_polarity(block, circuit, pipelining.fabric)
        return cls._scheduled(block, outputs, pipelining)

    @classmethod
    def of_block(
        cls, block: Block, inputs: Word, outputs: Sequence[Word], pipelining: Pipelining
    ) -> "Macro":
        """A lowered node. An input that it does not read is `FALSE`."""
        block = _bitwise(block, inputs, outputs)
        return pipelining.cheapest(cls._scheduled(block, outputs, v) for v in pipelining.variants())

    @classmethod
    def _scheduled(cls, block: Block, outputs: Sequence[Word], pipelining: Pipelining) -> "Macro":
        netlist = Netlist(pipelining.fabric, {"x": block})
        plan = schedule(netlist, ["x"], pipelining.clock)["x"]
        widths = tuple(map(len, outputs))
        return cls(block, netlist.fabric_of("x"), plan, len(block.inputs["x"]), widths, plan.end[0])

    @cached_property
    def registers(self) -> FlipFlops:
        first = self.first_stage
        return count_registers(self.block, self.schedule, {"x": first}, first + self.latency)

    @cached_property
    def area(self) -> float:
        """Its logic cells, without registers."""
        return count_cells(self.block, self.schedule, self.fabric)

    @property
    def first_stage(self) -> int:
        """The schedule's stage of the inputs: it counts the register before them."""
        return min(1, self.latency)


def _bitwise(block: Block, inputs: Word, outputs: Sequence[Word]) -> Block:
    """The block with one source, `x`, and with each bit as an element."""
    return replace(
        block,
        inputs={"x": {place: (bit,) if bit else () for place, bit in enumerate(inputs)}},
        outputs={place: (bit,) for place, bit in enumerate(sum(outputs, ()))},
    )


@cache
def argmax(count: int, bits: int, pipelining: Pipelining, *, indexed: bool = True) -> Macro:
    """From `count` codes to the largest and, if `indexed`, the lowest index that has it."""
    circuit = Circuit()
    fabric = pipelining.fabric
    codes = [circuit.word(bits) for _ in range(count)]
    inputs = sum(codes, ())
    if bits == 1 and not indexed:  # the largest of some bits is their OR
        return Macro.of(circuit, inputs, [(fold(circuit, inputs, bool, fabric),)], pipelining)
    best, index, _ = tournament(circuit, codes, fabric, indexed=indexed)
    return Macro.of(circuit, inputs, [best, index] if indexed else [best], pipelining)


ARGMAX = "y is the largest of the codes and, above it, the lowest index that has it."


class MacroModule(wiring.Component):
    """A macro from some `inputs`, which are given with their widths, to `y`.

    If it has an `enable`, it stands still while that is low.
    """

    def __init__(
        self, macro: Macro, summary: str, inputs: Mapping[str, int], has_enable: bool
    ) -> None:
        self._macro = macro
        self._inputs = inputs
        self._has_enable = has_enable
        self.comment = summary
        if macro.latency:
            self.comment += f" It takes {counted(macro.latency, 'clock')}."
        if macro.latency > 1:
            self.comment += " The stage* registers hold what one clock hands to the next."
        ports = {name: In(width) for name, width in inputs.items()}
        ports["y"] = Out(sum(macro.outputs))
        super().__init__(ports | ({"enable": In(1)} if has_enable else {}))

    def elaborate(self, platform: Any) -> Any:
        macro = self._macro
        operands = Signal(macro.inputs)
        source = Bus(operands, tuple(range(len(operands))), 1, macro.first_stage)
        result = Bus(self.y, tuple(range(len(self.y))), 1, macro.first_stage + macro.latency)
        node = NodeModule(macro.block, macro.schedule, {"x": source}, result, macro.fabric)
        self.homes = node.homes
        node.m.d.comb += operands.eq(Cat(getattr(self, name) for name in self._inputs))
        return EnableInserter(self.enable)(node) if self._has_enable else node


class Instantiator:
    """Adds macros to the module `m` of the node `label`. The Verilog defines each only once."""

    def __init__(self, m: Module, label: str, enable: Value | None) -> None:
        self._m = m
        self._label = label
        self._enable = enable
        self._kinds: dict[tuple[Macro, str], str] = {}

    def __call__(self, macro: Macro, name: str, summary: str, **inputs: Value) -> list[Value]:
        """The macro's outputs. Its `inputs` lie end to end, and each becomes a port of that name.

        The `summary` tells a reader of the Verilog what `y` is.
        """
        # No name from a model has two underscores in a row.
        kind = self._kinds.setdefault((macro, summary), f"{self._label}__{name}")
        clocked = any(macro.registers)  # constant outputs have none, whatever the latency
        enable = {"enable": self._enable} if clocked and self._enable is not None else {}
        widths = {port: len(value) for port, value in inputs.items()}
        result = Signal(sum(macro.outputs), name=f"{name}_y")
        self._m.submodules[name] = Repeated(
            kind,
            partial(MacroModule, macro, summary, widths, bool(enable)),
            clocked=clocked,
            y=result,
            **inputs,
            **enable,
        )
        return split_fields(result, macro.outputs)
