"""A graph of multiplexers and XORs, in which an adder looks the same however it was written.

Every rewrite here keeps the function. A form that is not recognised can only make a proof fail.
"""

import random
from collections.abc import Iterable, Mapping, Sequence
from copy import copy
from functools import cache
from itertools import permutations, product
from math import inf

from ..algebra import Algebra, truth_tables

Fanin = tuple[int, int, int]  # select, high and low, as literals
_MOST_LUT_GATES = 64


class GateGraph:
    """Literals are `2·node`, plus 1 for the complement, and node 0 is the constant 0.

    `fanin` has None for a leaf. A gate comes after its fan-in, and an XOR is the gate whose high is
    the complement of its low. Equal gates are one node, and so are XORs of the same other nodes in
    any order. That is how a carry finds its sum bit.
    """

    def __init__(self) -> None:
        self.fanin: list[Fanin | None] = [None]
        self._gates: dict[Fanin, int] = {}
        self._counters: dict[int, tuple[list[int], int]] = {}  # a LUT's pins, and its first carry
        self._random = random.Random(0)
        # An XOR's signature is the XOR of its inputs'. Any other node's is random.
        self._signatures, self._signed = [0], {0: 0}

    def leaf(self) -> int:
        return self._node(None, self._random.getrandbits(60))

    def _node(self, fanin: Fanin | None, signature: int) -> int:
        self._signed[signature] = literal = 2 * len(self.fanin)
        self.fanin.append(fanin)
        self._signatures.append(signature)
        return literal

    def is_xor(self, node: int) -> bool:
        return (fanin := self.fanin[node]) is not None and fanin[1] == fanin[2] ^ 1

    def xor(self, a: int, b: int) -> int:
        if a < 2 or b < 2 or a >> 1 == b >> 1:
            return a ^ b
        flip, a, b = (a ^ b) & 1, a & ~1, b & ~1
        signature = self._signatures[a >> 1] ^ self._signatures[b >> 1]
        found = self._signed.get(signature)
        if found is None or not self._cancel(found >> 1, a >> 1, b >> 1):
            found = self._node((a, b | 1, b), signature)
        return found | flip

    def _cancel(self, *nodes: int) -> bool:
        """Whether the XOR of these nodes is 0. A signature is only a hint."""
        left: set[int] = set()
        for node in nodes:
            left ^= {node}
        while last := max(left, default=0):
            if (fanin := self.fanin[last]) is None or fanin[1] != fanin[2] ^ 1:
                return False
            left ^= {last, fanin[0] >> 1, fanin[2] >> 1}
        return True

    def mux(self, select: int, high: int, low: int, *, as_given: bool = False) -> int:
        if select & 1:
            select, high, low = select ^ 1, low, high
        if not select:
            return low
        high = ~high & 1 if high >> 1 == select >> 1 else high
        low = low & 1 if low >> 1 == select >> 1 else low
        if high >> 1 == low >> 1:
            return low if high == low else self.xor(select, low)
        flip = low & 1
        if min(high, low) < 2 and max(high, low) > select:  # an AND selects by its later input
            other, level = max(high, low), min(high, low)
            return self.mux(other ^ level, select ^ (high < 2), 0, as_given=as_given) ^ level
        if (found := self._gates.get(fanin := (select, high ^ flip, low ^ flip))) is None:
            found = None if as_given else self._rewritten(*fanin)
            if found is None:
                found = self._node(fanin, self._random.getrandbits(60))
            self._gates[fanin] = found
        return found ^ flip

    def majority(self, *literals: int) -> int:
        """A full adder's carry, in the form that a carry chain has."""
        a, b, c = sorted(literals)
        return self.mux(self.xor(a, b), c, a, as_given=True)

    def exclusive(self, a: int, b: int) -> tuple[int, int] | None:
        """The two literals, or their complements, if it is plain that those are never both 1."""
        pairs = ((a ^ i, b ^ j) for i in (0, 1) for j in (0, 1))
        return next((pair for pair in pairs if not self.mux(*pair, 0)), None)

    def _below(self, node: int) -> set[int]:
        return {literal >> 1 for literal in self.fanin[node] or ()} - {0}

    def _is_and(self, node: int) -> bool:
        return (fanin := self.fanin[node]) is not None and min(fanin) < 2

    def _rewritten(self, select: int, high: int, low: int) -> int | None:
        """A plainer form of a gate that, with the gates before it, has three inputs or fewer."""
        fanin, is_and = self.fanin, min(high, low) < 2
        if is_and:
            first, last = sorted((select >> 1, max(high, low) >> 1))
            inner = {last} if first in self._below(last) else {first, last}
            if not all(map(self._is_and, inner)):
                return None
        else:
            if self.is_xor(select >> 1) and self._below(select >> 1) & {high >> 1, low >> 1}:
                return None
            if (plain := self._carry_of_carries(select, high, low)) is not None:
                return plain
            inner = {node for node in (high >> 1, low >> 1) if fanin[node]}
        leaves = {select >> 1, high >> 1, low >> 1} - inner - {0}
        leaves = leaves.union(*map(self._below, inner))
        for node in sorted(leaves, reverse=True):
            if fanin[node] and self._below(node) <= leaves:
                leaves.remove(node)
        if len(leaves) > 3 or not inner:
            return None
        pins = [2 * node for node in sorted(leaves)]
        values = self.evaluate([select, high, low], dict(zip(sorted(leaves), _PINS, strict=False)))
        table = Algebra().mux(*values) & 0xFF
        if table in (0, 0xFF):  # as for the carries of two half adders in a row
            return table & 1
        if is_and and len(pins) < 3:
            a, b = [*pins, 0][:2]
            halves = ([0, a ^ 1, a, 1][table >> shift & 3] for shift in (2, 0))
            return self.mux(b, *halves, as_given=True)
        kind, literals = _three_input_forms().get(table, ("", ()))
        operands = [pins[literal >> 1] ^ literal & 1 for literal in literals]
        if kind == "majority":
            return self.majority(*operands)
        return self.mux(*operands) if kind == "mux" else None

    def _carry_of_carries(self, select: int, high: int, low: int) -> int | None:
        """Behind a counter's LUT, `u ^ v ? carry : u & v` is the usual `u ^ v ? carry : u`."""
        if select >> 1 not in self._counters:
            return None
        pins, first = self._counters[select >> 1]
        given = dict(zip(pins, truth_tables(len(pins)), strict=True))
        for is_high, branch in enumerate((low, high)):
            cone = self.cone([select, first, branch], pins, most=_MOST_LUT_GATES)
            if not all(node in given or self.fanin[node] for node in cone) or not cone:
                continue
            chosen, own, other = self.evaluate([select ^ 1 ^ is_high, branch, first], given)
            for flip in (0, 1):
                if not chosen & (own ^ other ^ -flip) % (1 << (1 << len(pins))):
                    pair = (first ^ flip, low) if is_high else (high, first ^ flip)
                    return self.mux(select, *pair, as_given=True)
        return None

    def counter_bit(self, pins: Sequence[int], table: int) -> int:
        """A LUT that `is_counter_bit`, as full adders."""
        flip, literals = _counter_forms(len(pins))[table]
        a, b, c, *rest = ([*pins, 0][literal >> 1] ^ literal & 1 for literal in literals)
        first = self.majority(a, b, c)
        second = self.majority(self.xor(self.xor(a, b), c), *rest) if rest[1:] else rest[0]
        bit = self.xor(first, second)
        self._counters[bit >> 1] = sorted({pin >> 1 for pin in pins} - {0}), first
        return bit ^ flip

    def rewired(self, gates: Mapping[int, Fanin]) -> "GateGraph":
        """A copy to evaluate, in which some gates have another fan-in."""
        other = copy(self)
        other.fanin = self.fanin.copy()
        for node, fanin in gates.items():
            other.fanin[node] = fanin
        return other

    def cone(
        self, literals: Iterable[int], cut: Iterable[int] = (), most: float = inf
    ) -> list[int]:
        """The nodes that some literals read, in order, as far back as the leaves or the `cut`.

        There are none if there would be more than `most`.
        """
        stops, found = set(cut), {literal >> 1 for literal in literals}
        waiting, fanin = list(found), self.fanin
        while waiting:
            if len(found) > most:
                return []
            if (node := waiting.pop()) not in stops:
                for literal in fanin[node] or ():
                    if literal >> 1 not in found:
                        found.add(literal >> 1)
                        waiting.append(literal >> 1)
        return sorted(found - {0})

    def values(
        self, nodes: Iterable[int], given: Mapping[int, int], logic: Algebra | None = None
    ) -> dict[int, int]:
        """The function of each node of a cone, from those that are `given`."""
        values, mux = {0: 0, **given}, (logic or Algebra()).mux
        for node in nodes:
            if node not in values and (fanin := self.fanin[node]):
                s, h, l = fanin  # noqa: E741
                low = ~values[l >> 1] if l & 1 else values[l >> 1]
                values[node] = mux(values[s >> 1], values[h >> 1] ^ -(h & 1), low)
        return values

    def evaluate(
        self, literals: Sequence[int], given: Mapping[int, int], logic: Algebra | None = None
    ) -> list[int]:
        values = self.values(self.cone(literals, given), given, logic)
        return [values[literal >> 1] ^ -(literal & 1) for literal in literals]


