"""A layer's arithmetic as macros: PEs whose weights come from a ROM, or one shared tree."""

from collections import defaultdict
from dataclasses import dataclass, replace
from functools import cache, lru_cache, reduce
from operator import xor
from typing import NamedTuple

import numpy as np

from bnn2pga.cells import lower
from bnn2pga.cells.compressor import compress
from bnn2pga.cells.fabric import Fabric
from bnn2pga.cells.logic import ANY, constant, function, lookup, resized
from bnn2pga.cells.netlist import FALSE, Circuit, Literal, Word
from bnn2pga.network import (
    ActivationFunction,
    Edge,
    Input,
    Ints,
    Layer,
    Network,
    Output,
    bits_for,
)

from ..lib.macro import Macro, Pipelining
from ..lib.memories import Bits
from .digits import Digit, Digits

SIGNS = (-1, 1)
_MOST_MERGED = 3  # full adders in a row; a fourth saves under 2% of a PE


@dataclass(frozen=True)
class Factors:
    """One source's part of a step: codes of `bits` bits, weights as `(addresses, PEs, SIMD)`."""

    bits: int
    weights: Ints
    digits: Digits


@dataclass(frozen=True, eq=False)
class Pe:
    """A processing element: the raw sum of one step's products.

    Its macro takes all sources' codes, then a row of `stored`, then any addend.
    """

    macro: Macro
    stored: Bits


class _Product(NamedTuple):
    """A digit times the `bits` bits from `first` on. A digit that never changes is `fixed`."""

    first: int
    bits: int
    digit: Digit
    fixed: int | None


class _StoredBit(NamedTuple):
    """The XOR of one `bit` of the stored digits of some `products`."""

    products: tuple[int, ...]
    bit: int


def processing_elements(
    sources: list[Factors], top: int, pipelining: Pipelining, *, has_addend: bool = False
) -> list[Pe]:
    """PEs of equal latency, whose sums matter only up to `top`. Equal ones share their macro."""
    code_bits = sum(source.bits * source.weights.shape[2] for source in sources)
    built = []
    for pe in range(sources[0].weights.shape[1]):
        products, choices = _products(sources, pe)
        macro, stored = _pe_macro(tuple(products), code_bits, top, has_addend, pipelining)
        columns = [reduce(xor, (choices[n] for n in own)) >> bit & 1 for own, bit in stored]
        rows = np.array(columns, np.uint8).reshape(len(stored), len(sources[0].weights)).T
        built.append(Pe(macro, rows))
    latency = max(pe.macro.latency for pe in built)
    delayed = {pe.macro: replace(pe.macro, latency=latency) for pe in built}
    return [replace(pe, macro=delayed[pe.macro]) for pe in built]


def _products(sources: list[Factors], pe: int) -> tuple[list[_Product], list[Ints]]:
    """The products that are not always 0, and the index of each digit's value by address."""
    products, choices, first = [], [], 0
    for source in sources:
        digits, weights = source.digits, source.weights[:, pe]
        for digit, values in zip(digits.digits, digits.split(weights), strict=True):
            chosen = (values[..., None] == np.array(digit.values)).argmax(axis=2)
            varies = (values != values[0]).any(axis=0)
            for lane in np.flatnonzero(values.any(axis=0)).tolist():
                fixed = None if varies[lane] else int(values[0, lane])
                products.append(_Product(first + lane * source.bits, source.bits, digit, fixed))
                choices.append(chosen[:, lane])
        first += source.bits * weights.shape[1]
    return products, choices


@lru_cache(maxsize=64)
def _pe_macro(
    products: tuple[_Product, ...], code_bits: int, top: int, addend: bool, pipelining: Pipelining
) -> tuple[Macro, list[_StoredBit]]:
    most = sum(product.digit.top(product.bits) << product.digit.shift for product in products)
    pe = _PeCircuit(products, code_bits, bits_for(top if addend else min(top, most)))
    signs = defaultdict(list)
    for index, product in enumerate(products):
        if product.fixed is None and product.digit.values == SIGNS:
            signs[product.bits].append(index)
        else:
            pe.multiply(index, pipelining.fabric)
    size = 2 * merged_adders(pipelining) + 1
    for indices in signs.values():
        for start in range(0, len(indices), size):
            group = indices[start : start + size]
            if len(group) % 2 == 0:
                pe.multiply(group.pop(), pipelining.fabric)
            pe.add_signed(group)
    if addend:
        pe.inputs += (added := pe.circuit.word(len(pe.columns)))
        for place, bit in enumerate(added):
            pe.put(bit, place)
    total = compress(pe.circuit, pe.columns, pipelining.fabric)
    return Macro.of(pe.circuit, pe.inputs, [total], pipelining), pe.stored


