"""The nodes and edges of a network.

Every node gives a flat vector of unsigned codes. Images are flat in the order height, width,
channel; a one-dimensional signal is an image of height 1.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from math import prod
from typing import NamedTuple, assert_never

import numpy as np
from numpy.typing import NDArray

from .activations import ActivationFunction, Linear, Table, Thresholds
from .activations import Ints as Ints

Floats = NDArray[np.float64]
Bools = NDArray[np.bool_]


@dataclass(frozen=True, eq=False)
class _Node:
    shape: tuple[int, ...]

    @property
    def size(self) -> int:
        return prod(self.shape)


@dataclass(frozen=True, eq=False)
class Input(_Node):
    """One input tensor of the model; `shape` has no batch axis.

    `scale`, `offset`, `cuts` and `names` are in the model's flattened order. A code stands for the
    value `offset + scale·code`. Where the model quantises its own input, `cuts` holds the lowest
    value of each code above 0, as `(1 or size, levels - 1)`. Otherwise a value must lie on the
    grid, unless `rounds` is set. The node's element `k` is the model's element `order[k]`.

    An input with `cuts` can have three more fields, each with an entry per element. Where `missing`
    is true, NaN has the code 0. The text `categories[i][k]` stands for the value `k`. `wrap` holds
    a start and a period (0 for none), into which a value wraps around before it meets the cuts.
    """

    levels: int
    scale: Floats
    offset: Floats
    cuts: Floats | None = None
    rounds: bool = False
    order: Ints | None = None
    names: tuple[str, ...] | None = None
    missing: Bools | None = None
    categories: tuple[tuple[str, ...], ...] | None = None
    wrap: Floats | None = None

    @property
    def model_order(self) -> Ints:
        return np.arange(self.size) if self.order is None else self.order


@dataclass(frozen=True, eq=False)
class Layer(_Node):
    """Neurons: dense with shape `(neurons,)`, or a convolution with `(height, width, channels)`.

    A neuron's sum is `Σ weight·code` over all incoming edges, and its code is a function of that
    sum: the `activation`. Exactly one of `thresholds`, `bias` and `table` gives it, per channel or
    per element with the layer's whole shape. A convolution can also have it by class of position:
    the pixel at `y, x` then takes the entry at `row_classes[y], column_classes[x]`.

    `written` is only for display. It holds each Boolean neuron's unit and bias as a person wrote
    them: the neuron fires where `unit·sum + bias > 0`.
    """

    thresholds: Ints | None = None
    bias: Ints | None = None
    names: tuple[str, ...] | None = None
    table: Table | None = None
    written: Floats | None = None
    row_classes: Ints | None = None
    column_classes: Ints | None = None

    @classmethod
    def of(
        cls,
        shape: tuple[int, ...],
        activation: ActivationFunction,
        names: tuple[str, ...] | None = None,
    ) -> "Layer":
        """The layer with this activation."""
        match activation:
            case Thresholds(steps):
                return cls(shape, thresholds=steps, names=names)
            case Linear(bias):
                return cls(shape, bias=bias, names=names)
            case Table():
                return cls(shape, table=activation, names=names)
        assert_never(activation)

    @property
    def activation(self) -> ActivationFunction:
        """Per channel or per element."""
        stored, rows, columns = self.stored_activation, self.row_classes, self.column_classes
        if rows is None or columns is None:
            return stored
        return stored.changed(lambda constants: constants[rows[:, None], columns])

    @property
    def stored_activation(self) -> ActivationFunction:
        if self.thresholds is not None:
            return Thresholds(self.thresholds)
        if self.bias is not None:
            return Linear(self.bias)
        assert self.table is not None
        return self.table

    @property
    def is_convolution(self) -> bool:
        return len(self.shape) == 3


@dataclass(frozen=True, eq=False)
class Pool(_Node):
    """The largest code in each window, or the smallest where `is_max[channel]` is false."""

    is_max: Bools


@dataclass(frozen=True, eq=False)
class Output(_Node):
    """One output tensor. Its edges pick `size` codes, which stand for `offset + scale·code`.

    With `is_class` it gives one code instead: the index of the largest picked code, the lowest
    index on a tie. `labels` are the model's own names for those indices.
    """

    scale: Floats
    offset: Floats
    is_class: bool = False
    labels: tuple[int | float | str, ...] | None = None
    names: tuple[str, ...] | None = None


Node = Input | Layer | Pool | Output


def kind_of(node: Node) -> str:
    """A word for the node: input, dense, convolution, pool, output or class."""
    match node:
        case Input():
            return "input"
        case Layer():
            return "convolution" if node.is_convolution else "dense"
        case Pool():
            return "pool"
        case Output():
            return "class" if node.is_class else "output"
    assert_never(node)


def element_names(node: Node) -> tuple[str, ...] | None:
    """The names that the model gives the node's elements, if any."""
    return None if isinstance(node, Pool) else node.names


