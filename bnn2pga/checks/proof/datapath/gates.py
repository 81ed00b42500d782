"""A graph of multiplexers and XORs, in which an adder looks the same however it was written.

A full adder's carry may come as `a & b | c & (a | b)`, as a LUT, or from a carry chain. Here each
becomes `a ^ b ? c : a`. Every rewrite keeps the function, so a form that is not recognised can only
leave a proof undecided.
"""

import random
from collections.abc import Iterable, Mapping, Sequence
from copy import copy
from itertools import product
from math import inf
from typing import NamedTuple

from ..base.algebra import Algebra, truth_tables
from .forms import counter_forms, table_mask, three_input_forms

# Select, high and low, as literals. A plain tuple, since a proof makes millions.
Fanin = tuple[int, int, int]

_MOST_LUT_GATES = 64
_SIGNATURE_BITS = 60  # so many that two seldom meet, and so few that Python's integers stay quick
_THREE_PINS = truth_tables(3)


class _Counter(NamedTuple):
    """A LUT that counts: the nodes of its `pins`, and the carry of its first full adder."""

    pins: list[int]
    first_carry: int


def functions_of(literals: Iterable[int], values: Mapping[int, int]) -> list[int]:
    """The function of each literal, given that of each node."""
    return [values[literal >> 1] ^ -(literal & 1) for literal in literals]


