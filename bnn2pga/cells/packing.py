"""Cells as single LUTs, and LUTs in pairs for families whose LUT has two outputs."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cache

from .netlist import Cell, Literal, Lut

PAIR_INPUTS = 5  # that the two functions of a fracturable LUT share
_CANDIDATES = 8  # the latest unpaired readers of each net that are tried as a partner


@cache
def sum_truth(shape: tuple[int, ...], bit: int) -> int:
    """One bit of the sum of columns of these heights, as a truth table."""
    weights = [1 << k for k, height in enumerate(shape) for _ in range(height)]
    totals = [0]
    for weight in weights:
        totals += [total + weight for total in totals]
    return sum((total >> bit & 1) << i for i, total in enumerate(totals))


def as_luts(cell: Cell) -> list[Lut]:
    """One LUT for each used output of a LUT or a counter."""
    if isinstance(cell, Lut):
        return [cell]
    return [
        Lut(sum(columns, ()), (output,), sum_truth(tuple(map(len, columns)), bit))
        for bit, output in enumerate(cell.outputs)
        if output
        for columns in [cell.columns[: bit + 1]]
    ]


def pair_luts(cells: Iterable[Cell]) -> Iterator[list[Lut]]:
    """The LUTs of cells that do not read each other, alone or in pairs that fit one LUT.

    Partners share a net, so that they have a reason to lie in one place.
    """
    waiting: dict[Literal, Lut] = {}  # by output
    readers: dict[int, list[Literal]] = defaultdict(list)
    for cell in cells:
        luts = as_luts(cell)
        while len(luts) > 1 and len(cell.inputs) <= PAIR_INPUTS:
            yield [luts.pop(0), luts.pop(0)]
        for lut in luts:
            nets = nets_of([lut])
            near = (waiting.get(output) for net in nets for output in readers[net][-_CANDIDATES:])
            pairs = [[other, lut] for other in near if other]
            pair = min(pairs, key=lambda pair: len(nets_of(pair)), default=None)
            if pair and len(nets_of(pair)) <= PAIR_INPUTS:
                del waiting[pair[0].outputs[0]]
                yield pair
                continue
            waiting[lut.outputs[0]] = lut
            for net in nets if len(nets) <= PAIR_INPUTS else ():
                readers[net].append(lut.outputs[0])
    yield from ([lut] for lut in waiting.values())


def nets_of(luts: list[Lut]) -> list[int]:
    """The nets that the LUTs read, in the order of their first use."""
    return list(dict.fromkeys(literal >> 1 for lut in luts for literal in lut.inputs))


def truth_over(lut: Lut, nets: list[int]) -> int:
    """The LUT's truth table for pins that carry `nets`."""
    pins = tuple(2 * nets.index(literal >> 1) + (literal & 1) for literal in lut.inputs)
    return _truth_over(lut.truth, pins, len(nets))


@cache
def _truth_over(truth: int, pins: tuple[int, ...], size: int) -> int:
    rows = (
        sum((row >> (pin >> 1) & 1 ^ pin & 1) << k for k, pin in enumerate(pins))
        for row in range(1 << size)
    )
    return sum((truth >> own & 1) << row for row, own in enumerate(rows))
