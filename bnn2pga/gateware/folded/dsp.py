"""Products in DSP blocks, which a synthesis tool infers from unsigned `*`.

A weight is made positive by an offset, and one block multiplies a code by the weights of several
PEs at once, in fields side by side. The sum of the inverted codes, which all PEs share, takes the
offset back.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from amaranth import Cat, Const, Module, Value

from bnn2pga.network import Ints, bits_for

from ..lib import ceil_div
from ..lib.delay import delay
from ..lib.macro import Instantiator, Macro, Pipelining
from ..lib.memories import Bits, bit_columns
from .pe import Factors, adder

_CLOCKS = 1  # of a block's product
_LEAST_BITS = 11  # Yosys builds a narrower product from logic on some families


class Fields(NamedTuple):
    """How a block holds the products of some `pes` with one code."""

    offset_shift: int  # the offset is 2 to this power
    weight_bits: int
    product_bits: int
    pes: int

    @classmethod
    def of(cls, low: int, high: int, code_bits: int, block_bits: int) -> "Fields | None":
        """For weights in `low..high` and a block's operand width, if one product fits."""
        shift = (max(1, -low) - 1).bit_length()
        largest = high + (1 << shift)
        weight_bits, product_bits = bits_for(largest), bits_for(largest * ((1 << code_bits) - 1))
        if min(code_bits, weight_bits) < 2 or max(code_bits, weight_bits) > block_bits:
            return None
        return cls(shift, weight_bits, product_bits, 1 + (block_bits - weight_bits) // product_bits)

    def blocks(self, pes: int) -> int:
        """That one lane takes, or 0 if the tools would not use them."""
        narrowest = (pes - 1) % self.pes + 1
        return ceil_div(pes, self.pes) * (narrowest * self.product_bits >= _LEAST_BITS)


@dataclass(frozen=True, eq=False)
class DspProducts:
    """Adds the products of some lanes to each PE's sum of the others, modulo `width` bits."""

    fields: Fields
    code_bits: int
    lanes: int
    width: int
    stored: Bits  # per PE: its lanes' weights, then a constant that gives the layer's usual excess
    products: Macro  # a PE's fields and that constant
    codes: Macro  # the inverted codes
    total: Macro  # those two sums, and the PE's own
    ready: int  # the clocks until the three meet

    @classmethod
    def of(
        cls, factors: Factors, fields: Fields, top: int, clocks: int, pipelining: Pipelining
    ) -> "DspProducts":
        """For PEs whose own sums take some `clocks`."""
        bits, width, offset = factors.bits, bits_for(top), 1 << fields.offset_shift
        addresses, _, lanes = factors.weights.shape
        rows: Ints = factors.weights.reshape(-1, lanes)
        constants = factors.digits.reach(rows, bits)[0] - lanes * offset * ((1 << bits) - 1)
        columns = bit_columns(rows + offset, fields.weight_bits), bit_columns(constants, width)
        stored = np.hstack(columns).reshape(addresses, -1)
        products = adder([(fields.product_bits, 0, 1)] * lanes + [(width, 0, 1)], top, pipelining)
        codes = adder([(bits, 0, -1)] * lanes, top, pipelining)
        parts = [(width, 0, 1), (codes.outputs[0], fields.offset_shift, 1), (width, 0, 1)]
        ready = max(_CLOCKS + products.latency, codes.latency, clocks)
        total = adder(parts, top, pipelining)
        return cls(fields, bits, lanes, width, stored, products, codes, total, ready)

    @property
    def latency(self) -> int:
        return self.ready + self.total.latency

    def add(
        self,
        m: Module,
        instantiate: Instantiator,
        codes: list[Value],
        row: Value,
        sums: list[Value],
    ) -> list[Value]:
        """The PEs' whole sums. `row` comes with their `codes`, their own `sums` once `ready`."""
        fields = self.fields
        rows = [row.word_select(pe, len(row) // len(sums)) for pe in range(len(sums))]
        products: list[list[Value]] = [[] for _ in sums]
        gap = Const(0, fields.product_bits - fields.weight_bits)
        for first in range(0, len(sums), fields.pes):
            group = rows[first : first + fields.pes]
            for lane in range(self.lanes):
                packed = Cat(Cat(gap, own.word_select(lane, fields.weight_bits)) for own in group)
                product = codes[first].word_select(lane, self.code_bits) * packed[len(gap) :]
                product = delay(m, product[: len(packed)], "product", _CLOCKS)
                for n in range(len(group)):
                    products[first + n].append(product.word_select(n, fields.product_bits))
        results = []
        for pe, (own, parts, given) in enumerate(zip(rows, products, sums, strict=True)):
            if not pe or codes[pe] is not codes[0]:
                multiplied = codes[pe][: self.lanes * self.code_bits]
                inverted, _ = instantiate(self.codes, multiplied, f"codes{pe or ''}")
                inverted = delay(m, inverted, "inverted", self.ready - self.codes.latency)
            constant = delay(m, own[-self.width :], "constant", _CLOCKS)
            part, _ = instantiate(self.products, Cat(*parts, constant), f"products{pe}")
            part = delay(m, part, "products", self.ready - _CLOCKS - self.products.latency)
            given = Cat(given, Const(0, self.width))[: self.width]
            results += instantiate(self.total, Cat(part, inverted, given), f"total{pe}")[:1]
        return results
