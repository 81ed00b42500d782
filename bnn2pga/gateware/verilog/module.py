"""The text of one module: its ports, declarations, logic, registers, memories and instances."""

import re
from collections.abc import Iterator, Mapping
from itertools import groupby
from typing import Any

from amaranth import Const

from ..lib.blocks import SINGLE_PORT
from .expressions import Expressions, literal, selected, sized
from .gates import Gate, Nets
from .hierarchy import Hierarchy, ModuleScope
from .naming import Names, Selection, Vector

# What fits in 100 columns behind the indentation: up to a comma if possible, else up to a space.
_LINE = re.compile(r"(.{1,92}$|.{1,91}[,;](?= )|.{1,92}(?= )|\S+) ?")
_BLOCK_WORDS = 16  # of a memory's contents; Yosys reads one `initial` block in quadratic time


def wrapped(text: str, indent: str = "  ") -> str:
    """A statement on lines of at most 100 columns."""
    if len(indent) + len(text) <= 100 or "\n" in text or '"' in text:
        return indent + text
    return indent + f"\n{indent}    ".join(_LINE.findall(text))


def attribute_text(attributes: Mapping[str, Any] | None) -> str:
    return "".join(f"(* {key} = {_parameter(v)} *) " for key, v in (attributes or {}).items())


def _parameter(value: Any) -> str:
    if isinstance(value, Const):
        return f"{len(value)}'h{value.value % (1 << len(value)):x}"
    return f'"{value}"' if isinstance(value, str) else str(value)


