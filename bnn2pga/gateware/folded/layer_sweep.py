"""The sweep of a layer: where its weights and constants lie, and the macros that use them."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import assert_never

import numpy as np
from amaranth.utils import ceil_log2

from bnn2pga import limits
from bnn2pga.network import ActivationFunction, Ints, Linear
from bnn2pga.targets import family_for

from ..lib import ceil_div
from ..lib.blocks import Store
from ..lib.macro import Macro
from .activations import Lookup, MultiplyShift, Search, SignBit, Way, Wired
from .dsp import DspProducts, Fields
from .layer import FoldedLayer
from .pe import Factors, Pe, PePorts, processing_elements
from .shared_tree import shared_tree
from .sweep import Sweep

_GUESSED_CLOCKS = 5  # the usual latency of a macro
# Addresses at which a ROM's column is one LUT, and there are too many kinds to reach every PE.
_TANGLED = range(7, 17)
_WIDE_ROM, _BANK_BITS = 2048, 192
_SPARSE_PES = 64  # the most that have a buffer each
_DIRECT_PES = 4  # more would slow a block RAM's output beyond that of their weights


@dataclass(frozen=True, eq=False)
class LayerSweep(Sweep):
    """A dense layer or a convolution, whose raw sums become codes in this `way`.

    The first `dsp_lanes` lanes of its first source are multiplied in DSP blocks.
    """

    layer: FoldedLayer
    way: Way
    dsp_lanes: int = 0

    @property
    def folding(self) -> tuple[object, ...]:
        return *super().folding, self.way

    @property
    def addresses(self) -> int:
        """The different sets of weights that the PEs go through."""
        return self.steps * self.counts.folds * self.counts.blocks

    @cached_property
    def is_tree(self) -> bool:
        """Whether the weights never change, so that the neurons can share adders."""
        widest = max(scan.source.bits for scan in self.scans.values())
        is_small = self.tree_bits <= limits.TREE_BITS // 2  # the rest is for its outputs
        return self.addresses == 1 and is_small and 1 << widest <= limits.LEVELS

    @cached_property
    def tree_bits(self) -> int:
        """The bits that one position's sums add up, before any sharing."""
        terms = self.layer.terms
        return sum(int(terms[name].sum()) * scan.source.bits for name, scan in self.scans.items())

    @property
    def is_sparse(self) -> bool:
        return any(scan.kept for scan in self.scans.values())

    @property
    def is_possible(self) -> bool:
        """Whether the way and the loops suit each other."""
        if self.is_sparse and (self.addresses == 1 or self.pe > _SPARSE_PES):
            return False
        if isinstance(self.way, Wired):
            return self.is_tree
        return self.steps > 1 or not isinstance(self.way, SignBit)

    @cached_property
    def neurons(self) -> Ints:
        """The channel that each PE works on, as `(blocks, folds, PEs)`."""
        _, folds, blocks, *_ = self.counts
        per_block = self.shape[2] // blocks
        # Spare places repeat the last neuron, which can then never win a class from it.
        neurons = np.minimum(np.arange(folds * self.pe), per_block - 1)
        return np.add.outer(np.arange(blocks) * per_block, neurons.reshape(folds, -1))

    def live_lanes(self, source: str) -> int:
        """How many of a source's lanes each PE multiplies; groups can leave some out."""
        scan, depth = self.scans[source], self.layer.matrices[source].weights.shape[-1]
        if self.counts.folds == 1 and scan.counts[0] == 1:
            return min(scan.word_lanes, depth) * scan.simd // scan.word_lanes
        return scan.simd

    @cached_property
    def weight_store(self) -> Store:
        matrices = self.layer.matrices.items()
        bits = sum(self.live_lanes(name) * matrix.digits.stored_bits for name, matrix in matrices)
        return Store(self.pe * (bits + self.layer.sum_bits * bool(self.dsp_lanes)), self.addresses)

    @property
    def banks(self) -> int:
        """How many ROMs hold the weights, each for some of the PEs and with its own counter.

        A shallow ROM has columns that are equal by chance, and synthesis builds those once. In a
        wide one, that ties all PEs together with more wires than can be routed.
        """
        width = self.weight_store.width
        is_split = self.addresses in _TANGLED and width >= _WIDE_ROM and not self.dsp_lanes
        return min(self.pe, ceil_div(width, _BANK_BITS)) if is_split else 1

    def visit_bits(self, source: str) -> list[int]:
        """The fields of a sparse step: the word's offset, then the loops that a mask depends on."""
        scan = self.scans[source]
        padded = (scan.is_padded(axis, self.shape[axis]).any() for axis in (1, 0))
        masked = zip(scan.counts, (scan.layout.min() < 0, *padded), strict=True)
        reach = int(np.dot(np.subtract(scan.counts, 1), scan.strides)) + 1
        offset = min(reach, self.buffers[source].depth)
        return [ceil_log2(offset), *(ceil_log2(count) * bool(is_read) for count, is_read in masked)]

    def visit_store(self, source: str) -> Store:
        """The ROM that tells each PE of a sparse scan where to read."""
        offset, *loops = self.visit_bits(source)
        is_repeat = self.scans[source].window.kernel == (1, 1)
        return Store(self.pe * (offset + sum(loops) * (not is_repeat)), self.addresses)

    @cached_property
    def _factors(self) -> list[Factors]:
        sources = []
        for name, scan in self.scans.items():
            matrix = self.layer.matrices[name]
            filler, idle = matrix.digits.filler, (0, self.steps - scan.steps)
            weights = scan.arrange(matrix, self.neurons, filler)
            weights = np.pad(
                weights, [(0, 0), (0, 0), idle, (0, 0), (0, 0)], constant_values=filler
            )
            weights = weights.reshape(-1, self.pe, scan.simd)
            sources.append(Factors(scan.source.bits, weights, matrix.digits))
        return sources

    @cached_property
    def pes(self) -> list[Pe]:
        """The PEs of a sweep that is no tree."""
        first, *others = self._factors
        in_logic = np.arange(first.weights.shape[2]) >= self.dsp_lanes
        sources = [replace(first, weights=first.weights * in_logic), *others]
        ports = PePorts(
            self.layer.top, has_carry=isinstance(self.way, SignBit) and not self.dsp_lanes
        )
        return processing_elements(sources, ports, self.pace.pipelining)

    @cached_property
    def fields(self) -> Fields | None:
        """How DSP blocks would take the first source's products, if they can."""
        name, scan = next(iter(self.scans.items()))
        low, high = self.layer.matrices[name].range
        block_bits = family_for(self.pace.pipelining.target).inferred_costs.dsp_bits
        fields = Fields.of(low, high, scan.source.bits, block_bits)
        if fields and scan.kept:  # no two PEs have the same code
            fields = fields._replace(pes=1)
        # A tool drops a block whose weights never change, and groups leave many of those.
        is_full = self.addresses > 1 and self.live_lanes(name) == scan.simd
        return fields if fields and is_full and fields.blocks(self.pe) else None

    @cached_property
    def dsp(self) -> DspProducts | None:
        if not self.dsp_lanes or not self.fields:
            return None
        first, clocks = self._factors[0], self.pes[0].macro.latency
        factors = replace(first, weights=first.weights[..., : self.dsp_lanes])
        return DspProducts.of(factors, self.fields, self.layer.top, clocks, self.pace.pipelining)

    @property
    def tree(self) -> Macro:
        """From the scans' `real_lanes` to each channel's code if `Wired`, else its raw sum."""
        is_wired = isinstance(self.way, Wired)
        if is_wired not in self.layer.trees:
            self.layer.trees[is_wired] = self._lowered()
        return self.layer.trees[is_wired]

    def _lowered(self) -> Macro:
        layer, channels = self.layer, np.arange(self.shape[2]).reshape(1, 1, -1)
        weights, tops, bits = [], [], []
        for name, scan in self.scans.items():
            matrix, real = layer.matrices[name], scan.real_lanes
            weights.append(scan.arrange(matrix, channels, 0)[0, 0, 0][:, real])
            tops.append(np.resize(matrix.tops, len(real)))
            bits.append(np.full(len(real), scan.source.bits))
        activation: ActivationFunction = Linear(layer.excess)
        if isinstance(self.way, Wired):
            function = self.way.stairs.function(layer.excess)
            activation = function.folded(channels.ravel(), 0 * layer.excess)
        return shared_tree(
            np.hstack(weights),
            np.hstack(tops),
            np.hstack(bits),
            activation,
            self.result_bits,
            self.pace.pipelining,
        )

    @property
    def result_bits(self) -> int:
        """Of what a PE hands on: a raw sum, or a code that needs no further work."""
        return self.bits if isinstance(self.way, Wired | SignBit) else self.layer.sum_bits

    @cached_property
    def address_clocks(self) -> int:
        """One counter gives the address, if a sum just reads one pixel's words in their order.

        A sparse sum has its addresses in a ROM.
        """
        if self.is_sparse:
            return 1 + self.weight_clocks
        is_direct = not self.single_ported and all(
            scan.is_pointwise(self.shape) and scan.steps == self.steps
            for scan in self.scans.values()
        )
        return int(self.is_tree or not is_direct)

    @cached_property
    def buffer_clocks(self) -> int:
        """A tree that has its whole input in registers reads them as they are."""
        is_plain = self.is_tree and all(
            scan.is_pointwise(self.shape) for scan in self.scans.values()
        )
        is_plain &= not self.single_ported
        return int(not is_plain or any(store.depth > 1 for store in self.buffers.values()))

    @cached_property
    def mask_clocks(self) -> int:
        """Where registers take cells, a few PEs that need no mask read the buffer directly."""
        is_direct = not self.address_clocks and self.pe <= _DIRECT_PES
        is_whole = all(scan.layout.min() >= 0 for scan in self.scans.values())
        if is_direct and is_whole and self.pace.pipelining.registers_take_cells:
            return 0
        return self.buffer_clocks

    @property
    def weight_clocks(self) -> int:
        """From an address to its weights. Where registers are free, one follows the slow ROM."""
        return 1 if self.pace.pipelining.registers_take_cells else 2

    @property
    def tree_clocks(self) -> int:
        if not self.pace.exact:
            return _GUESSED_CLOCKS
        return (self.tree if self.is_tree else self.dsp or self.pes[0].macro).latency

    @property
    def entries(self) -> int:
        """In a lane's ROMs: one for each word of each class of position."""
        rows, columns = (
            int(c.max()) + 1 for c in (self.layer.row_classes, self.layer.column_classes)
        )
        if rows * columns == 1:
            return self.pixel_words
        return rows << int(ceil_log2(columns) + ceil_log2(self.pixel_words))

    def by_entry(self, constants: Ints) -> Ints:
        """`(row class, column class, channel, ...)` as `(entry, lane, ...)`."""
        rows, columns, _, *rest = constants.shape
        words = self.pixel_words
        if rows * columns > 1:
            words, columns = 1 << ceil_log2(words), 1 << ceil_log2(columns)
        constants = constants.take(np.arange(words * self.lanes), axis=2, mode="clip")
        return constants.take(np.arange(columns), axis=1, mode="clip").reshape(
            -1, self.lanes, *rest
        )

    @property
    def activation_stores(self) -> list[Store]:
        """One lane's ROMs, or for a `SignBit` the one of all PEs."""
        match way := self.way:
            case Wired():
                return []
            case SignBit():
                return [Store(self.pe * way.width, self.counts.folds * self.counts.blocks)]
            case Lookup():
                return [Store(self.bits, self.entries << self.layer.sum_bits)]
            case Search():
                steps = [Store(way.step_bits, self.entries << n) for n in range(way.levels)]
                table = Store(self.bits, self.entries << way.levels)
                return steps if way.stairs.table is None else [*steps, table]
            case MultiplyShift():
                gain_bits = way.digits.stored_bits * bool(np.ptp(way.gains))
                return [Store(gain_bits + way.width * bool(np.ptp(way.offsets)), self.entries)]
        assert_never(way)

    @cached_property
    def multipliers(self) -> list[Pe]:
        """Each lane's `gain·raw + addend`, for a `MultiplyShift`."""
        way = self.way
        assert isinstance(way, MultiplyShift)
        gains = Factors(self.layer.sum_bits, self.by_entry(way.gains)[..., None], way.digits)
        ports = PePorts((1 << way.width) - 1, has_addend=True)
        return processing_elements([gains], ports, self.pace.pipelining)

    @property
    def activation_clocks(self) -> int:
        match way := self.way:
            case Wired() | SignBit():
                return 0
            case Lookup():
                return 2
            case Search():
                return 2 * way.levels - 1 + 2 * (way.stairs.table is not None)
            case MultiplyShift():
                clocks = self.multipliers[0].macro.latency if self.pace.exact else _GUESSED_CLOCKS
                return clocks + (way.clamp is not None)
        assert_never(way)
