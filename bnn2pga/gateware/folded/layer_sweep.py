"""The sweep of a layer: where its weights and constants lie, and the macros that use them."""

from dataclasses import dataclass
from functools import cached_property
from typing import assert_never

import numpy as np
from amaranth.utils import ceil_log2

from bnn2pga import limits
from bnn2pga.network import ActivationFunction, Ints, Linear

from ..lib.blocks import Store
from ..lib.macro import Macro
from .activations import Lookup, MultiplyShift, Search, SignBit, Way, Wired
from .layer import FoldedLayer
from .pe import Factors, Pe, processing_elements, shared_tree
from .sweep import READ_CLOCKS, Sweep

_GUESSED_CLOCKS = 5  # the usual latency of a macro


@dataclass(frozen=True, eq=False)
class LayerSweep(Sweep):
    """A dense layer or a convolution, whose raw sums become codes in this `way`."""

    layer: FoldedLayer
    way: Way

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
        if self.addresses > 1:
            return False
        terms = self.layer.terms
        size = sum(int(terms[name].sum()) * scan.source.bits for name, scan in self.scans.items())
        return size <= limits.TREE_BITS

    @property
    def is_possible(self) -> bool:
        """Whether the way and the loops suit each other."""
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
        return Store(self.pe * bits, self.addresses)

    @cached_property
    def pes(self) -> list[Pe]:
        """The PEs of a sweep that is no tree."""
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
        return processing_elements(sources, self.layer.top, self.pace.pipelining)

    @cached_property
    def tree(self) -> Macro:
        """Gives each channel's code if the way is `Wired`, else its raw sum."""
        layer, channels = self.layer, np.arange(self.shape[2]).reshape(1, 1, -1)
        weights, tops, bits = [], [], []
        for name, scan in self.scans.items():
            matrix = layer.matrices[name]
            weights.append(scan.arrange(matrix, channels, 0)[0, 0, 0])
            tops.append(np.resize(matrix.tops[scan.layout[0]], scan.simd))
            bits.append(np.full(scan.simd, scan.source.bits))
        activation: ActivationFunction = Linear(layer.excess)
        if isinstance(self.way, Wired):
            function = self.way.stairs.function(layer.excess)
            activation = function.folded(channels.ravel(), 0 * layer.excess)
        lanes = map(np.hstack, (weights, tops, bits))
        return shared_tree(*lanes, activation, self.result_bits, self.pace.pipelining)

    @property
    def result_bits(self) -> int:
        """Of what a PE hands on: a raw sum, or a code that needs no further work."""
        return self.bits if isinstance(self.way, Wired | SignBit) else self.layer.sum_bits

    @property
    def read_clocks(self) -> int:
        """A tree that has its whole input in registers reads them as they are."""
        is_dense = self.shape[:2] == (1, 1) and all(
            scan.window.image[:2] == scan.window.kernel == (1, 1) and scan.window.padding == (0, 0)
            for scan in self.scans.values()
        )
        if is_dense and self.is_tree and all(s.depth == 1 for s in self.buffers.values()):
            return 1
        return READ_CLOCKS

    @property
    def weight_clocks(self) -> int:
        """From an address to its weights. Where registers are free, one follows the slow ROM."""
        return 1 if self.pace.pipelining.registers_take_cells else 2

    @property
    def tree_clocks(self) -> int:
        if not self.pace.exact:
            return _GUESSED_CLOCKS
        return (self.tree if self.is_tree else self.pes[0].macro).latency

    @property
    def entries(self) -> int:
        """In a lane's ROMs: one for each word of each class of position."""
        rows, columns = (
            int(c.max()) + 1 for c in (self.layer.row_classes, self.layer.column_classes)
        )
        if rows * columns == 1:
            return self.pixel_words
        return rows << ceil_log2(columns) + ceil_log2(self.pixel_words)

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
        top = (1 << way.width) - 1
        return processing_elements([gains], top, self.pace.pipelining, has_addend=True)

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