class ModuleText:
    """`modules` has the name and the `Names` of every scope. `guarded` gates stay public wires."""

    def __init__(
        self,
        design: Hierarchy,
        scope: ModuleScope,
        modules: Mapping[ModuleScope, tuple[str, Names]],
        guarded: set[int],
    ) -> None:
        self._design, self._scope, self._modules, self._guarded = design, scope, modules, guarded
        self._gates, self._names = design.gates, modules[scope][1]
        self._lines: list[str] = []
        self._text = Expressions(self._gates, self._names, self._lines)
        own = [(number, self._gates[number]) for number in sorted(scope.gates)]
        self._memories = {n: self._names.fresh(g.cell.name) for n, g in own if g.kind == "memory"}
        self._initial = {
            self._names.driven[number].wire: gate.cell.init % (1 << gate.width)
            for number, gate in own
            if gate.kind == "register"
        }
        # A wire is declared with its value, unless something reads it before that.
        self._pending = {
            self._names.driven[number].wire
            for number, gate in own
            if not gate.cell and number in self._names.driven
        } - set(self._names.outputs)
        self._internal = set(self._names.internal)
        self._in_place: set[Vector] = set()
        for number, gate in sorted(own, key=lambda item: bool(item[1].cell)):
            self._gate(number, gate)
        for child, name in self._names.instances.items():
            self._submodule(child, name)
        for wire in self._names.assigned:
            self._lines.append(f"assign {wire.name} = {self._text.whole(wire.nets)};")

    def text(self, port_attributes: Mapping[str, Mapping[str, str]]) -> str:
        names = self._names
        declared = [f"{self._declared(w)};" for w in names.internal if w not in self._in_place]
        for number, name in self._memories.items():
            cell = self._gates[number].cell
            shape = f"[{cell.width - 1}:0] {name} [0:{cell.depth - 1}]"
            declared.append(f"{attribute_text(cell.attributes)}reg {shape};")
        unread = [piece for wire in (*names.inputs, *names.internal) for piece in _unread(wire)]
        unused = [f"wire unused = &{{1'b0, {', '.join(unread)}}};"] * bool(unread)
        body = map(wrapped, (*declared, *self._lines, *unused))
        return "\n".join([self._heading(port_attributes), *body, "endmodule"])

    def _heading(self, port_attributes: Mapping[str, Mapping[str, str]]) -> str:
        module, names = self._modules[self._scope]
        sides = {"input": names.inputs, "output": names.outputs}
        ports = {
            w.name: f"{side} {self._declared(w)}" for side in sides for w in sides[side] if w.nets
        }
        if self._scope is not self._design.top:
            return wrapped(f"module {module} ({', '.join(ports.values())});", "")
        lines = [
            "\n  ".join(
                filter(
                    None,
                    (
                        attribute_text(port_attributes.get(name))
                        .strip()
                        .replace("*) (*", "*)\n  (*"),
                        ports[name],
                    ),
                )
            )
            for name in self._design.port_order
            if name in ports
        ]
        return f"module {module} (\n  " + ",\n  ".join(lines) + "\n);"

    def _declared(self, wire: Vector) -> str:
        text = f"{'reg' if wire.is_register else 'wire'} {sized(wire)}"
        if wire in self._internal:
            text = attribute_text(wire.attributes) + text
        if wire.nets[0] >> 16 in self._guarded and wire in self._internal:
            text += " /* verilator public_flat_rd */"
        if wire in self._initial:
            text += f" = {literal(self._initial[wire], len(wire.nets))}"
        return text

    def _gate(self, number: int, gate: Gate) -> None:
        match gate.kind:
            case "register":
                self._register(self._names.driven[number].wire, gate)
            case "memory":
                self._contents(self._memories[number], gate.cell)
            case "write":
                word = self._word(gate)
                self._always(gate, gate.operands[3], list(self._written(gate, word)))
            case "read":
                self._read(self._names.driven[number].wire.name, gate)
            case "instance":
                self._instance(number, gate)
            case _ if number not in self._names.inlined:
                wire, value = self._names.driven[number].wire, self._text.operation(gate)
                if wire in self._pending and len(wire.unread) == len(wire.nets):
                    self._in_place.add(wire)
                start = self._declared(wire) if wire in self._in_place else f"assign {wire.name}"
                self._lines.append(f"{start} = {value};")

    def _always(self, gate: Gate, clock: Nets, statements: list[str], events: str = "") -> None:
        start = f"always @({gate.cell.clk_edge}edge {self._text.operand(clock)}{events})"
        if len(line := " ".join([start, *statements])) <= 98 and len(statements) == 1:
            self._lines.append(line)
        elif statements:
            is_one = all(statement.startswith("else ") for statement in statements[1:])
            body = [wrapped(statement, "    ") for statement in statements]
            self._lines.append(
                "\n".join([start, *body] if is_one else [f"{start} begin", *body, "  end"])
            )

    def _register(self, wire: Vector, gate: Gate) -> None:
        data, clock, reset = gate.operands
        if reset != (0,):
            name, first = self._text.operand(reset), literal(self._initial[wire], gate.width)
            steps = [
                f"if ({name}) {wire.name} <= {first};",
                f"else {wire.name} <= {self._text.whole(data)};",
            ]
            self._always(gate, clock, steps, f" or posedge {name}")
            return
        steps = []
        while (choice := self._text.inlined(data)) and choice.kind == "m":
            condition, value, rest = choice.operands
            test = (
                self._text.whole(condition)
                if value != wire.nets
                else f"!{self._text.operand(condition)}"
            )
            if value == wire.nets:
                value, rest = rest, value
            steps.append(f"if ({test}) {wire.name} <= {self._text.whole(value)};")
            data = rest
        if data != wire.nets or not steps:
            steps.append(f"{wire.name} <= {self._text.whole(data)};")
        self._always(gate, clock, [steps[0], *(f"else {step}" for step in steps[1:])])

    def _word(self, port: Gate) -> str:
        address = self._text.whole(port.operands[0]) if port.operands[0] else "0"
        return f"{self._memories[port.cell.memory]}[{address}]"

    def _written(self, port: Gate, target: str, also: str = "") -> Iterator[str]:
        """What a write port puts into `target`, for each run of bits that share an enable."""
        _, data, enables, _ = port.operands
        for enable, group in groupby(range(len(data)), enables.__getitem__):
            bits = list(group)
            part = f"[{bits[-1]}:{bits[0]}]" * (len(bits) < len(data))
            value = self._text.whole(data[bits[0] : bits[-1] + 1])
            yield f"if ({self._text.operand((enable,))}{also}) {target}{part} <= {value};"

    def _read(self, name: str, gate: Gate) -> None:
        if len(gate.operands) == 1:
            self._lines.append(f"assign {name} = {self._word(gate)};")
            return
        address, enable, clock = gate.operands
        test = "" if enable == (1,) else self._text.operand(enable)
        steps = [f"if ({test}) " * bool(test) + f"{name} <= {self._word(gate)};"]
        for writer in map(self._gates.__getitem__, gate.cell.transparent_for):
            addresses = map(self._text.operand, filter(None, (address, writer.operands[0])))
            also = "".join(f" && {term}" for term in (test, " == ".join(addresses)) if term)
            steps += self._written(writer, name, also)
        self._always(gate, clock, steps)

    def _contents(self, name: str, memory: Any) -> None:
        if memory.attributes.get("ram_style") == SINGLE_PORT:
            return
        words = [
            f"{name}[{at}] = {memory.width}'h{word % (1 << memory.width):x};"
            for at, word in enumerate(memory.init)
        ]
        for first in range(0, len(words), _BLOCK_WORDS):
            block = " ".join(["initial begin", *words[first : first + _BLOCK_WORDS], "end"])
            self._lines.append(block)

    def _instance(self, number: int, gate: Gate) -> None:
        cell, driven = gate.cell, self._names.driven
        inputs = zip(cell.ports_i, gate.operands, strict=True)
        pins = [f".{port}({self._text.whole(nets)})" for port, nets in inputs if nets]
        pins += [
            f".{p}({selected(driven[number, p])})" for p in cell.ports_o if (number, p) in driven
        ]
        settings = ", ".join(
            f".{key}({_parameter(value)})" for key, value in cell.parameters.items()
        )
        kind = attribute_text(cell.attributes) + cell.type + f" #({settings})" * bool(settings)
        stem = cell.type.rpartition("__")[2].lower() if cell.name.startswith("U$") else cell.name
        self._lines.append(f"{kind} {self._names.fresh(stem)} ({', '.join(pins)});")

    def _submodule(self, child: ModuleScope, name: str) -> None:
        module, inner = self._modules[child]
        pins = [f".{wire.name}({self._text.whole(wire.nets)})" for wire in inner.inputs]
        for index, wire in enumerate(inner.outputs):
            pins.append(f".{wire.name}({selected(self._names.driven[child, index])})")
        self._lines.append(f"{module} {name} ({', '.join(pins)});")


def _unread(wire: Vector) -> Iterator[str]:
    for _, run in groupby(enumerate(sorted(wire.unread)), lambda pair: pair[1] - pair[0]):
        bits = [bit for _, bit in run]
        yield selected(Selection(wire, bits[0], len(bits)))
