"""Processing elements (PEs): sums of products of codes and weights that come from a ROM."""

import itertools
from dataclasses import dataclass, replace
from functools import lru_cache, reduce
from operator import xor
from typing import NamedTuple

import numpy as np

from bnn2pga.network import Ints, bits_for

from ..lib.macro import Macro, Pipelining
from ..lib.memories import Bits
from .digits import Digit, Digits
from .pe_circuit import PeCircuit, Product, StoredBit

_WORD_BITS = 4  # narrower products gain nothing from being added in pairs


@dataclass(frozen=True)
class Factors:
    """One source's part of a step: codes of `bits` bits, weights as `(addresses, PEs, SIMD)`."""

    bits: int
    weights: Ints
    digits: Digits


@dataclass(frozen=True, eq=False)
class Pe:
    """A processing element: the raw sum of one step's products.

    Its macro takes all sources' codes, then a row of `stored`, then any addend. It gives the sum,
    and a word of one bit or none that is still to be added.
    """

    macro: Macro
    stored: Bits


class PePorts(NamedTuple):
    """A sum matters only modulo the width of `top`."""

    top: int
    has_addend: bool = False
    has_carry: bool = False  # the next adder's carry input can take one bit


def processing_elements(sources: list[Factors], ports: PePorts, pipelining: Pipelining) -> list[Pe]:
    """PEs of equal latency. Equal ones share their macro."""
    code_bits = sum(source.bits * source.weights.shape[2] for source in sources)
    built = []
    for pe in range(sources[0].weights.shape[1]):
        products, choices = _products(sources, pe)
        macro, stored = _pe_macro(tuple(products), code_bits, ports, pipelining)
        columns = [reduce(xor, (choices[n] for n in own)) >> bit & 1 for own, bit in stored]
        rows = np.array(columns, np.uint8).reshape(len(stored), len(sources[0].weights)).T
        built.append(Pe(macro, rows))
    latency = max(pe.macro.latency for pe in built)
    delayed = {pe.macro: replace(pe.macro, latency=latency) for pe in built}
    return [replace(pe, macro=delayed[pe.macro]) for pe in built]


def adder(operands: list[tuple[int, int, int]], top: int, pipelining: Pipelining) -> Macro:
    """The sum of operands that lie side by side, each given by its bits, shift and sign.

    A negative one is inverted, as in any PE.
    """
    firsts = itertools.accumulate((bits for bits, _, _ in operands), initial=0)
    products = tuple(
        Product(first, bits, Digit((sign,), shift), sign)
        for first, (bits, shift, sign) in zip(firsts, operands, strict=False)
    )
    return _pe_macro(products, sum(p.bits for p in products), PePorts(top), pipelining)[0]


def _products(sources: list[Factors], pe: int) -> tuple[list[Product], list[Ints]]:
    """The products that are not always 0, and the index of each digit's value by address."""
    products, choices, first = [], [], 0
    for source in sources:
        digits, weights = source.digits, source.weights[:, pe]
        for digit, values in zip(digits.digits, digits.split(weights), strict=True):
            chosen = (values[..., None] == np.array(digit.values)).argmax(axis=2)
            varies = (values != values[0]).any(axis=0)
            for lane in np.flatnonzero(values.any(axis=0)).tolist():
                fixed = None if varies[lane] else int(values[0, lane])
                products.append(Product(first + lane * source.bits, source.bits, digit, fixed))
                choices.append(chosen[:, lane])
        first += source.bits * weights.shape[1]
    return products, choices


@lru_cache(maxsize=64)
def _pe_macro(
    products: tuple[Product, ...], code_bits: int, ports: PePorts, pipelining: Pipelining
) -> tuple[Macro, list[StoredBit]]:
    most = sum(product.digit.top(product.bits) << product.digit.shift for product in products)
    width = bits_for(ports.top if ports.has_addend else min(ports.top, most))
    stored = {}
    has_words = any(product.bits >= _WORD_BITS for product in products)
    for variant, in_pairs in itertools.product(pipelining.variants(), {False, has_words}):
        pe = PeCircuit(products, code_bits, width, variant)
        if ports.has_addend:
            pe.take_addend()
        if in_pairs:
            pe.add_in_pairs()
        outputs = pe.outputs(has_carry=ports.has_carry)
        stored[Macro.of(pe.circuit, pe.inputs, outputs, variant)] = pe.stored
    best = pipelining.cheapest(stored)
    return best, stored[best]
