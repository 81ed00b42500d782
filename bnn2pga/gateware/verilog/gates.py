"""The printer's IR: word-wide gates over numbered nets, with constants folded and twins merged.

A net is `gate << 16 | bit`, as in Amaranth's netlist, and the nets 0 and 1 are the constants.
Operands have exactly the width that their operator takes, so no Verilog rule has to extend them.
"""

import operator
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

Nets = tuple[int, ...]  # lowest bit first
BIT = 0xFFFF

_BITWISE: dict[str, Callable[[int, int], int]] = {
    "&": operator.and_,
    "|": operator.or_,
    "^": operator.xor,
}
_ARITHMETIC = {"+": operator.add, "-": operator.sub, "*": operator.mul}
_ORDERS = {"u<": operator.lt, "u<=": operator.le, "u>": operator.gt, "u>=": operator.ge}
_ONE_BIT = {"==", "!=", "r&", "r|", "r^", "s<", "s<=", "s>", "s>=", *_ORDERS}


@dataclass(slots=True, eq=False)
class Gate:
    """An operator, in Amaranth's spelling, or a cell with state or ports of its own.

    Those are a `register` (its operands are data, clock and asynchronous reset), a `memory`, its
    `write` (address, data, enables, clock) and `read` (address, and enable and clock if it has
    them), and an `instance` (its inputs). `cell` is Amaranth's, for their other attributes.
    """

    kind: str
    module: int
    operands: list[Nets]
    width: int
    cell: Any = None


def nets_of(gate: int, width: int, start: int = 0) -> Nets:
    return tuple(range((gate << 16) + start, (gate << 16) + start + width))


def constant(value: int, width: int) -> Nets:
    return tuple(value >> bit & 1 for bit in range(width))


def value_of(nets: Nets, unknown: int = 0) -> int:
    """The number on the nets, if each that is not constant carries `unknown`."""
    return sum((net if net < 2 else unknown) << bit for bit, net in enumerate(nets))


def is_constant(nets: Nets) -> bool:
    return max(nets, default=0) < 2


class Gates(dict[int, Gate]):
    """Gates by number. An operator's number is higher than those of the operators that it reads."""

    def __init__(self, first: int) -> None:
        super().__init__()
        self._next = first
        self._known: dict[tuple[object, ...], Nets] = {}

    def apply(self, module: int, kind: str, *operands: Nets) -> Nets:
        """The result of an operator, which is only built if it has to be."""
        if kind in ("==", "!=", *_ORDERS):
            a, b = operands
            size = max((k + 1 for k in range(len(a)) if a[k] != b[k]), default=0)
            operands = a[:size], b[:size]
        if (simpler := self._simpler(module, kind, operands)) is not None:
            return simpler
        if (key := (module, kind, *operands)) not in self._known:
            width = 1 if kind in _ONE_BIT else len(operands[kind == "m"])
            self[self._next] = Gate(kind, module, list(operands), width)
            self._known[key] = nets_of(self._next, width)
            self._next += 1
        return self._known[key]

    def _simpler(self, module: int, kind: str, operands: tuple[Nets, ...]) -> Nets | None:
        a, b = operands[0], operands[-1]
        if kind == "m":
            return self._simpler_choice(module, a[0], operands[1], b)
        if not a and kind not in _ONE_BIT:
            return ()
        if kind == "~":
            inner = self.get(a[0] >> 16)
            if inner and inner.kind == "~" and a == nets_of(a[0] >> 16, inner.width):
                return inner.operands[0]
            return tuple(net ^ 1 for net in a) if is_constant(a) else None
        if kind in _BITWISE:
            if kind == "^" and 0 not in b and is_constant(b):
                return self.apply(module, "~", a)
            return _bitwise(kind, a, b)
        if kind in _ARITHMETIC and len(operands) == 2:
            return _arithmetic(kind, a, b)
        if kind in ("==", "!="):
            differs = self._simpler_difference(module, a, b)
            return self.apply(module, "~", differs) if differs and kind == "==" else differs
        if kind in _ORDERS:
            # The verdict at both extremes: a linter objects to a comparison that cannot change.
            verdicts = {_ORDERS[kind](value_of(a, end), value_of(b, 1 - end)) for end in (0, 1)}
            return (int(verdicts.pop()),) if len(verdicts) == 1 else None
        if kind in ("r&", "r|", "r^"):
            return _reduction(kind, a)
        if kind in ("<<", "u>>") and is_constant(b):
            zeros = (0,) * min(value_of(b), len(a))
            return (zeros + a)[: len(a)] if kind == "<<" else (a + zeros)[len(zeros) :]
        return None

    def _simpler_choice(self, module: int, select: int, high: Nets, low: Nets) -> Nets | None:
        if select < 2 or high == low:
            return high if select else low
        if (high, low) == ((1,), (0,)):
            return (select,)
        if (inner := self.get(select >> 16)) and inner.kind == "~" and inner.width == 1:
            return self.apply(module, "m", inner.operands[0], low, high)
        return None

    def _simpler_difference(self, module: int, a: Nets, b: Nets) -> Nets | None:
        if not a or any({x, y} == {0, 1} for x, y in zip(a, b, strict=True)):
            return (int(bool(a)),)
        return self.apply(module, "^", a, b) if len(a) == 1 and is_constant(b) else None


def _bitwise(kind: str, a: Nets, b: Nets) -> Nets | None:
    """The result, if no bit of it needs a gate."""
    result = []
    for pair in zip(a, b, strict=True):
        low, high = sorted(pair)
        if high < 2:
            result.append(_BITWISE[kind](low, high))
        elif low == high:
            result.append(0 if kind == "^" else high)
        elif low < 2 and (kind, low) != ("^", 1):
            result.append(high if low == (kind == "&") else low)
        else:
            return None
    return tuple(result)


def _arithmetic(kind: str, a: Nets, b: Nets) -> Nets | None:
    if is_constant(a + b):
        return constant(_ARITHMETIC[kind](value_of(a), value_of(b)), len(a))
    if not any(b):
        return b if kind == "*" else a
    if not any(a) and kind != "-":
        return a if kind == "*" else b
    return None


def _reduction(kind: str, a: Nets) -> Nets | None:
    neutral = int(kind == "r&")
    rest = tuple(net for net in a if net != neutral)
    if kind != "r^" and 1 - neutral in rest:
        return (1 - neutral,)
    if len(rest) < 2:
        return rest or (neutral,)
    return (len(rest) & 1,) if is_constant(rest) else None