def merged_adders(pipelining: Pipelining) -> int:
    """How many full adders in a row take ±1 products directly. Each adds a LUT's delay."""
    fabric = pipelining.fabric
    if not pipelining.clock:
        return 1
    return min(max(int(fabric.budget(pipelining.clock) / fabric.lut_delay) - 1, 1), _MOST_MERGED)


class _PeCircuit:
    """Puts products into the columns of a compressor tree."""

    def __init__(self, products: tuple[_Product, ...], code_bits: int, width: int) -> None:
        self._products, self.circuit = products, Circuit()
        self.inputs = self.circuit.word(code_bits)
        self.stored: list[_StoredBit] = []
        self.columns: list[list[Literal]] = [[] for _ in range(width)]

    def put(self, bit: Literal, place: int) -> None:
        if bit != FALSE and place < len(self.columns):
            self.columns[place].append(bit)

    def _store(self, *products: int, bit: int = 0) -> Literal:
        self.stored.append(_StoredBit(products, bit))
        self.inputs += self.circuit.word(1)
        return self.inputs[-1]

    def multiply(self, index: int, fabric: Fabric) -> None:
        """Each bit of a product is a LUT of the stored digit and the code's bits, or a wire."""
        first, bits, digit, fixed = self._products[index]
        values = digit.values if fixed is None else (fixed,)
        choice = tuple(self._store(index, bit=n) for n in range((len(values) - 1).bit_length()))
        for place in range(bits_for(digit.top(bits))):
            read, table = _product_bit(values, bits, place)
            inputs = (*choice, *(self.inputs[first + n] for n in read))
            self.put(lookup(self.circuit, inputs, table, 1, fabric)[0], place + digit.shift)

    def add_signed(self, group: list[int]) -> None:
        """An odd number of ±1 products, each an XNOR, through a row of full adders.

        The ROM holds the XOR of the weights that one adder takes, so the adder's two LUTs do the
        work of its XNORs too.
        """
        circuit, first = self.circuit, self._store(group[0])
        pairs = list(zip(group[1::2], group[2::2], strict=True))
        stored = [
            (self._store(a, b, *group[: not n]), self._store(b)) for n, (a, b) in enumerate(pairs)
        ]
        for place in range(self._products[group[0]].bits):
            code = {index: self.inputs[self._products[index].first + place] for index in group}
            total = function(circuit, (code[group[0]], first ^ 1), int.bit_count)
            for n, ((a, b), (parity, sign)) in enumerate(zip(pairs, stored, strict=True)):
                # The first adder's sum need not wait for its first product.
                terms = (total if n else code[group[0]] ^ 1, code[a], code[b], parity)
                before, total = total, function(circuit, terms, int.bit_count)
                carry = function(circuit, (before, total, code[b], sign ^ 1), _carry)
                self.put(carry, place + 1)
            self.put(total, place)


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


def shared_tree(
    weights: Ints,
    tops: Ints,
    lane_bits: Ints,
    activation: ActivationFunction,
    bits: int,
    pipelining: Pipelining,
) -> Macro:
    """Neurons with their weights in the wiring, as `--arch tree` builds them.

    Lane `n` has `lane_bits[n]` bits, and codes up to `tops[n]`. Each neuron gives `bits` bits.
    """
    network, count = Network(), len(weights)
    groups = {str(top): np.flatnonzero(tops == top) for top in np.unique(tops).tolist()}
    for name, lanes in groups.items():
        scale = np.ones(len(lanes))
        network.add(name, Input(lanes.shape, int(name) + 1, scale, 0 * scale))
    edges = {name: Edge(weights[:, lanes]) for name, lanes in groups.items()}
    network.add("layer", Layer.of((count,), activation), edges)
    output = Output((count,), np.ones(count), np.zeros(count))
    network.add("y", output, {"layer": Edge(picks=np.arange(count))})
    netlist = lower(
        network, target=pipelining.target, effort=pipelining.effort, clock=pipelining.clock
    )
    block = netlist.blocks["layer"]
    codes: list[Word] = [()] * len(tops)
    for name, read in block.inputs.items():
        for element, code in read.items():
            codes[groups[name][element]] = code
    inputs = (resized(code, size) for code, size in zip(codes, lane_bits.tolist(), strict=True))
    lows = network.code_range("layer")[0].tolist()
    outputs = [
        resized(block.outputs.get(n, constant(low, bits)), bits) for n, low in enumerate(lows)
    ]
    return Macro.of_block(block, tuple(bit for code in inputs for bit in code), outputs, pipelining)