@dataclass(frozen=True)
class Window:
    """How a kernel slides over a source, whose flat codes are seen as `image`.

    `padding` is the top and left padding; the target's shape implies the rest. A padded place adds
    nothing to a sum and takes no part in a pool.
    """

    image: tuple[int, int, int]
    kernel: tuple[int, int]
    stride: tuple[int, int] = (1, 1)
    dilation: tuple[int, int] = (1, 1)
    padding: tuple[int, int] = (0, 0)

    def places(self, axis: int, count: int) -> Ints:
        """The image's row or column under each tap, as `(count, taps)`, with -1 for padding."""
        taps = np.arange(self.kernel[axis]) * self.dilation[axis] - self.padding[axis]
        places = np.arange(count)[:, None] * self.stride[axis] + taps
        return np.where((places >= 0) & (places < self.image[axis]), places, -1)

    def pixels(self, height: int, width: int) -> Ints:
        """The source pixel under each tap, as `(height·width, taps)`, with -1 for padding."""
        rows, columns = self.places(0, height)[:, None, :, None], self.places(1, width)[:, None, :]
        inside = (rows >= 0) & (columns >= 0)
        return np.where(inside, rows * self.image[1] + columns, -1).reshape(height * width, -1)

    def taps(self, height: int, width: int) -> Iterator["KernelTap"]:
        """The same as `pixels`, tap by tap, and with no array that grows with the image."""
        for (row, rows, above), (column, columns, beside) in product(
            self._spans(0, height), self._spans(1, width)
        ):
            yield KernelTap(row * self.kernel[1] + column, (rows, columns), (above, beside))

    def _spans(self, axis: int, count: int) -> Iterator[tuple[int, slice, slice]]:
        stride = self.stride[axis]
        for tap in range(self.kernel[axis]):
            shift = tap * self.dilation[axis] - self.padding[axis]
            first = max(0, -(shift // stride))
            last = min(count - 1, (self.image[axis] - 1 - shift) // stride)
            if first <= last:
                source = slice(first * stride + shift, last * stride + shift + 1, stride)
                yield tap, slice(first, last + 1), source


class KernelTap(NamedTuple):
    """One place of a kernel: the `target` pixels at which it lies in the image, over `source`."""

    number: int
    target: tuple[slice, slice]
    source: tuple[slice, slice]


@dataclass(frozen=True, eq=False)
class Edge:
    """What a node takes from one source.

    - Into a dense layer: `weights` as `(neurons, source size)`.
    - Into a convolution: a `window`, and `weights` as
      `(channels, kernel height, kernel width, source channels / groups)`.
    - Into a pool, which has one source: a `window`.
    - Into an output: `picks`, the source's element for each of the output's, or -1 where another
      edge gives it.
    """

    weights: Ints | None = None
    window: Window | None = None
    picks: Ints | None = None


def bits_for(top: int) -> int:
    """The width of a code that reaches `top`; at least 1."""
    return max(1, int(top).bit_length())
