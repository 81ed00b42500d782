"""Amaranth's netlist as `Gates`: processes become multiplexers, and dead logic goes."""

from collections.abc import Iterable, Iterator
from itertools import groupby, pairwise
from typing import Any

from amaranth.hdl import _nir as nir

from .gates import BIT, Gate, Gates, Nets, constant, nets_of

_LOGIC = nir.Operator, nir.Part, nir.Matches, nir.PriorityMatch, nir.AssignmentList
# A switch with this many cases is a tree of multiplexers on its selector's bits, not a chain.
_TREE_CASES, _TREE_BITS = 4, 12
# The first operand of each kind whose high bits matter only to the result's high bits.
_NARROWS_FROM = dict.fromkeys(("~", "-", "+", "*", "&", "|", "^"), 0) | {"m": 1}


class Translation:
    """`gates` does what `netlist` does, and `resolve` finds the netlist's nets among its own."""

    def __init__(self, netlist: Any) -> None:
        self._cells = netlist.cells
        self.gates = Gates(len(self._cells))
        self._aliases: dict[int, int] = {}
        for index in self._logic_in_order():
            nets = self._logic(self._cells[index])
            self._aliases.update(zip(nets_of(index, len(nets)), nets, strict=True))
        for index, cell in enumerate(self._cells):
            if index and not isinstance(cell, _LOGIC):
                self.gates[index] = _with_state(cell)
        for gate in self.gates.values():
            gate.operands = [self.resolve(operand) for operand in gate.operands]

    def resolve(self, nets: Iterable[int]) -> Nets:
        aliases, result = self._aliases, []
        for net in nets:
            while net in aliases:
                net = aliases[net]
            result.append(int(net))
        return tuple(result)

    def _logic_in_order(self) -> Iterator[int]:
        """Each logic cell after those that it reads, unless its own bits read one another."""
        waiting = {index for index, cell in enumerate(self._cells) if isinstance(cell, _LOGIC)}
        stack = [(index, False) for index in sorted(waiting, reverse=True)]
        while stack:
            index, is_ready = stack.pop()
            if is_ready:
                yield index
            elif index in waiting:
                waiting.remove(index)
                sources = {net >> 16 for net in self._cells[index].input_nets()} & waiting
                stack += [(index, True), *((source, False) for source in sorted(sources))]

    def _logic(self, cell: Any) -> Nets:
        module, apply = cell.module_idx, self.gates.apply
        if isinstance(cell, nir.Operator):
            kind = "r|" if cell.operator == "b" else cell.operator
            return apply(module, kind, *map(self.resolve, cell.inputs))
        if isinstance(cell, nir.Part):
            return self._part(cell)
        if isinstance(cell, nir.Matches):
            value, result = self.resolve(cell.value)[::-1], constant(0, 1)
            for pattern in cell.patterns:
                pairs = [(n, int(p)) for n, p in zip(value, pattern, strict=True) if p != "-"]
                sides = (tuple(pair[side] for pair in reversed(pairs)) for side in (0, 1))
                result = apply(module, "|", result, apply(module, "==", *sides))
            return result
        if isinstance(cell, nir.PriorityMatch):
            cases, rest = list[int](), self.resolve([cell.en])
            is_parallel = self._switch(cell) is not None
            for raw, net in zip(cell.inputs, self.resolve(cell.inputs), strict=True):
                enable = self.resolve([cell.en]) if is_parallel and raw > 1 else rest
                cases += apply(module, "&", enable, (net,))
                rest = apply(module, "&", rest, apply(module, "~", (net,)))
            return tuple(cases)
        starts = (
            edge for own in cell.assignments for edge in (own.start, own.start + len(own.value))
        )
        edges = sorted({0, len(cell.default), *(min(edge, len(cell.default)) for edge in starts)})
        return sum((self._assigned(cell, *span) for span in pairwise(edges)), ())

    def _part(self, cell: Any) -> Nets:
        """A word at a variable index: a shift of all words, each padded to a power of two."""
        value, index = self.resolve(cell.value), self.resolve(cell.offset)
        assert not cell.value_signed, "select from an unsigned value"
        places = (max(cell.width, cell.stride) - 1).bit_length() if cell.stride > 1 else 0
        if cell.stride > 1:
            words = (value[at : at + cell.width] for at in range(0, len(value), cell.stride))
            value = tuple(net for word in words for net in _padded(word, 1 << places))
        value = _padded(value, max(len(value), cell.width))
        return self.gates.apply(cell.module_idx, "u>>", value, (0,) * places + index)[: cell.width]

    def _switch(self, match: Any) -> tuple[Nets, dict[int, int]] | None:
        """The selector and each value's case, if the cases are distinct constants."""
        tests = [self._cells[net >> 16] for net in match.inputs if net > 1]
        patterns = [(p, case) for case, test in enumerate(tests) for p in test.patterns]
        is_plain = all(p and "-" not in p for p, _ in patterns) and 1 not in match.inputs[:-1]
        if not tests or not is_plain or len(dict(patterns)) < len(patterns) or 0 in match.inputs:
            return None
        return self.resolve(tests[0].value), {int(p, 2): case for p, case in patterns}

    def _assigned(self, cell: Any, start: int, end: int) -> Nets:
        """The bits `start..end` of a signal, which each assignment covers wholly or not at all."""
        module, apply = cell.module_idx, self.gates.apply
        result = self.resolve(cell.default[start:end])
        covering = (own for own in cell.assignments if 0 <= start - own.start < len(own.value))
        for source, group in groupby(covering, lambda own: own.cond >> 16):
            values = [
                (own.cond, self.resolve(own.value[start - own.start : end - own.start]))
                for own in group
            ]
            match = self._cells[source]
            switch = self._switch(match) if source and len(values) >= _TREE_CASES else None
            if switch and len(switch[0]) <= _TREE_BITS:
                selector, cases = switch
                by_case = {condition & BIT: value for condition, value in values}
                default = len(match.inputs) - (match.inputs[-1] == 1)
                level = [
                    by_case.get(cases.get(n, default), result) for n in range(1 << len(selector))
                ]
                for bit in selector:
                    pairs = zip(level[1::2], level[::2], strict=True)
                    level = [apply(module, "m", (bit,), *pair) for pair in pairs]
                values = [(match.en, level[0])]
            for condition, value in values:
                result = apply(module, "m", self.resolve([condition]), value, result)
        return result

    def drop_dead(self, roots: Iterable[int]) -> None:
        """Keep the gates that `roots` depend on, without the high bits that nothing reads."""
        gates, widths = self.gates, dict[int, int]()
        writers: dict[int, list[int]] = {}
        for number, gate in gates.items():
            if gate.kind == "write":
                writers.setdefault(gate.cell.memory, []).append(number << 16)
        sinks = [n << 16 for n, gate in gates.items() if gate.kind == "instance" and not gate.width]
        waiting = [tuple(roots), tuple(sinks)]
        while waiting:
            # Sorted, the last net of each gate is its highest.
            for number, net in {net >> 16: net for net in sorted(waiting.pop())}.items():
                if not number:
                    continue
                gate = gates[number]
                narrows = gate.kind in _NARROWS_FROM or gate.kind == "register"
                if (width := (net & BIT) + 1 if narrows else gate.width) > widths.get(number, -1):
                    widths[number] = width
                    waiting += _narrowed(gate, width)
                    if gate.kind == "read":
                        waiting.append((gate.cell.memory << 16, *writers.get(gate.cell.memory, ())))
        for number, gate in list(gates.items()):
            if number in widths:
                gate.operands, gate.width = _narrowed(gate, widths[number]), widths[number]
            else:
                del gates[number]


