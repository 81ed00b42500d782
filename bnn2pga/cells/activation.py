"""Activation functions as logic: from a neuron's sum to its code."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import assert_never

import numpy as np

from bnn2pga.network import ActivationFunction, Ints, Linear, Table, Thresholds, bits_for

from .compressor import compress
from .fabric import Fabric
from .logic import ANY, constant, exceeds, fold, lookup, reaches, resized
from .netlist import TRUE, Circuit, Word, live_cells
from .sums import Need, Total, Value

# Past these, a lookup of the whole sum and a comparator per step are too large to be worth trying.
_TABLE_BITS = 10
_MOST_COMPARATORS = 32
_LEAST_SEARCHED = 4  # steps; a binary search among fewer saves no comparator


@dataclass(frozen=True)
class Activation:
    """One neuron's activation function, for sums in `low..high`.

    With `thresholds`, the code is the number of them that the sum reaches, or the entry of `table`
    at that number. Without, it is the sum plus `bias`.
    """

    low: int
    high: int
    thresholds: tuple[int, ...] | None
    bias: int = 0
    table: tuple[int, ...] | None = None

    @classmethod
    def of(cls, function: ActivationFunction, neuron: int, low: int, high: int) -> "Activation":
        """One neuron of a dense layer's activation."""
        match function:
            case Linear(bias):
                return cls(low, high, None, int(bias[neuron]))
            case Thresholds(steps):
                return cls(low, high, tuple(steps[neuron].tolist()))
            case Table(steps, codes):
                table = tuple(codes[neuron].tolist())
                return cls(low, high, tuple(steps[neuron].tolist()), table=table)
        assert_never(function)

    def codes(self, sums: Ints) -> Ints:
        if self.thresholds is None:
            return sums + self.bias
        reached = np.searchsorted(self.thresholds, sums, side="right")
        return reached if self.table is None else np.array(self.table)[reached]

    @cached_property
    def width(self) -> int:
        """The bits of the largest code."""
        return bits_for(self.codes(np.array([self.low, *self.steps, self.high])).max())

    @cached_property
    def steps(self) -> list[int]:
        """The sums at which the code changes."""
        inside = {t for t in self.thresholds or () if self.low < t <= self.high}
        sums = np.array(sorted(inside), np.int64)
        return list(sums[self.codes(sums) != self.codes(sums - 1)].tolist())

    @property
    def need(self) -> Need:
        """The bits of the sum that decide the code."""
        if self.thresholds is None:
            return Need(self.width, -self.bias)
        # Wide enough that every sum less every step has a true sign bit.
        steps = self.steps
        return Need((max(steps[-1] - self.low, self.high - steps[0] + 1) - 1).bit_length() + 1)


def activate(circuit: Circuit, value: Value, activation: Activation, fabric: Fabric) -> Word:
    """The neuron's code, by whichever method is smallest."""
    if activation.thresholds is None:
        top = constant(value.offset + activation.bias, activation.width)
        return (value.bits + top[len(value.bits) :])[: activation.width]
    steps = len(activation.steps)
    if steps == 1:
        return _by_comparators(circuit, value, activation, fabric)
    methods: list[Callable[[Circuit, Value, Activation, Fabric], Word]] = []
    if steps <= _MOST_COMPARATORS:
        methods.append(_by_comparators)
    if activation.high - activation.low < 1 << _TABLE_BITS:
        methods.append(_by_table)
    if steps >= _LEAST_SEARCHED:
        methods.append(_by_search)
    attempts = []
    for method in methods:
        trial = Circuit()
        code = method(trial, Value(trial.word(len(value.bits)), value.offset), activation, fabric)
        trial.cells = live_cells(trial.cells, code)
        attempts.append((sum(map(fabric.area, trial.cells)), trial, code))
    _, trial, code = min(attempts, key=lambda attempt: attempt[0])
    return tuple(map(circuit.include(trial, value.bits), code))


def _by_comparators(circuit: Circuit, value: Value, activation: Activation, fabric: Fabric) -> Word:
    """One comparison per step. A bit of the code is the parity of the steps that toggle it."""
    modulus = 1 << len(value.bits)
    low, steps = activation.low, activation.steps
    wraps = (low - value.offset) % modulus + activation.high - low >= modulus
    bounds = [(step - value.offset) % modulus for step in steps]
    reached = [TRUE, *(reaches(circuit, value.bits, bound, fabric, wraps) for bound in bounds)]
    codes = np.append(0, activation.codes(np.array([low, *steps])))
    toggles = list(zip(reached, (codes[1:] ^ codes[:-1]).tolist(), strict=True))
    return tuple(
        fold(circuit, [at for at, changed in toggles if changed >> bit & 1], int.bit_count, fabric)
        for bit in range(activation.width)
    )


def _by_table(circuit: Circuit, value: Value, activation: Activation, fabric: Fabric) -> Word:
    """The low bits of the sum tell all reachable sums apart, even where they wrap."""
    bits = value.bits[: bits_for(activation.high - activation.low)]
    sums = np.arange(activation.low, activation.high + 1)
    values = np.full(1 << len(bits), ANY)
    values[(sums - value.offset % len(values)) % len(values)] = activation.codes(sums)
    return lookup(circuit, bits, values, activation.width, fabric)


def _by_search(circuit: Circuit, value: Value, activation: Activation, fabric: Fabric) -> Word:
    """Binary search: the bits found so far look up the next threshold to compare with."""
    assert activation.thresholds is not None
    if activation.table is not None:
        steps = Activation(activation.low, activation.high, tuple(activation.steps))
        entries = np.full(1 << steps.width, ANY)
        entries[: len(steps.steps) + 1] = activation.codes(np.array([steps.low, *steps.steps]))
        index = _by_search(circuit, value, steps, fabric)
        return lookup(circuit, index, entries, activation.width, fabric)
    low, span = activation.low, activation.high - activation.low
    size = bits_for(span + 1)
    total = Total(size)
    total.add(value, 0, 1)
    total.move_offset(low - 1)  # so that "exceeds threshold - low" means "reaches threshold"
    above = compress(circuit, total.columns, fabric)
    bounds = np.full(1 << activation.width, span + 1)
    known = activation.thresholds[: len(bounds) - 1]
    bounds[1 : len(known) + 1] = np.clip(np.array(known) - low, 0, span + 1)
    code: Word = ()
    for bit in reversed(range(activation.width)):
        bound = lookup(circuit, code, bounds[1 << bit :: 2 << bit], size, fabric)
        code = (exceeds(circuit, resized(above, size), bound, fabric), *code)
    return code
