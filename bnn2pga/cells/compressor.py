"""The compressor tree of one sum: columns of bits in, one word out.

It uses carry chains where they pay, and counters in LUTs elsewhere.
"""

from .fabric import Fabric
from .netlist import FALSE, Circuit, Literal, Word


def compress(circuit: Circuit, columns: list[list[Literal]], fabric: Fabric) -> Word:
    """The sum's bits, modulo `2^len(columns)`. This empties the columns."""

    def depth(literal: Literal) -> int:
        return circuit.depth[literal >> 1]

    for low, column in enumerate(columns):
        while len(column) > 1:
            rest = columns[low:]
            for own in rest:
                own.sort(key=depth)
            if len(column) <= 3:
                heights = [len(own) for own in rest]
            else:
                # Waiting long for a bit would put the adders in series.
                latest = depth(column[2]) + 1
                heights = [sum(depth(bit) <= latest for bit in own[:7]) for own in rest]
            shape = _chain_shape(heights, len(column) <= 3, fabric)
            on_chain = len(shape) >= fabric.shortest_chain
            if not on_chain:
                # The top column has no carry, so one LUT takes as many bits as it has pins.
                shape = [min(len(column), 3 if rest[1:] else fabric.lut_inputs)]
            taken = [own[:height] for own, height in zip(rest, shape, strict=False)]
            size = min(len(rest), sum(n << k for k, n in enumerate(shape)).bit_length())
            for own, bits in zip(rest, taken, strict=False):
                del own[: len(bits)]
            for own, output in zip(rest, circuit.add(taken, size, on_chain), strict=False):
                own.append(output)
    return tuple(column[0] if column else FALSE for column in columns)


def _chain_shape(heights: list[int], is_last: bool, fabric: Fabric) -> list[int]:
    """How many bits of each column the longest useful chain takes.

    A column gives two, and the first one also the carry in. Once that `is_last` chain from its
    column, a single bit above has to meet the carry anyway.
    """
    shape: list[int] = []
    heights = heights[: fabric.longest_chain]
    while (k := len(shape)) < len(heights):
        here, carry_in = heights[k], int(k == 0)
        wide = fabric.lut_inputs >= 6 and k + 1 < len(heights)
        if wide and here >= 6:
            shape += [6, 0]
        elif wide and here >= 4 + carry_in and heights[k + 1]:
            shape += [4 + carry_in, 1]
        elif here >= 2 - is_last:
            shape.append(min(here, 2 + carry_in))
        else:
            break
    return shape
