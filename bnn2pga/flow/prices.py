"""What adders, registers and memories take on each family."""

from collections.abc import Iterable
from dataclasses import dataclass
from math import expm1, log1p

from bnn2pga.gateware.folded.blocks import Placement, tile
from bnn2pga.gateware.folded.timing import Store, address_bits
from bnn2pga.targets import Family, InferredCosts


@dataclass(frozen=True)
class Cost:
    cells: float = 0
    block_rams: int = 0
    flip_flops: float = 0

    def __add__(self, other: "Cost") -> "Cost":
        return Cost(
            self.cells + other.cells,
            self.block_rams + other.block_rams,
            self.flip_flops + other.flip_flops,
        )

    def __mul__(self, count: float) -> "Cost":
        return Cost(self.cells * count, round(self.block_rams * count), self.flip_flops * count)


def total(costs: Iterable[Cost]) -> Cost:
    return sum(costs, Cost())


def distinct(count: float, patterns: float) -> float:
    """How many different ones there are, on average, among `count` random patterns."""
    return min(count, -patterns * expm1(count * log1p(-1 / patterns))) if patterns > 1 else 1


@dataclass(frozen=True)
class Prices:
    """One family's costs. A block RAM is worth `block_cells` logic cells when choosing."""

    family: Family
    block_cells: float

    @property
    def _costs(self) -> InferredCosts:
        return self.family.inferred_costs

    def area(self, cost: Cost) -> float:
        # A flip-flop beside a cell is free until they run out, but it has to be routed.
        spare = 0 if self._costs.flip_flop_takes_cell else cost.flip_flops / 8
        return cost.cells + spare + self.block_cells * cost.block_rams

    def logic(self, tables: float) -> Cost:
        """LUT4s, each with its flip-flop."""
        return Cost(tables, 0, tables)

    def registers(self, bits: float) -> Cost:
        """Flip-flops with no logic before them."""
        return Cost(bits * self._costs.flip_flop_takes_cell, 0, bits)

    def adder(self, bits: int, own: float = 1) -> Cost:
        """A registered sum of `bits` bits. All but an `own` part of its logic is another's too."""
        return Cost(self._costs.adder(bits, own), 0, bits)

    def comparator(self, bits: int) -> Cost:
        if bits <= 2:
            return self.logic(1)
        return Cost(self._costs.comparator(bits), 0, 1)

    def counter(self, count: int) -> Cost:
        """A loop counter with its flag."""
        bits = address_bits(count)
        return self.adder(bits) + self.logic(bits / 3 + 2) if bits > 1 else self.logic(2 * bits)

    def memory(self, store: Store) -> Cost:
        return self._cheapest(store)[1]

    def placement(self, store: Store) -> Placement:
        """Where a memory costs what `memory` says."""
        style = self._cheapest(store)[0] if self._costs.measured else None
        return Placement(style, self.family.filled_block_ram)

    def _cheapest(self, store: Store) -> tuple[str, Cost]:
        ways = [self._buffer(store) if store.written else ("logic", self._table(store))]
        if store.depth > 1 and store.width:
            ways.append(("block", self._blocks(store)))
        return min(ways, key=lambda way: self.area(way[1]))

    def _table(self, store: Store) -> Cost:
        if store.depth <= 2:
            return Cost()
        # A shallow table has few different columns, and each is built once.
        columns = distinct(store.width, 2.0 ** min(store.depth, 32) - 2)
        return Cost(columns * max(1, store.depth / 9 - 0.8), 0, address_bits(store.depth))

    def _buffer(self, store: Store) -> tuple[str, Cost]:
        width, depth = store.width, store.depth
        if depth == 1:
            return "logic", self.registers(2 * width)
        if self._costs.lut_ram is None:
            return "logic", self.registers(width * depth) + self.logic(0.75 * width * depth + depth)
        return "distributed", Cost(self._costs.lut_ram(width, depth), 0, width)

    def _blocks(self, store: Store) -> Cost:
        tiling = tile(store, self._costs.block_ram)
        return Cost(0.75 * store.width * (tiling.slices - 1), tiling.blocks)
