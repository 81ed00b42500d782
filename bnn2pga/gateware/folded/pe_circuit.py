"""The netlist of one PE: partial products, and the adders that sum them."""

from collections import defaultdict
from functools import cache
from itertools import zip_longest
from typing import NamedTuple

import numpy as np

from bnn2pga.cells.compressor import compress
from bnn2pga.cells.fabric import Fabric
from bnn2pga.cells.logic import ANY, function, lookup
from bnn2pga.cells.netlist import FALSE, Adder, Circuit, Literal, Word
from bnn2pga.network import Ints, bits_for

from ..lib.macro import Pipelining
from .digits import Digit

SIGNS = (-1, 1)
_LEAST_GATED = 5  # bits; the ends of a shorter chain cost what its ANDs save
_MOST_MERGED = 3  # full adders in a row; a fourth saves under 2% of a PE


class Product(NamedTuple):
    """A digit times the `bits` bits from `first` on. A digit that never changes is `fixed`."""

    first: int
    bits: int
    digit: Digit
    fixed: int | None


class StoredBit(NamedTuple):
    """The XOR of one `bit` of the stored digits of some `products`."""

    products: tuple[int, ...]
    bit: int


class _Row(NamedTuple):
    """A number of at most `top`, times `2**shift`."""

    shift: int
    top: int
    bits: Word


def is_gated(digit: Digit, bits: int, fabric: Fabric) -> bool:
    """Whether a digit that only takes or drops its input can do so within an adder."""
    is_switch = digit.values in ((1, 0), (-1, 0))
    return is_switch and fabric.gated_chains and _LEAST_GATED <= bits <= fabric.longest_chain


def merged_adders(pipelining: Pipelining) -> int:
    """How many full adders in a row take ±1 products directly. Each adds a LUT's delay."""
    fabric = pipelining.fabric
    if not pipelining.clock:
        return 1
    return min(max(int(fabric.budget(pipelining.clock) / fabric.lut_delay) - 1, 1), _MOST_MERGED)