class GateGraph:
    """Literals are `2·node`, plus 1 for the complement, and node 0 is the constant 0.

    `fanin` has None for a leaf. A gate comes after its fan-in, and an XOR is the gate whose high is
    the complement of its low. Equal gates are one node, and so are XORs of the same other nodes in
    any order. That is how a carry finds its sum bit.
    """

    def __init__(self) -> None:
        self.fanin: list[Fanin | None] = [None]
        self._gates: dict[Fanin, int] = {}
        self._counters: dict[int, _Counter] = {}
        self._random = random.Random(0)
        # An XOR's signature is the XOR of its inputs'. Any other node's is random.
        self._signatures = [0]
        self._by_signature = {0: 0}

    def leaf(self) -> int:
        """A new free variable."""
        return self._node(None, self._random.getrandbits(_SIGNATURE_BITS))

    def _node(self, fanin: Fanin | None, signature: int) -> int:
        literal = 2 * len(self.fanin)
        self.fanin.append(fanin)
        self._signatures.append(signature)
        self._by_signature[signature] = literal
        return literal

    def is_xor(self, node: int) -> bool:
        fanin = self.fanin[node]
        return fanin is not None and fanin[1] == fanin[2] ^ 1

    def xor(self, a: int, b: int) -> int:
        if a < 2 or b < 2 or a >> 1 == b >> 1:
            return a ^ b
        flip = (a ^ b) & 1
        a &= ~1
        b &= ~1
        signature = self._signatures[a >> 1] ^ self._signatures[b >> 1]
        found = self._by_signature.get(signature)
        if found is None or not self._cancel(found >> 1, a >> 1, b >> 1):
            found = self._node((a, b | 1, b), signature)
        return found | flip

    def _cancel(self, *nodes: int) -> bool:
        """Whether the XOR of these nodes is 0. A signature is only a hint."""
        left: set[int] = set()
        for node in nodes:
            left ^= {node}
        # Nothing else can cancel the latest node, so it must be an XOR. Its inputs replace it.
        while left:
            last = max(left)
            if last == 0:
                break
            fanin = self.fanin[last]
            if fanin is None or fanin[1] != fanin[2] ^ 1:
                return False
            left ^= {last, fanin[0] >> 1, fanin[2] >> 1}
        return True

    def mux(self, select: int, high: int, low: int, *, as_given: bool = False) -> int:
        """`high if select else low`. With `as_given`, no plainer form is looked for."""
        if select < 2:
            return high if select else low
        if select & 1:
            return self.mux(select ^ 1, low, high, as_given=as_given)
        # Within a branch, the select is a constant.
        if high >> 1 == select >> 1:
            high = ~high & 1
        if low >> 1 == select >> 1:
            low &= 1
        if high >> 1 == low >> 1:
            return low if high == low else self.xor(select, low)
        # An AND selects by its later input, so that `a & b` and `b & a` are one node.
        if high < 2 and low > select:
            return self.mux(low ^ high, select ^ 1, 0, as_given=as_given) ^ high
        if low < 2 and high > select:
            return self.mux(high ^ low, select, 0, as_given=as_given) ^ low

        flip = low & 1  # a complemented low moves to the output
        fanin = (select, high ^ flip, low ^ flip)
        found = self._gates.get(fanin)
        if found is None:
            if not as_given:
                found = self._rewritten(*fanin)
            if found is None:
                found = self._node(fanin, self._random.getrandbits(_SIGNATURE_BITS))
            self._gates[fanin] = found
        return found ^ flip

    def majority(self, *literals: int) -> int:
        """A full adder's carry, in the form that a carry chain has."""
        a, b, c = sorted(literals)
        return self.mux(self.xor(a, b), c, a, as_given=True)

    def exclusive(self, a: int, b: int) -> tuple[int, int] | None:
        """The two literals, or their complements, if it is plain that those are never both 1."""
        for pair in product((a, a ^ 1), (b, b ^ 1)):
            if self.mux(*pair, 0) == 0:
                return pair
        return None

    def _below(self, node: int) -> set[int]:
        return {literal >> 1 for literal in self.fanin[node] or ()} - {0}

    def _is_and(self, node: int) -> bool:
        """With any inversions, so an OR is one too."""
        fanin = self.fanin[node]
        return fanin is not None and min(fanin) < 2

    def _rewritten(self, select: int, high: int, low: int) -> int | None:
        """A plainer form of a gate that, with the gates before it, has three inputs or fewer."""
        # `inner` are the gates before it that are looked through.
        is_and = min(high, low) < 2
        if is_and:
            first, last = sorted((select >> 1, max(high, low) >> 1))
            inner = {last} if first in self._below(last) else {first, last}
            if not all(map(self._is_and, inner)):
                return self._constant_of_twins(select, high, low)
        else:
            if self.is_xor(select >> 1) and self._below(select >> 1) & {high >> 1, low >> 1}:
                return None  # it is a carry already
            carry = self._carry_of_carries(select, high, low)
            if carry is not None:
                return carry
            inner = {node for node in (high >> 1, low >> 1) if self.fanin[node]}
            if not inner:
                return None
        leaves = {select >> 1, high >> 1, low >> 1} - inner - {0}
        leaves = leaves.union(*map(self._below, inner))
        for node in sorted(leaves, reverse=True):
            if self.fanin[node] and self._below(node) <= leaves:  # the others determine it
                leaves.remove(node)
        if len(leaves) > 3:
            return None
        nodes = sorted(leaves)
        values = self.evaluate([select, high, low], dict(zip(nodes, _THREE_PINS, strict=False)))
        table = Algebra().mux(*values) & table_mask(3)
        return self._from_table(table, [2 * node for node in nodes], is_and)

    def _constant_of_twins(self, select: int, high: int, low: int) -> int | None:
        """An AND of two gates that read the same two nodes, if it is constant.

        So it is where a half adder's sum and its carry meet in one column, since they exclude
        each other.
        """
        pins = self._shared_pins(select >> 1, max(high, low) >> 1)
        if not pins:
            return None
        values = self.evaluate([select, high, low], dict(zip(pins, _THREE_PINS, strict=False)))
        table = Algebra().mux(*values) & table_mask(3)
        return table & 1 if table in (0, table_mask(3)) else None

    def without_twins(self, node: int) -> tuple[int, int] | None:
        """An XOR of two gates that read the same two nodes, as one gate; and those nodes' XOR."""
        select, _, low = self.fanin[node] or (0, 0, 0)
        pins = self._shared_pins(select >> 1, low >> 1)
        if not pins:
            return None
        (table,) = self.evaluate([2 * node], dict(zip(pins, _THREE_PINS, strict=False)))
        first, second = (2 * pin for pin in pins)
        return self._from_two_pins(table, first, second), self.xor(first, second)

    def _shared_pins(self, one: int, other: int) -> list[int]:
        """The two nodes that both gates read, if neither reads another."""
        pins = self._below(one)
        return sorted(pins) if len(pins) == 2 and pins == self._below(other) else []

    def _from_two_pins(self, table: int, first: int, second: int) -> int:
        by_two_bits = [0, first ^ 1, first, 1]  # the functions of the first pin
        high = by_two_bits[table >> 2 & 3]
        low = by_two_bits[table & 3]
        return self.mux(second, high, low, as_given=True)

    def _from_table(self, table: int, pins: list[int], is_and: bool) -> int | None:
        """A single gate with this truth table of three pins, of which the last may be missing."""
        if table in (0, table_mask(3)):  # as for the carries of two half adders in a row
            return table & 1
        if is_and and len(pins) < 3:
            first, second = [*pins, 0][:2]
            return self._from_two_pins(table, first, second)
        form = three_input_forms().get(table)
        if form is None:
            return None
        operands = [pins[literal >> 1] ^ literal & 1 for literal in form.operands]
        return self.majority(*operands) if form.is_majority else self.mux(*operands)

    def _carry_of_carries(self, select: int, high: int, low: int) -> int | None:
        """Behind a counter's LUT, `u ^ v ? carry : u & v` is the usual `u ^ v ? carry : u`."""
        if select >> 1 not in self._counters:
            return None
        pins, first = self._counters[select >> 1]
        given = dict(zip(pins, truth_tables(len(pins)), strict=True))
        for is_high, branch in enumerate((low, high)):
            cone = self.cone([select, first, branch], pins, most=_MOST_LUT_GATES)
            if not cone or not all(node in given or self.fanin[node] for node in cone):
                continue  # this branch reads more than the LUT's pins
            chooser = select if is_high else select ^ 1
            is_chosen, branch_table, first_table = self.evaluate([chooser, branch, first], given)
            for flip in (0, 1):
                differs = branch_table ^ first_table ^ -flip
                if is_chosen & differs & table_mask(len(pins)):
                    continue
                if is_high:
                    return self.mux(select, first ^ flip, low, as_given=True)
                return self.mux(select, high, first ^ flip, as_given=True)
        return None

    def counter_bit(self, pins: Sequence[int], table: int) -> int:
        """A LUT with one of the `counter_forms`, as full adders."""
        form = counter_forms(len(pins))[table]
        wires = [*pins, 0]
        a, b, c, *rest = (wires[literal >> 1] ^ literal & 1 for literal in form.operands)
        first = self.majority(a, b, c)
        second = self.majority(self.xor(self.xor(a, b), c), *rest) if len(rest) == 2 else rest[0]
        bit = self.xor(first, second)
        self._counters[bit >> 1] = _Counter(sorted({pin >> 1 for pin in pins} - {0}), first)
        return bit ^ form.flip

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
        stops = set(cut)
        found = {literal >> 1 for literal in literals}
        waiting = list(found)
        while waiting:
            if len(found) > most:
                return []
            node = waiting.pop()
            if node in stops:
                continue
            for literal in self.fanin[node] or ():
                if literal >> 1 not in found:
                    found.add(literal >> 1)
                    waiting.append(literal >> 1)
        return sorted(found - {0})

    def values(
        self, nodes: Iterable[int], given: Mapping[int, int], logic: Algebra | None = None
    ) -> dict[int, int]:
        """The function of each node of a cone, from those that are `given`."""
        values = {0: 0, **given}
        mux = (logic or Algebra()).mux
        for node in nodes:
            fanin = self.fanin[node]
            if fanin and node not in values:
                select, high, low = fanin
                # Only a rewired gate has a complemented low.
                if_high = ~values[high >> 1] if high & 1 else values[high >> 1]
                if_low = ~values[low >> 1] if low & 1 else values[low >> 1]
                values[node] = mux(values[select >> 1], if_high, if_low)
        return values

    def evaluate(
        self, literals: Sequence[int], given: Mapping[int, int], logic: Algebra | None = None
    ) -> list[int]:
        """The function of each literal, from those of the nodes that are `given`."""
        values = self.values(self.cone(literals, given), given, logic)
        return functions_of(literals, values)