_PINS = truth_tables(3)


def _signed(count: int) -> Iterable[tuple[tuple[int, ...], list[int]]]:
    """Each way to permute and invert the pins of a LUT: as literals, and as truth tables."""
    tables = truth_tables(count)
    for order in permutations(range(count)):
        for flips in product((0, 1), repeat=count):
            literals = tuple(2 * pin + flip for pin, flip in zip(order, flips, strict=True))
            yield literals, [tables[literal >> 1] ^ -(literal & 1) for literal in literals]


def _majority(a: int, b: int, c: int) -> int:
    return a & b | c & (a | b)


@cache
def _three_input_forms() -> dict[int, tuple[str, tuple[int, ...]]]:
    forms = {}
    for literals, tables in _signed(3):
        forms[_majority(*tables) & 0xFF] = "majority", literals
        forms[Algebra().mux(*tables) & 0xFF] = "mux", literals
    return forms


@cache
def _counter_forms(count: int) -> dict[int, tuple[int, tuple[int, ...]]]:
    """Bit 1 of the count of five bits, or of three bits and a fourth that counts twice.

    One of the bits may be a constant, which is the pin after the last. Each truth table gives
    whether the LUT inverts, and the bits as literals.
    """
    forms: dict[int, tuple[int, tuple[int, ...]]] = {}
    ways = [way for way in _signed(count) if count > 3]
    for literals, tables in _signed(count) if count < 5 else ():
        ways.append(((2 * count + 1, *literals), [-1, *tables]))
    for literals, (a, b, c, *rest) in ways:
        table = _majority(a, b, c) ^ (_majority(a ^ b ^ c, *rest) if rest[1:] else rest[0])
        for flip in (0, 1):
            forms.setdefault((table ^ -flip) % (1 << (1 << count)), (flip, literals))
    return forms


def is_counter_bit(pins: int, table: int) -> bool:
    """Whether a LUT counts, as those before a 6-input family's carry chain do."""
    return table in _counter_forms(pins)
