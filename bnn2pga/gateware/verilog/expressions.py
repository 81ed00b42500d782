"""Nets and operators as Verilog expressions, in which every operand has its exact width."""

from itertools import groupby

from .gates import Gate, Gates, Nets, value_of
from .naming import Names, Selection, Vector

_ASSOCIATIVE = ("&", "|", "^", "+")


def literal(value: int, width: int) -> str:
    """A sized constant: a count in decimal, and a pattern of bits in hexadecimal."""
    if width == 1:
        return f"1'b{value}"
    return f"{width}'d{value}" if value < 1000 and width <= 16 else f"{width}'h{value:x}"


def sized(wire: Vector) -> str:
    """A wire's range and name, as in its declaration."""
    return f"[{len(wire.nets) - 1}:0] {wire.name}" if len(wire.nets) > 1 else wire.name


def selected(place: Selection) -> str:
    wire, start, width = place
    if width == len(wire.nets):
        return wire.name
    return f"{wire.name}[{start + width - 1}:{start}]" if width > 1 else f"{wire.name}[{start}]"


class Expressions:
    """Writes the expressions of one module, and notes the bits that they read.

    A bundle is declared in `lines` when it is first read.
    """

    def __init__(self, gates: Gates, names: Names, lines: list[str]) -> None:
        self._gates, self._names, self._lines = gates, names, lines
        self._bundles, self._declared = dict(names.bundles), dict[Nets, str]()

    def inlined(self, nets: Nets) -> Gate | None:
        """The gate that gives just these nets, if it has no wire."""
        number = nets[0] >> 16
        is_whole = number in self._names.inlined and self._gates[number].width == len(nets)
        return self._gates[number] if is_whole else None

    def whole(self, nets: Nets) -> str:
        """The nets where any expression may stand."""
        gate = self.inlined(nets)
        return self.operation(gate) if gate else self.operand(nets)

    def operand(self, nets: Nets) -> str:
        """The nets beside an operator."""
        if gate := self.inlined(nets):
            return self.operation(gate) if gate.kind == "~" else f"({self.operation(gate)})"
        if wire := self._bundles.pop(nets, None):
            self._lines.append(f"wire {sized(wire)} = {self.operand(nets)};")
            self._declared[nets] = wire.name
        if nets in self._declared:
            return self._declared[nets]
        pieces = []
        for piece, copies in groupby(reversed(self._pieces(nets))):
            count = len(list(copies))
            pieces.append(f"{{{count}{{{piece}}}}}" if count > 1 else piece)
        return pieces[0] if len(pieces) == 1 else f"{{{', '.join(pieces)}}}"

    def _pieces(self, nets: Nets) -> list[str]:
        pieces, at, size = [], 0, len(nets)
        while at < size:
            net, end = nets[at], at + 1
            if net < 2:
                while end < size and nets[end] < 2:
                    end += 1
                pieces.append(literal(value_of(nets[at:end]), end - at))
            elif net >> 16 in self._names.inlined:
                gate = self._gates[net >> 16]
                end = at + gate.width
                pieces.append(self.operation(gate))
            else:
                wire, start = self._names.homes[net]
                stop = min(size, at + len(wire.nets) - start)
                while end < stop and nets[end] == wire.nets[start + end - at]:
                    end += 1
                wire.unread.difference_update(range(start, start + end - at))
                pieces.append(selected(Selection(wire, start, end - at)))
            at = end
        return pieces

    def operation(self, gate: Gate) -> str:
        kind, operands = gate.kind, gate.operands
        if len(operands) == 1:
            text = self.operand(operands[0])
            return kind.removeprefix("r") + (f"({text})" if text[0] == "~" else text)
        if kind == "m":
            rest = self.inlined(operands[2])
            low = self.operation(rest) if rest and rest.kind == "m" else self.operand(operands[2])
            return f"{self.operand(operands[0])} ? {self.operand(operands[1])} : {low}"
        a, b = operands
        if kind == "s>>":
            return f"$signed({self.whole(a)}) >>> {self.operand(b)}"
        # A product is the same either way, but synthesis narrows only what it knows to be signed.
        is_signed_product = kind == "*" and any(x[-2:] == (x[-1],) * 2 != (0, 0) for x in operands)
        if kind[0] == "s" or is_signed_product:
            return f"$signed({self.whole(a)}) {kind.removeprefix('s')} $signed({self.whole(b)})"
        first = self.inlined(a)
        is_chained = first and first.kind == kind and kind in _ASSOCIATIVE
        left = self.whole(a) if is_chained else self.operand(a)
        return f"{left} {kind.removeprefix('u')} {self.operand(b)}"
