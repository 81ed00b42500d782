"""Bit-level CSE: one full adder serves every column that holds its three inputs.

A full adder of inverted inputs gives inverted outputs, and its sum bit is the same for all sign
patterns up to inversion. So three bits need one sum, and one carry for each of four patterns.
"""

import heapq
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import chain, combinations

from .netlist import FALSE, Adder, Circuit, Literal

_PARTNERS = 10  # how many of a bit's most frequent neighbours are tried in pairs


def share_full_adders(
    circuit: Circuit, sums: list[list[list[Literal]]], bit_price: float, paired: bool
) -> None:
    """Shrink the columns of `sums` in place.

    `bit_price` is what a bit left in a column costs later, counted in adder outputs. Unless carries
    are `paired` with a sum bit anyway, further sign patterns reuse the first one's sum.
    """
    slots = _Slots(sums)
    heap = [(-1e9, net) for net in sorted(slots.present)]
    while heap:
        _, net = heapq.heappop(heap)
        gain, b, c = slots.best_triple(net, bit_price, paired)
        if gain <= 0:
            continue
        if not heap or gain >= -heap[0][0]:
            for output in slots.merge(circuit, (net, b, c), bit_price, paired):
                heapq.heappush(heap, (-gain, output))
        heapq.heappush(heap, (-gain, net))
    columns = iter(slots.columns)
    for own in sums:
        own[:] = [[2 * net + bit for net, bit in next(columns).items()] for _ in own]


def _members(mask: int) -> Iterator[int]:
    while mask:
        slot = mask.bit_length() - 1
        mask ^= 1 << slot
        yield slot


class _Slots:
    """Every column of every sum, and for each net the columns that hold it, as bit masks."""

    def __init__(self, sums: list[list[list[Literal]]]) -> None:
        self.columns: list[dict[int, int]] = []
        self.present: dict[int, int] = defaultdict(int)
        self.inverted: dict[int, int] = defaultdict(int)
        self.top: set[int] = set()  # the columns whose carries are dropped
        for own in sums:
            for column in own:
                self.columns.append({})
                for literal in column:
                    self._put(len(self.columns) - 1, literal)
            self.top.add(len(self.columns) - 1)

    def _put(self, slot: int, literal: Literal) -> None:
        net, inverted = divmod(literal, 2)
        self.columns[slot][net] = inverted
        self.present[net] |= 1 << slot
        self.inverted[net] |= inverted << slot

    def best_triple(self, a: int, price: float, paired: bool) -> tuple[float, int, int]:
        here, signs = self.present[a], self.inverted[a]
        best = (0.0, 0, 0)
        if here.bit_count() < 2:
            return best
        counts = Counter(chain.from_iterable(self.columns[slot] for slot in _members(here)))
        del counts[a]
        partners = [
            (net, self.present[net] & here, self.inverted[net] ^ signs)
            for net, count in counts.most_common(_PARTNERS)
            if count > 1
        ]
        fixed, each = (0, 2) if paired else (1, 1)
        for (b, with_b, flip_b), (c, with_c, flip_c) in combinations(partners, 2):
            common = with_b & with_c
            total = common.bit_count()
            if total * price - 2 <= best[0]:
                continue
            flipped = common & flip_b
            only_b, only_c = flipped.bit_count(), (common & flip_c).bit_count()
            both = (flipped & flip_c).bit_count()
            uses = (both, only_b - both, only_c - both, total - only_b - only_c + both)
            gain = sum([n * price - each for n in uses if n * price > each]) - fixed
            if gain > best[0]:
                best = (gain, b, c)
        return best

    def merge(
        self, circuit: Circuit, nets: tuple[int, int, int], price: float, paired: bool
    ) -> list[int]:
        """Put a full adder's outputs in place of its inputs, and return the new nets."""
        a, b, c = nets
        patterns: dict[tuple[int, int], list[int]] = defaultdict(list)
        for slot in _members(self.present[a] & self.present[b] & self.present[c]):
            column = self.columns[slot]
            patterns[column[a] ^ column[b], column[a] ^ column[c]].append(slot)
        parity = None
        made = []
        for (flip_b, flip_c), slots in patterns.items():
            if len(slots) * price <= 1 + paired:
                continue
            inputs = (2 * a, 2 * b + flip_b, 2 * c + flip_c)
            low, carry = circuit.add([inputs], 2)
            made.append(carry >> 1)
            if parity is None or paired:
                parity = low ^ flip_b ^ flip_c
                made.append(low >> 1)
            else:
                circuit.cells[-1] = Adder((inputs,), (FALSE, carry))
                low = parity ^ flip_b ^ flip_c
            for slot in slots:
                inverted = self.columns[slot][a]
                for net in nets:
                    del self.columns[slot][net]
                    self.present[net] ^= 1 << slot
                self._put(slot, low ^ inverted)
                if slot not in self.top:
                    self._put(slot + 1, carry ^ inverted)
        return made
