"""A layer in hardware, and what each part of it costs."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise
from math import prod
from operator import add
from typing import Any, assert_never

import numpy as np
from amaranth import Cat, Module, Value
from amaranth.utils import ceil_log2

from bnn2pga.gateware.folded.plan.sweep import Loop
from bnn2pga.gateware.folded.units.activations import LaneActivation, SignBit, Wired
from bnn2pga.gateware.folded.units.activations.lanes import LaneInputs
from bnn2pga.gateware.folded.units.buffers import SourceBuffer, windows_cost
from bnn2pga.gateware.folded.units.products.dsp import Fields
from bnn2pga.gateware.folded.units.products.pe import ProductCount, built_cost, guessed_cost
from bnn2pga.gateware.folded.units.sweep import (
    NOTICE_CLOCKS,
    SweepUnit,
    control_cost,
    serialiser_cost,
)
from bnn2pga.gateware.folded.units.unit import VALID, Parts, drive, stage_parts, unit_for
from bnn2pga.gateware.lib import ceil_div
from bnn2pga.gateware.lib.counters import Loops
from bnn2pga.gateware.lib.delay import delay, delay_flag
from bnn2pga.gateware.lib.macro import Instantiator
from bnn2pga.gateware.lib.memories import Words, rom, split_fields
from bnn2pga.gateware.lib.prices import Cost, Prices, total
from bnn2pga.names import identifiers
from bnn2pga.results.result import counted

from .shared_tree import guessed_tree_cost
from .sparse import read_sparse, sparse_cost
from .sweep import LayerSweep

# A tree with at most this many weighted bits is lowered and counted even in an estimate, since the
# guess is rough. `benchmarks/constants.py` lowers one of this size in about half a second.
_QUICK_TREE_BITS = 12_000
# For the Verilog, what the two kinds of adders give.
_TREE = "The layer's neurons, with their weights wired in: y has a result for each of them."
_PE = (
    "A PE: y is the sum of one step's products. The weights come as digits, each of which clears, "
    "passes or inverts its code."
)


@unit_for.register(LayerSweep)
class LayerUnit(SweepUnit):
    """Buffers, then PEs or a shared tree, accumulators, and an activation for each lane."""

    _sweep: LayerSweep

    @property
    def _summary(self) -> str:
        sweep = self._sweep
        matrices = list(sweep.layer.matrices.values())
        neurons = counted(len(matrices[0].weights), "neuron")
        inputs = counted(sum(matrix.weights[0].size for matrix in matrices), "weight")
        way = "A step reads codes (from_*) into a tree of adders, which has the weights wired in"
        if not sweep.is_tree:
            lanes = counted(sum(scan.simd for scan in sweep.scans.values()), "product")
            way = (
                f"A step reads codes (from_*) and a word of weights, for {counted(sweep.pe, 'PE')} "
                f"(pe*) of {lanes}"
            )
        if sweep.steps > 1:
            way += f", and {sweep.steps:,} steps make a sum (pe*_sum)"
        return (
            f"A layer of {neurons}, each with {inputs}. {way}. A negative weight inverts its "
            "input, and the constants below allow for that.\n"
            f"The code in result_data is {sweep.activation.summary}."
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        sweep = self._sweep
        activation = sweep.activation
        place = self.site.place
        loops = self._sequence(m)
        instantiate = self.instantiator(m)

        codes = self._read(m, loops)
        if sweep.is_tree:
            parts = self._tree(codes, instantiate)
        else:
            parts = self._pes(m, loops, codes, instantiate)

        if isinstance(activation, SignBit):
            results = activation.accumulate(
                m, sweep, loops, sweep.neurons, parts, place, sweep.weight_clocks
            )
        else:
            sums = [part[0] for part in parts]
            results = self._accumulate(m, loops, sums, sweep.result_bits, add)
        notice = self._announce(m, loops)
        due = delay_flag(m, notice, "due", comment="a word of sums comes in the next clock")
        word = self._serialise(m, loops, results)

        if isinstance(activation, LaneActivation):
            lanes = sweep.activation_lanes
            given = LaneInputs(word, due, lanes.entry(m, notice, due), place, instantiate)
            word = activation.build(m, lanes, given)
        valid = delay_flag(m, due, "valid", NOTICE_CLOCKS - 1 + sweep.activation_clocks, VALID)
        drive(m, self.result, Words(Cat(word), valid))
        return m

    def _read(self, m: Module, loops: Loops) -> list[list[Value]]:
        """A step's codes, by source and PE."""
        sweep = self._sweep
        codes = []
        for source, name in zip(sweep.scans, identifiers(sweep.scans), strict=True):
            buffer = SourceBuffer(m, sweep, source, loops, self.site.place, name)
            if buffer.scan.is_sparse:
                codes.append(read_sparse(sweep, buffer, self.sources[source]))
            else:
                codes.append([buffer.read_windows(self.sources[source])] * sweep.pe)
        return codes

    def _tree(self, codes: list[list[Value]], instantiate: Instantiator) -> list[list[Value]]:
        """Each PE's result, which is just one output of the tree."""
        sweep = self._sweep
        inputs = []
        for by_pe, scan in zip(codes, sweep.scans.values(), strict=True):
            for lane in scan.real_lanes.tolist():
                inputs.append(by_pe[0].word_select(lane, scan.source.bits))
        results = instantiate(sweep.tree, "tree", _TREE, codes=Cat(inputs))
        return [[results[neuron]] for neuron in sweep.neurons.ravel().tolist()]

    def _pes(
        self, m: Module, loops: Loops, codes: list[list[Value]], instantiate: Instantiator
    ) -> list[list[Value]]:
        """Each PE's part of a sum, and its carry of one bit or none."""
        sweep = self._sweep
        *weights, dsp_weights = self._weights(m, loops)
        parts = []
        for number, pe in enumerate(sweep.pes):
            lanes = Cat(by_pe[number] for by_pe in codes)
            name = f"pe{number}"
            parts.append(instantiate(pe.macro, name, _PE, codes=lanes, weights=weights[number]))
        if sweep.dsp is None:
            return parts
        clocks = sweep.dsp.ready - sweep.pes[0].macro.latency
        in_logic = [delay(m, part, f"pe{n}_part", clocks) for n, (part, _) in enumerate(parts)]
        wholes = sweep.dsp.add(m, instantiate, codes[0], dsp_weights, in_logic)
        return [[whole, Cat()] for whole in wholes]

    def _weights(self, m: Module, loops: Loops) -> list[Value]:
        """Each PE's stored bits and then the DSP blocks', in the clock of the step's codes."""
        sweep = self._sweep
        tables = [pe.stored for pe in sweep.pes]
        tables.append(sweep.dsp.stored if sweep.dsp else np.zeros((sweep.addresses, 0), np.uint8))
        clocks = sweep.read_clocks - sweep.weight_clocks
        stepping = delay_flag(m, loops.advance, "stepping", clocks)
        # The sweep's own counters are the address, if they are on time and leave no gaps.
        is_gapless = sweep.steps.bit_count() == 1 and sweep.counts.blocks == 1
        shares_counters = clocks == 0 and is_gapless and sweep.banks == 1
        placement = self.site.place(sweep.weight_store)
        firsts = [sweep.pe * bank // sweep.banks for bank in range(sweep.banks)]
        words = []
        for bank, (first, end) in enumerate(pairwise([*firsts, len(tables)])):
            if sweep.weight_strides:
                address_bits = ceil_log2(sweep.addresses)
                address = loops.offset(sweep.weight_strides, 0, address_bits, "weight_address")
                address = delay(m, address, "late_weight_address", clocks)
            elif shares_counters:
                address = Cat(loops.index[: Loop.COLUMN])
            else:
                address = Loops(m, [sweep.addresses], stepping, "weight_address").index[0]
            bits = np.hstack(tables[first:end])
            name = f"weights{bank or ''}"
            words.append(rom(m, address, bits, placement, name, sweep.weight_clocks))
        return split_fields(Cat(words), [table.shape[1] for table in tables])


@stage_parts.register
def _parts(sweep: LayerSweep, prices: Prices) -> Parts:
    buffers = Cost()
    for source, scan in sweep.scans.items():
        if scan.is_sparse:
            buffers += sparse_cost(sweep, source, prices)
        else:
            buffers += windows_cost(sweep, source, prices)
    return {
        "control": control_cost(sweep, prices),
        "buffers": buffers,
        "weights": _weights_cost(sweep, prices),
        "adders": _products_cost(sweep, prices) + _accumulator_cost(sweep, prices) * sweep.pe,
        "activation": activation_cost(sweep, prices),
    }


def _is_counted(sweep: LayerSweep) -> bool:
    """Whether the cost comes from netlists, and not from formulas."""
    return sweep.pace.exact or (sweep.is_tree and sweep.tree_bits <= _QUICK_TREE_BITS)


def _weights_cost(sweep: LayerSweep, prices: Prices) -> Cost:
    bank = replace(sweep.weight_store, width=ceil_div(sweep.weight_store.width, sweep.banks))
    return (prices.memory(bank) + prices.counter(bank.depth)) * sweep.banks


def _products_cost(sweep: LayerSweep, prices: Prices) -> Cost:
    """From a step's codes and weights to each PE's part of a sum."""
    if sweep.is_tree:
        if _is_counted(sweep):
            return prices.macro(sweep.tree)
        return total(
            guessed_tree_cost(sweep.layer.matrices[source].terms, scan.source.bits, prices)
            for source, scan in sweep.scans.items()
        )
    if _is_counted(sweep):
        cost = built_cost(sweep.pes, prices)
    else:
        cost = guessed_cost(list(_expected_products(sweep)), sweep.addresses, prices) * sweep.pe
    if sweep.dsp_lanes and sweep.fields:
        cost += _dsp_cost(sweep, sweep.fields, prices)
    return cost + prices.registers(sweep.weight_store.width * (sweep.weight_clocks - 1))


def _expected_products(sweep: LayerSweep) -> Iterator[ProductCount]:
    """For each source and digit, a PE's products in which that digit is not 0 at every step.

    Pruning leaves whole inputs without weights, so each input channel has its own density.
    """
    in_dsps = sweep.dsp_lanes
    for source, scan in sweep.scans.items():
        matrix = sweep.layer.matrices[source]
        layout = scan.layout
        copies = (sweep.live_lanes(source) - in_dsps) / scan.word_lanes  # of a word's lanes
        in_dsps = 0  # only the first source has any
        steps = sweep.addresses * prod(scan.counts) / sweep.steps
        for digit, densities in zip(matrix.digits.digits, matrix.densities, strict=True):
            zero_chance = np.where(layout < 0, 1, 1 - densities[layout % len(densities)])
            always_zero = zero_chance.prod(axis=0) ** (steps / len(layout))
            yield ProductCount(digit, scan.source.bits, float((1 - always_zero).sum()) * copies)


def _dsp_cost(sweep: LayerSweep, fields: Fields, prices: Prices) -> Cost:
    """The blocks, each PE's adders behind them, and the sum of the inverted codes."""
    lanes = sweep.dsp_lanes
    width = sweep.layer.sum_bits
    if sweep.pace.exact and sweep.dsp:
        per_pe = prices.macro(sweep.dsp.products) + prices.macro(sweep.dsp.total)
        codes = prices.macro(sweep.dsp.codes)
    else:
        bits = sweep.first_scan.source.bits
        per_pe = prices.compressor(lanes * fields.product_bits + 2 * width, fields.product_bits + 2)
        codes = prices.compressor((lanes - 1) * bits, bits + 2)
    per_pe += prices.registers(width) + Cost(flip_flops=lanes * fields.product_bits)
    if sweep.first_scan.is_sparse:
        codes *= sweep.pe
    return per_pe * sweep.pe + codes + Cost(dsps=lanes * fields.blocks(sweep.pe))


def _accumulator_cost(sweep: LayerSweep, prices: Prices) -> Cost:
    """From one PE's parts to its share of a word of results."""
    bits = sweep.result_bits
    cost = Cost()
    if isinstance(sweep.activation, SignBit):
        cost = sweep.activation.accumulator_cost(sweep, prices)
    elif sweep.steps > 1:
        cost = prices.adder(bits)
        if not prices.pipelining.registers_take_cells:
            cost += Cost(flip_flops=bits)  # the accumulator's second register
    return cost + serialiser_cost(sweep, bits, prices)


def activation_cost(sweep: LayerSweep, prices: Prices) -> Cost:
    activation = sweep.activation
    match activation:
        case LaneActivation():
            lanes = sweep.activation_lanes
            return activation.cost(lanes, prices) + lanes.entry_cost(prices)
        case SignBit():
            return activation.starts_cost(sweep, prices)
        case Wired():
            if _is_counted(sweep):
                return Cost()  # it is part of the tree's netlist
            return activation.guessed_cost(prices) * sweep.shape[2]
    assert_never(activation)