class PeCircuit:
    """Sums `products` modulo `2**width`. `inputs` are the codes' bits, then the `stored` ones."""

    def __init__(
        self, products: tuple[Product, ...], code_bits: int, width: int, pipelining: Pipelining
    ) -> None:
        self._products, self._width, self._fabric = products, width, pipelining.fabric
        self.circuit = Circuit()
        self.inputs = self.circuit.word(code_bits)
        self.stored: list[StoredBit] = []
        self._rows: list[_Row] = []
        signs, gated = defaultdict(list), []
        for index, (_, bits, digit, fixed) in enumerate(products):
            if fixed is None and digit.values == SIGNS:
                signs[bits].append(index)
            elif fixed is None and is_gated(digit, bits, self._fabric):
                gated.append(index)
            else:
                self._multiply(index)
        size = 2 * merged_adders(pipelining) + 1
        for indices in signs.values():
            for start in range(0, len(indices), size):
                group = indices[start : start + size]
                if len(group) % 2 == 0:
                    self._multiply(group.pop())
                self._add_signed(group)
        self._add_gated(gated)

    def take_addend(self) -> None:
        """One more input, as wide as the sum."""
        self.inputs += (addend := self.circuit.word(self._width))
        self._rows.append(_Row(0, (1 << self._width) - 1, addend))

    def add_in_pairs(self) -> None:
        """A balanced tree of two-operand adders, in which few bits wait for others."""
        while len(self._rows) > 2:
            rows = sorted(self._rows)
            self._rows = rows[-1:] * (len(rows) % 2)
            for low, high in zip(rows[::2], rows[1::2], strict=False):
                top = low.top + (high.top << high.shift - low.shift)
                columns = self._columns([low, high])[low.shift :][: bits_for(top)]
                total = compress(self.circuit, columns, self._fabric)
                self._rows.append(_Row(low.shift, top, total))

    def outputs(self, *, has_carry: bool) -> list[Word]:
        """The sum, and a word for the next adder's carry input, which may be empty."""
        columns, carry = self._columns(self._rows), []
        most = sum(len(column) << place for place, column in enumerate(columns))
        if has_carry and columns[0] and most == 1 << len(columns) - 1 > 1:
            # Without this one bit, the sum is a bit narrower.
            carry, columns = [columns[0].pop()], columns[:-1]
        return [compress(self.circuit, columns, self._fabric), tuple(carry)]

    def _columns(self, rows: list[_Row]) -> list[list[Literal]]:
        columns: list[list[Literal]] = [[] for _ in range(self._width)]
        for row in rows:
            for column, bit in zip(columns[row.shift :], row.bits, strict=False):
                column += [bit] * (bit != FALSE)
        return columns

    def _store(self, *products: int, bit: int = 0) -> Literal:
        self.stored.append(StoredBit(products, bit))
        self.inputs += self.circuit.word(1)
        return self.inputs[-1]

    def _multiply(self, index: int) -> None:
        """Each bit of a product is a LUT of the stored digit and the code's bits, or a wire."""
        first, bits, digit, fixed = self._products[index]
        values = digit.values if fixed is None else (fixed,)
        choice = tuple(self._store(index, bit=n) for n in range((len(values) - 1).bit_length()))
        top = Digit(values).top(bits)
        product: list[Literal] = []
        for place in range(bits_for(top)):
            read, table = _product_bit(values, bits, place)
            inputs = (*choice, *(self.inputs[first + n] for n in read))
            product += lookup(self.circuit, inputs, table, 1, self._fabric)
        self._rows.append(_Row(digit.shift, top, tuple(product)))

    def _add_gated(self, indices: list[int]) -> None:
        """Each product meets one of the others in an adder, which does its ANDs itself."""
        partners = sorted(self._rows, reverse=True)
        self._rows = partners[len(indices) :]
        for index, partner in zip_longest(indices, partners[: len(indices)]):
            first, bits, digit, _ = self._products[index]
            size, top = min(bits, self._width - digit.shift), (1 << bits) - 1
            if size <= 0:
                self._rows += [partner] * bool(partner)
                continue
            codes = (bit ^ (digit.values[0] < 0) for bit in self.inputs[first : first + size])
            columns = self._columns([partner] if partner else [])
            met = columns[digit.shift :]
            taken = tuple(
                (own.pop() if own else FALSE, x) for x, own in zip(codes, met, strict=False)
            )
            outputs = self.circuit.word(min(size + 1, len(met)), depth=2)
            self.circuit.cells.append(Adder(taken, outputs, True, gate=self._store(index) ^ 1))
            self._rows.append(_Row(digit.shift, 2 * top, outputs))
            self._rows += [_Row(place, 1, (*own,)) for place, own in enumerate(columns) if own]

    def _add_signed(self, group: list[int]) -> None:
        """An odd number of ±1 products, each an XNOR, through a row of full adders.

        The ROM holds the XOR of the weights that one adder takes, so the adder's two LUTs do the
        work of its XNORs too.
        """
        circuit, first = self.circuit, self._store(group[0])
        pairs = list(zip(group[1::2], group[2::2], strict=True))
        stored = [
            (self._store(a, b, *group[: not n]), self._store(b)) for n, (a, b) in enumerate(pairs)
        ]
        planes = []
        for place in range(self._products[group[0]].bits):
            code = {index: self.inputs[self._products[index].first + place] for index in group}
            total, carries = function(circuit, (code[group[0]], first ^ 1), int.bit_count), []
            for n, ((a, b), (parity, sign)) in enumerate(zip(pairs, stored, strict=True)):
                # The first adder's sum need not wait for its first product.
                terms = (total if n else code[group[0]] ^ 1, code[a], code[b], parity)
                before, total = total, function(circuit, terms, int.bit_count)
                carries.append(function(circuit, (before, total, code[b], sign ^ 1), _carry))
            planes.append((total, *carries))
        words = enumerate(zip(*planes, strict=True))
        self._rows += [_Row(min(n, 1), (1 << len(planes)) - 1, word) for n, word in words]


def _carry(bits: int) -> int:
    """A full adder's carry, from one input, its sum, and two bits whose XOR is another input."""
    first, total, code, negated = (bits >> n & 1 for n in range(4))
    return code ^ negated if first == total else first


@cache
def _product_bit(values: tuple[int, ...], bits: int, place: int) -> tuple[list[int], Ints]:
    """The code's bits that one bit of a product reads, and its table over the choice and those."""
    sources = [place - (abs(value).bit_length() - 1) if value else -1 for value in values]
    read = sorted({source for source in sources if 0 <= source < bits})
    table = np.full((1 << len(read), 1 << (len(values) - 1).bit_length()), ANY)
    for choice, (value, source) in enumerate(zip(values, sources, strict=True)):
        is_read = source in read
        seen = np.arange(len(table)) >> read.index(source) & 1 if is_read else 0
        table[:, choice] = seen ^ (is_read and value < 0)
    return read, table.ravel()
