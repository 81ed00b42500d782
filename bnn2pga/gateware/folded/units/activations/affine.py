"""A linear activation: a gain and an offset for each channel."""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np
from amaranth import Module, Value

from bnn2pga.gateware.folded.plan.timing import GUESSED_CLOCKS
from bnn2pga.gateware.folded.units.products.digits import Digits
from bnn2pga.gateware.folded.units.products.pe import (
    Factors,
    Pe,
    PePorts,
    ProductCount,
    built_cost,
    guessed_cost,
    processing_elements,
)
from bnn2pga.gateware.lib.blocks import Store
from bnn2pga.gateware.lib.memories import bit_columns, rom
from bnn2pga.gateware.lib.prices import Cost, Prices
from bnn2pga.network import Ints

from .lanes import ActivationLanes, LaneActivation, LaneInputs


class LaneOperand(NamedTuple):
    """A lane's sum, and a clock before it the address of its constants."""

    raw: Value
    address: Value


@dataclass(frozen=True, eq=False)
class Affine(LaneActivation):
    """`gain·raw + offset` in `width` bits. Each lane's multiplier is a PE with one product."""

    gains: Ints
    offsets: Ints
    width: int

    @cached_property
    def digits(self) -> Digits:
        return Digits.of(self.gains)

    @property
    def is_uniform(self) -> bool:
        return not (np.ptp(self.gains) or np.ptp(self.offsets))

    @property
    def summary(self) -> str:
        return "the sum times a gain, plus an offset (lane*_constants, multiplier*)"

    def _addresses(self, lanes: ActivationLanes) -> int:
        """The sets of constants that a lane has."""
        return lanes.entries

    def by_address(self, constants: Ints, lanes: ActivationLanes) -> Ints:
        """The gains or the offsets as `(address, lane)`."""
        return lanes.by_entry(constants)

    def _operands(self, m: Module, lanes: ActivationLanes, given: LaneInputs) -> list[LaneOperand]:
        return [LaneOperand(raw, given.entry) for raw in given.sums]

    def _store(self, lanes: ActivationLanes) -> Store:
        """One lane's ROM, which leaves out what is the same for all channels."""
        gain_bits = self.digits.stored_bits if np.ptp(self.gains) else 0
        offset_bits = self.width if np.ptp(self.offsets) else 0
        return Store(gain_bits + offset_bits, self._addresses(lanes))

    def clocks(self, lanes: ActivationLanes) -> int:
        return _multipliers(self, lanes)[0].macro.latency if lanes.pace.exact else GUESSED_CLOCKS

    def build(self, m: Module, lanes: ActivationLanes, given: LaneInputs) -> list[Value]:
        # The offsets also take back what the multiplier's inverted inputs add.
        excess = self.digits.reach(self.gains.reshape(-1, 1), lanes.sum_bits).excess
        addends = (self.offsets - excess.reshape(self.gains.shape)) % (1 << self.width)
        addends = self.by_address(addends, lanes)
        operands = self._operands(m, lanes, given)
        placement = given.place(self._store(lanes))
        codes = []
        for lane, pe in enumerate(_multipliers(self, lanes)):
            raw, address = operands[lane]
            bits = np.hstack([pe.stored, bit_columns(addends[:, lane], self.width)])
            constants = rom(m, address, bits, placement, f"lane{lane}_constants")
            value, _ = given.instantiate(
                pe.macro,
                f"multiplier{lane}",
                "y is sum times gain, plus offset. The gain comes as digits that steer the adders.",
                sum=raw,
                gain=constants[: pe.stored.shape[1]],
                offset=constants[pe.stored.shape[1] :],
            )
            codes.append(self._code(m, value, lanes.code_bits, f"lane{lane}_code"))
        return codes

    def _code(self, m: Module, value: Value, bits: int, name: str) -> Value:
        """The code for a multiplier's result."""
        return value

    def _code_cost(self, bits: int, prices: Prices) -> Cost:
        return Cost()

    def cost(self, lanes: ActivationLanes, prices: Prices) -> Cost:
        lane = prices.memory(self._store(lanes)) + self._code_cost(lanes.code_bits, prices)
        if lanes.pace.exact:
            return lane * lanes.count + built_cost(_multipliers(self, lanes), prices)
        multiplier = prices.compressor(self.width, self.width)  # adds the offset
        products = [
            ProductCount(digit, lanes.sum_bits, 1.0)
            for digit, part in zip(self.digits.digits, self.digits.split(self.gains), strict=True)
            if part.any()
        ]
        if products:
            addresses = self._addresses(lanes) if np.ptp(self.gains) else 1
            multiplier += guessed_cost(products, addresses, prices)
        return (lane + multiplier) * lanes.count


@lru_cache(maxsize=64)
def _multipliers(affine: Affine, lanes: ActivationLanes) -> list[Pe]:
    """The latency, the cost and the hardware all need these netlists, which are slow to make."""
    gains = Factors(
        lanes.sum_bits, affine.by_address(affine.gains, lanes)[..., None], affine.digits
    )
    ports = PePorts((1 << affine.width) - 1, has_addend=True)
    return processing_elements([gains], ports, lanes.pace.pipelining)
