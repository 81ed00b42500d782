"""Constant matrix-vector multiplication: the sums of a weight matrix, with their work shared."""

from dataclasses import dataclass
from graphlib import TopologicalSorter
from typing import NamedTuple

import networkx as nx
import numpy as np

from bnn2pga.network import Ints, bits_for

from .compressor import compress
from .csd import digit_count
from .cse import Sum, Term, share_words
from .fabric import Fabric
from .full_adders import share_full_adders
from .netlist import FALSE, TRUE, Cell, Circuit, Literal, Word
from .parents import choose_parents

Ranges = dict[int, tuple[int, int]]  # lowest and highest value, by sum
_LEAST_INPUTS = 32  # of a region; with fewer, its partial sums cost more than its wires save


class Value(NamedTuple):
    """A number: `offset + Σ 2^k·bits[k]`, modulo `2^width` of whoever asked for it."""

    bits: Word
    offset: int


class Need(NamedTuple):
    """A sum is wanted modulo `2^width`; with `offset`, as bits that have just that offset."""

    width: int
    offset: int | None = None


@dataclass(frozen=True)
class Attempt:
    """The settings of one attempt.

    `max_depth` bounds the chain of neurons that derive from one another, and `least_gain` is the
    number of bits that a common subexpression must save.
    """

    max_depth: int
    least_gain: float
    seed: int = 0


class Derivation(NamedTuple):
    """Sums as they were built, with the bits and adders that nothing reads; the proof needs all."""

    adders: list[Cell]
    terms: list[Sum]  # of the rows, and then of the words that they share
    values: dict[int, Value]  # by index in `terms`, each after those that it reads
    regions: int = 1


def build_sums(
    circuit: Circuit,
    inputs: list[Word],
    tops: Ints,
    weights: Ints,
    needs: list[Need],
    fabric: Fabric,
    attempt: Attempt,
) -> Derivation:
    """Each row's `Σ weight·input`, where input `i` takes the values `0..tops[i]`."""
    first_cell = len(circuit.cells)
    bits = np.array([len(word) for word in inputs])
    widths = np.array([need.width for need in needs])
    fabric = fabric.for_words(int(bits.min()), int(widths.min()))
    if bits.max() == 1 and np.count_nonzero(weights) <= len(bits):  # no input has two readers
        fabric = fabric.for_popcounts()
    if len(regions := _regions(weights, bits, fabric)) == 1:
        sums, known = _shared(weights, tops, bits, widths, attempt), _spans(weights, tops)
        order = list(TopologicalSorter(_reads(sums)).static_order())
    else:
        sums, known = _by_region(weights, tops, bits, regions, attempt)
        # Region by region, and the totals last.
        rows = sorted(known, key=lambda row: row < len(weights))
        order = list(nx.dfs_postorder_nodes(nx.DiGraph({-1: rows} | _reads(sums)), -1))[:-1]
    ranges = _ranges(sums, order, known, tops)
    moduli = [need.width for need in needs] + [0] * (len(sums) - len(needs))
    for row in reversed(order):
        for other, shift, _ in sums[row].sums:
            moduli[other] = max(moduli[other], moduli[row] - shift)

    totals = [Total(width) for width in moduli]
    for total, own in zip(totals, sums, strict=True):
        for index, shift, sign in own.inputs:
            total.add(Value(inputs[index], 0), shift, sign)
    share_full_adders(circuit, [t.columns for t in totals], fabric.bit_price, fabric.paired)

    values: dict[int, Value] = {}
    for row in order:
        total = totals[row]
        for other, shift, sign in sums[row].sums:
            total.add(values[other], shift, sign)
        if row < len(needs) and (offset := needs[row].offset) is not None:
            total.move_offset(offset)
        total.narrow(*ranges[row])
        values[row] = Value(compress(circuit, total.columns, fabric), total.offset)
    return Derivation(circuit.cells[first_cell:], sums, values, len(regions))


def _reads(sums: list[Sum]) -> dict[int, list[int]]:
    return {row: [term.operand for term in own.sums] for row, own in enumerate(sums)}


