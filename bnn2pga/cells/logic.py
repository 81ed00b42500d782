"""Logic in lookup tables: small functions, large tables, and comparisons."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import pairwise

import numpy as np

from bnn2pga.network import Ints

from .compressor import compress
from .fabric import Fabric
from .netlist import FALSE, TRUE, Circuit, Literal, Word

ANY = -1  # in a table's values: this input never occurs
_SERIAL_LUTS = 3  # of a comparator; more would be slower than a carry chain


def function(circuit: Circuit, inputs: Sequence[Literal], rule: Callable[[int], int]) -> Literal:
    """One LUT, or none if a wire will do. `rule` takes the inputs as the bits of a number."""
    nets = sorted({literal >> 1 for literal in inputs} - {0})
    numbers = [sum((literal & 1) << k for k, literal in enumerate(inputs))]
    for net in nets:
        flips = sum(1 << k for k, literal in enumerate(inputs) if literal >> 1 == net)
        numbers += [number ^ flips for number in numbers]
    values = [int(rule(number)) & 1 for number in numbers]
    for k in reversed(range(len(nets))):
        low = [value for i, value in enumerate(values) if not i >> k & 1]
        if low == [value for i, value in enumerate(values) if i >> k & 1]:
            values = low
            del nets[k]
    if len(nets) < 2:
        return 2 * sum(nets) + values[0]
    return circuit.table([2 * net for net in nets], sum(v << i for i, v in enumerate(values)))


def select(circuit: Circuit, index: Word, options: Sequence[Literal]) -> Literal:
    """`options[index]`; all of them must fit one LUT."""
    size = len(index)
    return function(circuit, (*index, *options), lambda n: n >> size + n % (1 << size))


def lookup(circuit: Circuit, inputs: Word, values: Ints, width: int, fabric: Fabric) -> Word:
    """`values[inputs]`, as a word of `width` bits."""
    planes = (np.where(values == ANY, ANY, values >> bit & 1) for bit in range(width))
    return tuple(_lookup_bit(circuit, inputs, plane, fabric) for plane in planes)


def _lookup_bit(circuit: Circuit, inputs: Word, values: Ints, fabric: Fabric) -> Literal:
    if not (values == 0).any() or not (values == 1).any():
        return TRUE if (values == 1).any() else FALSE
    for k in reversed(range(len(inputs))):
        halves = values.reshape(-1, 2, 1 << k)
        if not (halves[:, 0] ^ halves[:, 1] == 1).any():
            rest = inputs[:k] + inputs[k + 1 :]
            return _lookup_bit(circuit, rest, halves.max(axis=1).ravel(), fabric)
    if len(inputs) <= fabric.lut_inputs:
        return function(circuit, inputs, (values == 1).tolist().__getitem__)
    size = 2 if fabric.lut_inputs >= 6 and len(inputs) > 7 else 1
    parts = values.reshape(1 << size, -1)
    options = [_lookup_bit(circuit, inputs[:-size], part, fabric) for part in parts]
    return select(circuit, inputs[-size:], options)


def fold(
    circuit: Circuit, literals: Sequence[Literal], rule: Callable[[int], int], fabric: Fabric
) -> Literal:
    """An associative `rule` for which 0 is neutral, such as OR or XOR, over many bits."""
    waiting = list(literals) or [FALSE]
    while len(waiting) > 1:
        group, waiting = waiting[: fabric.lut_inputs], waiting[fabric.lut_inputs :]
        waiting.append(function(circuit, group, rule))
    return waiting[0]


def reaches(circuit: Circuit, bits: Word, bound: int, fabric: Fabric, wraps: bool) -> Literal:
    """Whether `bits ≥ bound`. If the bits wrap: whether `bits - bound` has a clear top bit."""
    result, place = TRUE, 0
    while place < len(bits):
        if result == TRUE and not bound >> place & 1 and place < len(bits) - 1:
            place += 1
            continue
        size = min(len(bits) - place, fabric.lut_inputs - (result > TRUE))
        is_sign = wraps and place + size == len(bits)
        rule = partial(_compare, bound >> place & (1 << size) - 1, size, is_sign)
        result = function(circuit, (result, *bits[place : place + size]), rule)
        place += size
    return result


def _compare(bound: int, size: int, is_sign: bool, number: int) -> int:
    """`number` holds `size` bits above the result for the lower bits."""
    difference = (number >> 1) + (number & 1) - 1 - bound
    return ~difference >> size - 1 if is_sign else difference >= 0


def exceeds(circuit: Circuit, a: Word, b: Word, fabric: Fabric) -> Literal:
    """Whether `a > b`, for words of one width.

    Short words go through LUTs in series, and longer ones take the carry out of `a + not b`.
    """
    first, further = fabric.lut_inputs // 2, (fabric.lut_inputs - 1) // 2  # bits of each, per LUT
    if len(a) <= first + further * (_SERIAL_LUTS - 1):
        result = FALSE
        for start, end in pairwise([0, *range(first, len(a), further), len(a)]):
            rule = partial(_exceeds, end - start)
            result = function(circuit, (result, *a[start:end], *b[start:end]), rule)
        return result
    columns = [[x, y ^ 1] for x, y in zip(a, b, strict=True)]
    return compress(circuit, [*columns, []], fabric)[-1]


def _exceeds(size: int, number: int) -> int:
    """`number` holds the result for the lower bits, then `size` bits of each word."""
    b, a = divmod(number >> 1, 1 << size)
    return a + (number & 1) > b


def constant(value: int, width: int) -> Word:
    return tuple(value >> bit & 1 for bit in range(width))


def resized(word: Word, width: int) -> Word:
    return (word + (FALSE,) * width)[:width]
