"""A layer's numbers, as the folded hardware stores them."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import assert_never

import numpy as np
from numpy.typing import NDArray

from bnn2pga.cells.csd import digit_count
from bnn2pga.network import Ints, Linear, Network, Table, Thresholds, Window, bits_for
from bnn2pga.network.tiled import Tiled, by_class

from ..lib.macro import Macro
from .activations import RawSteps, Way, linear_way, stepped_ways
from .digits import Digits


@dataclass(frozen=True, eq=False)
class Matrix:
    """One edge's weights, as `(channels, kernel height, kernel width, depth)`.

    `tops` has the largest code of each channel of the source.
    """

    weights: Ints
    digits: Digits
    tops: Ints
    # The most steps that a neuron needs without its zeros, for each layout of the words so far.
    sparse_steps: dict[tuple[int, int, int], int] = field(default_factory=dict)

    @cached_property
    def density(self) -> float:
        """The share of the weights that are not 0."""
        return int(np.count_nonzero(self.weights)) / self.weights.size

    @cached_property
    def range(self) -> tuple[int, int]:
        """The least and the largest weight, with that of a spare lane."""
        filler = self.digits.filler
        return int(self.weights.min(initial=filler)), int(self.weights.max(initial=filler))

    @cached_property
    def densities(self) -> list[NDArray[np.float64]]:
        """For each digit and input channel, the share of the weights in which it is not 0."""
        return [(part != 0).mean(axis=(0, 1, 2)) for part in self.digits.split(self.weights)]


@dataclass(frozen=True, eq=False)
class FoldedLayer:
    """The hardware forms a raw sum in `0..top`; the layer's own is `gain·(raw - excess)`.

    Each channel has its gain, the common factor of its weights, and its `excess`, which comes from
    inverting inputs instead of negating them. `ways` are the circuits that can turn raw sums into
    codes. Rows and columns of an image whose constants are the same share a class.
    """

    matrices: dict[str, Matrix]
    top: int
    excess: Ints
    bits: int
    ways: list[Way]
    row_classes: Ints
    column_classes: Ints
    # Its shared trees with and without the activation, once lowered; all its sweeps reuse them.
    trees: dict[bool, Macro] = field(default_factory=dict)

    @classmethod
    def of(cls, network: Network, name: str) -> "FoldedLayer":
        layer, bits = network.layers[name], network.bits(name)
        channels = layer.shape[-1]
        edges = network.sources(name)
        rows = {s: np.asarray(edge.weights).reshape(channels, -1) for s, edge in edges.items()}
        gains = np.maximum(np.gcd.reduce(np.hstack(list(rows.values())), axis=1), 1)
        matrices, excess, most = {}, np.zeros(channels, np.int64), np.zeros(channels, np.int64)
        for source, edge in edges.items():
            weights = rows[source] // gains[:, None]
            shaped = weights.reshape(channels, *(edge.window.kernel if edge.window else (1, 1)), -1)
            depth = edge.window.image[2] if edge.window else shaped.shape[-1]
            digits = Digits.of(weights, with_zero=depth > shaped.shape[-1])
            tops = _tops(network.tiled_range(source), edge.window)
            matrices[source] = Matrix(shaped, digits, tops)
            added, largest = digits.reach(weights, network.bits(source))
            excess += added
            most += largest
        top = int(most.max())

        def raw(sums: Ints) -> Ints:
            """The least raw sums that reach these."""
            least: Ints = excess[:, None] - -sums // gains[:, None]
            return np.clip(least, 0, top + 1)

        activation, *lines = by_class(layer)
        match activation:
            case Linear(bias):
                constants, row_classes, columns = _merged(
                    (bias - gains * excess)[..., None], *lines
                )
                ways: list[Way] = [linear_way(gains, constants[..., 0], bits)]
                return cls(matrices, top, excess, bits, ways, row_classes, columns)
            case Thresholds(steps):
                count = min(steps.shape[-1], network.top(name))
                constants = raw(steps[..., :count])
            case Table(steps, codes):
                count = steps.shape[-1]
                constants = np.concatenate([raw(steps), codes % (1 << bits)], axis=-1)
            case _:
                assert_never(activation)
        constants, row_classes, columns = _merged(constants, *lines)
        low, high = (raw(end[:, None])[:, 0] for end in network.channel_sum_range(name))
        table = constants[..., count:] if isinstance(activation, Table) else None
        stairs = RawSteps(constants[..., :count], table, low, high, top, bits)
        return cls(matrices, top, excess, bits, stepped_ways(stairs), row_classes, columns)

    @property
    def sum_bits(self) -> int:
        return bits_for(self.top)

    @cached_property
    def terms(self) -> dict[str, Ints]:
        """Per source, the CSD digits that are not 0, for each tap and input of one position."""
        return {s: digit_count(m.weights).sum(axis=0).ravel() for s, m in self.matrices.items()}


def _tops(ranges: Tiled, window: Window | None) -> Ints:
    """The largest code of each channel that a layer sees in a source."""
    tops: Ints = ranges.seen_as(window.image).core[1].max((0, 1)) if window else ranges.flat[1]
    return tops


def _merged(constants: Ints, rows: Ints, columns: Ints) -> tuple[Ints, Ints, Ints]:
    """The same constants and classes of rows and columns, with equal classes as one."""
    merged = Tiled.of(constants[None])
    if merged.core.shape[1:3] == (1, 1):
        rows, columns = rows[:1], columns[:1]  # nothing has to count the positions
    return merged.core[0], merged.rows[rows], merged.columns[columns]