def _shared(weights: Ints, tops: Ints, bits: Ints, widths: Ints, attempt: Attempt) -> list[Sum]:
    """One sum per row, then the words that they share."""
    rng = np.random.default_rng(attempt.seed)
    parents, signs = choose_parents(weights, bits, widths, attempt.max_depth, rng)
    differences = weights - signs[:, None] * weights[parents % len(weights)]
    sums = share_words(differences, tops, bits, attempt.least_gain)
    for row in np.flatnonzero(signs).tolist():
        sums[row].sums.append(Term(int(parents[row]), 0, int(signs[row])))
    return sums


def _regions(weights: Ints, bits: Ints, fabric: Fabric) -> list[Ints]:
    """The inputs, in runs of about equal work."""
    work = np.cumsum(digit_count(weights).sum(axis=0) * bits)
    count = max(1, min(round(work[-1] / fabric.region_bits), len(bits) // _LEAST_INPUTS))
    ends = np.searchsorted(work, work[-1] * np.arange(1, count) / count)
    return [region for region in np.split(np.arange(len(bits)), ends) if len(region)]


def _by_region(
    weights: Ints, tops: Ints, bits: Ints, regions: list[Ints], attempt: Attempt
) -> tuple[list[Sum], Ranges]:
    """Each row as the total of its regions' sums, which share work only within a region."""
    sums, known = [Sum() for _ in weights], _spans(weights, tops)
    for region in regions:
        first, start = len(sums), int(region[0])
        spans = _spans(weights[:, region], tops[region])
        widths = np.array([bits_for(high - low) for low, high in spans.values()])
        for own in _shared(weights[:, region], tops[region], bits[region], widths, attempt):
            inputs = [term._replace(operand=start + term.operand) for term in own.inputs]
            shared = [term._replace(operand=first + term.operand) for term in own.sums]
            sums.append(Sum(inputs, shared))
        for row, span in spans.items():
            sums[row].sums.append(Term(first + row, 0, 1))
            known[first + row] = span
    return sums, known


def _spans(weights: Ints, tops: Ints) -> Ranges:
    lows, highs = (np.minimum(weights, 0) @ tops).tolist(), (np.maximum(weights, 0) @ tops).tolist()
    return dict(enumerate(zip(lows, highs, strict=True)))


def _ranges(sums: list[Sum], order: list[int], known: Ranges, tops: Ints) -> Ranges:
    ranges, top = dict(known), tops.tolist()
    for row in order:
        if row not in ranges:
            parts = [((0, top[index]), shift, sign) for index, shift, sign in sums[row].inputs]
            parts += [(ranges[index], shift, sign) for index, shift, sign in sums[row].sums]
            ends = [sorted(sign * end << shift for end in span) for span, shift, sign in parts]
            ranges[row] = sum(low for low, _ in ends), sum(high for _, high in ends)
    return ranges


class Total:
    """A sum in the making: `offset` plus columns of bits, modulo `2^len(columns)`."""

    def __init__(self, width: int) -> None:
        self.columns: list[list[Literal]] = [[] for _ in range(width)]
        self.offset = 0

    def add(self, value: Value, shift: int, sign: int) -> None:
        self.offset += sign * value.offset << shift
        for place, literal in enumerate(value.bits[: max(0, len(self.columns) - shift)], shift):
            if literal in (FALSE, TRUE):
                self.offset += sign * literal << place
            elif sign > 0:
                self.columns[place].append(literal)
            else:  # -b = (not b) - 1
                self.columns[place].append(literal ^ 1)
                self.offset -= 1 << place

    def move_offset(self, offset: int) -> None:
        """Add the constant that makes the offset `offset`."""
        for place, column in enumerate(self.columns):
            if (self.offset - offset) >> place & 1:
                column.append(TRUE)
        self.offset = offset

    def narrow(self, low: int, high: int) -> None:
        """Drop the top columns, if fewer bits hold every sum in `low..high` without wrapping."""
        for width in range((high - low).bit_length(), len(self.columns)):
            first = (low - self.offset) % (1 << width)
            if first + high - low < 1 << width:
                del self.columns[width:]
                self.offset = low - first
                return