def _padded(nets: Nets, width: int) -> Nets:
    return nets + constant(0, width - len(nets))


def _narrowed(gate: Gate, width: int) -> list[Nets]:
    """The operands that the gate's low `width` bits need."""
    if gate.kind == "register":
        return [gate.operands[0][:width], *gate.operands[1:]]
    first = _NARROWS_FROM.get(gate.kind, len(gate.operands))
    return [*gate.operands[:first], *(operand[:width] for operand in gate.operands[first:])]


def _with_state(cell: Any) -> Gate:
    module = cell.module_idx
    if isinstance(cell, nir.FlipFlop):
        return Gate(
            "register", module, [cell.data, (cell.clk,), (cell.arst,)], len(cell.data), cell
        )
    if isinstance(cell, nir.Memory):
        return Gate("memory", module, [], 0, cell)
    if isinstance(cell, nir.SyncWritePort):
        return Gate("write", module, [cell.addr, cell.data, cell.en, (cell.clk,)], 0, cell)
    if isinstance(cell, nir.SyncReadPort):
        return Gate("read", module, [cell.addr, (cell.en,), (cell.clk,)], cell.width, cell)
    if isinstance(cell, nir.AsyncReadPort):
        return Gate("read", module, [cell.addr], cell.width, cell)
    assert isinstance(cell, nir.Instance), f"no Verilog is written for {type(cell).__name__}"
    width = sum(width for _, width in cell.ports_o.values())
    return Gate("instance", module, list(cell.ports_i.values()), width, cell)
