"""Products in DSP blocks, which a synthesis tool infers from unsigned `*`.

A weight is made positive by an offset, and one block multiplies a code by the weights of several
PEs at once, in fields side by side. The sum of the inverted codes, which all PEs share, takes the
offset back.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from amaranth import Cat, Const, Module, ResetSignal, Value

from bnn2pga.gateware.lib import ceil_div
from bnn2pga.gateware.lib.delay import delay, named
from bnn2pga.gateware.lib.macro import Instantiator, Macro, Pipelining
from bnn2pga.gateware.lib.memories import Bits, bit_columns
from bnn2pga.network import Ints, bits_for
from bnn2pga.targets import family_for

from .pe import AdderInput, Factors, adder

# For the Verilog, what each of the adders around the blocks gives.
_CODES = "y is the sum of the inverted codes, which makes up for the offset of the weights."
_PRODUCTS = "y is the sum of a PE's products from DSP blocks, and a constant."
_TOTAL = "y is a PE's part of a sum: what it has from DSP blocks, and what from logic."
_CLOCKS = 1  # of a block's product
_LEAST_BITS = 11  # Yosys's own limit: it builds a narrower product from logic on some families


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
        weight_bits = bits_for(largest)
        product_bits = bits_for(largest * ((1 << code_bits) - 1))
        if min(code_bits, weight_bits) < 2 or max(code_bits, weight_bits) > block_bits:
            return None
        # The highest field needs only its weight's bits in the operand.
        return cls(shift, weight_bits, product_bits, 1 + (block_bits - weight_bits) // product_bits)

    def blocks(self, pes: int) -> int:
        """The blocks that one lane takes, or 0 if the tools would not use them."""
        in_last_block = (pes - 1) % self.pes + 1
        if in_last_block * self.product_bits < _LEAST_BITS:
            return 0
        return ceil_div(pes, self.pes)


@dataclass(frozen=True, eq=False)
class DspProducts:
    """Adds the products of some lanes to each PE's sum of the others, modulo `width` bits."""

    fields: Fields
    code_bits: int
    lanes: int
    width: int
    stored: Bits  # per PE: its lanes' weights, then a constant that gives the layer's usual excess
    products: Macro  # adds a PE's fields and that constant
    codes: Macro  # adds the inverted codes
    total: Macro  # adds those two sums, and the PE's sum in logic
    ready: int  # the clocks until the three meet
    needs_enable: bool  # of the products' registers

    @classmethod
    def of(
        cls, factors: Factors, fields: Fields, top: int, clocks: int, pipelining: Pipelining
    ) -> "DspProducts":
        """For PEs whose sums in logic take some `clocks`."""
        bits = factors.bits
        width = bits_for(top)
        offset = 1 << fields.offset_shift
        addresses, _, lanes = factors.weights.shape
        weights: Ints = factors.weights.reshape(-1, lanes)
        constants = factors.digits.reach(weights, bits).excess - lanes * offset * ((1 << bits) - 1)
        columns = [bit_columns(weights + offset, fields.weight_bits), bit_columns(constants, width)]
        stored = np.hstack(columns).reshape(addresses, -1)

        products = adder(
            [AdderInput(fields.product_bits)] * lanes + [AdderInput(width)], top, pipelining
        )
        codes = adder([AdderInput(bits, sign=-1)] * lanes, top, pipelining)
        correction = AdderInput(codes.outputs[0], fields.offset_shift)
        total = adder([AdderInput(width), correction, AdderInput(width)], top, pipelining)
        ready = max(_CLOCKS + products.latency, codes.latency, clocks)
        needs_enable = family_for(pipelining.target).inferred_costs.dsp_needs_enable
        return cls(fields, bits, lanes, width, stored, products, codes, total, ready, needs_enable)

    @property
    def latency(self) -> int:
        return self.ready + self.total.latency

    def add(
        self,
        m: Module,
        instantiate: Instantiator,
        codes: list[Value],
        stored: Value,
        sums: list[Value],
    ) -> list[Value]:
        """The PEs' whole sums. `stored` comes with their `codes`, and their `sums` once `ready`."""
        count = len(sums)
        words = [stored.word_select(pe, len(stored) // count) for pe in range(count)]
        products = self._multiply(m, codes, words)
        results = []
        for pe in range(count):
            # Only the PEs of a sparse layer have codes of their own.
            if pe == 0 or codes[pe] is not codes[0]:
                multiplied = codes[pe][: self.lanes * self.code_bits]
                name = f"pe{pe}_inverted_codes"
                inverted, _ = instantiate(self.codes, name, _CODES, codes=multiplied)
                inverted = delay(m, inverted, f"{name}_held", self.ready - self.codes.latency)
            constant = delay(m, words[pe][-self.width :], f"pe{pe}_constant", _CLOCKS)
            name = f"pe{pe}_dsp_products"
            part, _ = instantiate(
                self.products, name, _PRODUCTS, products=Cat(*products[pe]), constant=constant
            )
            part = delay(m, part, f"{name}_held", self.ready - _CLOCKS - self.products.latency)
            in_logic = Cat(sums[pe], Const(0, self.width))[: self.width]
            whole, _ = instantiate(
                self.total,
                f"pe{pe}_all_products",
                _TOTAL,
                products=part,
                inverted_codes=inverted,
                in_logic=in_logic,
            )
            results.append(whole)
        return results

    def _multiply(self, m: Module, codes: list[Value], words: list[Value]) -> list[list[Value]]:
        """Each PE's products, `_CLOCKS` later."""
        fields = self.fields
        products: list[list[Value]] = [[] for _ in words]
        gap = Const(0, fields.product_bits - fields.weight_bits)
        # Any enable will do, and this one takes no logic: no product of a reset's clock is read.
        enable = ~ResetSignal() if self.needs_enable else None
        for first in range(0, len(words), fields.pes):
            group = words[first : first + fields.pes]
            for lane in range(self.lanes):
                packed = Cat(Cat(gap, word.word_select(lane, fields.weight_bits)) for word in group)
                product = codes[first].word_select(lane, self.code_bits) * packed[len(gap) :]
                name = f"pe{first}_lane{lane}_product"
                product = named(m, product, name)[: len(packed)]
                product = delay(m, product, f"{name}_held", _CLOCKS, enable=enable)
                for field in range(len(group)):
                    products[first + field].append(product.word_select(field, fields.product_bits))
        return products
