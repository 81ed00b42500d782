"""Images whose lines repeat, and convolutions and pools that work once for each kind of line.

Away from the border, all positions of a convolution have the same ranges and the same thresholds.
In this form, the work on them does not grow with the image.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from .activations import ActivationFunction
from .arithmetic import tap_sums
from .nodes import Bools, Edge, Ints, Layer, Pool, Window

Image = tuple[int, ...]  # height, width and channels


class Classes(NamedTuple):
    """The class `of` each line, numbered as they appear, and the `first` line of each class."""

    of: Ints
    first: Ints


def line_classes(lines: NDArray[Any]) -> Classes:
    """Which entries along the first axis are equal."""
    if len(lines) == 1 or not lines.size:
        return Classes(np.zeros(len(lines), np.int64), np.zeros(1, np.int64))
    rows = np.ascontiguousarray(lines).reshape(len(lines), -1)
    _, first, kinds = np.unique(rows.view(f"V{rows[0].nbytes}").ravel(), True, True)
    return Classes(np.argsort(np.argsort(first))[kinds], np.sort(first))


@dataclass(frozen=True, eq=False)
class Tiled:
    """Some images, in which the pixel at `y, x` is `core[:, rows[y], columns[x]]`.

    A vector is an image of one pixel.
    """

    core: NDArray[Any]
    rows: Ints
    columns: Ints

    @classmethod
    def of(cls, images: NDArray[Any]) -> Self:
        """From `(images, height, width, ...)`."""
        rows = line_classes(images.swapaxes(0, 1))
        columns = line_classes(images[:, rows.first].swapaxes(0, 2))
        return cls(images[:, rows.first][:, :, columns.first], rows.of, columns.of)

    @classmethod
    def uniform(cls, values: Ints, image: Image) -> Self:
        """An image full of each value."""
        core = np.broadcast_to(values[:, None, None, None], (len(values), 1, 1, image[2]))
        return cls(core, np.zeros(image[0], np.int64), np.zeros(image[1], np.int64))

    @classmethod
    def vectors(cls, values: NDArray[Any]) -> Self:
        return cls(values[:, None, None], np.zeros(1, np.int64), np.zeros(1, np.int64))

    @property
    def image(self) -> Image:
        return len(self.rows), len(self.columns), self.core.shape[3]

    @cached_property
    def flat(self) -> NDArray[Any]:
        """Every element, as `(images, size)`."""
        return self.core.take(self.columns, 2).take(self.rows, 1).reshape(len(self.core), -1)

    def seen_as(self, image: Image) -> "Tiled":
        """The same elements in another shape."""
        if image == self.image:
            return self
        if (self.core == self.core[:, :1, :1, :1]).all():
            return Tiled.uniform(self.core[:, 0, 0, 0], image)
        return Tiled.of(self.flat.reshape(-1, *image))

    def changed(self, change: Callable[[Ints], Sequence[Ints] | Ints]) -> "Tiled":
        """After an element-wise change of the `core`, which it sees as `(images, size)`."""
        core = np.asarray(change(self.core.reshape(len(self.core), -1)))
        return replace(self, core=core.reshape(-1, *self.core.shape[1:]))


def by_class(layer: Layer) -> tuple[ActivationFunction, Ints, Ints]:
    """The activation by row class, column class and channel; then each row's and column's class."""
    height, width, _ = image = (1, 1, *layer.shape)[-3:]
    stored = layer.stored_activation
    if stored.shape == image[2:]:
        lines = np.zeros(height, np.int64), np.zeros(width, np.int64)
        return stored.changed(lambda constants: constants[None, None]), *lines
    pixels = np.concatenate([a.reshape(*stored.shape[:2], -1) for a in vars(stored).values()], 2)
    rows = line_classes(pixels)
    columns = line_classes(pixels[rows.first].swapaxes(0, 1))
    return (
        stored.changed(lambda constants: constants[rows.first][:, columns.first]),
        rows.of if layer.row_classes is None else rows.of[layer.row_classes],
        columns.of if layer.column_classes is None else columns.of[layer.column_classes],
    )


def convolved(
    layer: Layer, parts: Sequence[tuple[Edge, Tiled]]
) -> tuple[Tiled, ActivationFunction]:
    """A convolution's sums, and its activation for the elements of their `core`."""
    function, *own = by_class(layer)
    images, taps = [], []
    for edge, source in parts:
        assert edge.window is not None
        images.append(source.seen_as(edge.window.image))
        taps.append(_taps(edge.window, layer.shape, images[-1]))
    rows, columns = (line_classes(np.column_stack(keys)) for keys in zip(own, *taps, strict=True))
    sums = sum(
        _weighed(edge, image, above[rows.first], beside[columns.first])
        for (edge, _), image, (above, beside) in zip(parts, images, taps, strict=True)
    )
    function = function.changed(lambda held: held[own[0][rows.first]][:, own[1][columns.first]])
    return Tiled(np.asarray(sums), rows.of, columns.of), function


def pooled(node: Pool, edge: Edge, source: Tiled) -> Tiled:
    """A pool's codes."""
    assert edge.window is not None
    source, sign = source.seen_as(edge.window.image), np.where(node.is_max, 1, -1)
    best, classes = source.core * sign, []
    for axis, taps in enumerate(_taps(edge.window, node.shape, source), 1):
        taps = np.where(taps < 0, taps.max(axis=1, keepdims=True), taps)  # a repeat is harmless
        classes.append(lines := line_classes(taps))
        best = best.take(taps[lines.first], axis).max(axis=axis + 1)
    return Tiled(best * sign, *(lines.of for lines in classes))


def read_by(window: Window, has_weight: Bools, live: Bools) -> Bools:
    """The elements of a window's image on which the `live` ones of its target have a weight.

    `has_weight` has the shape of the edge's weights, and `live` that of the target.
    """
    target, taps = Tiled.of(live[None]), []
    for axis, classes in enumerate((target.rows, target.columns)):
        places = window.places(axis, len(classes))
        line, tap = np.nonzero(places >= 0)
        taps.append(np.full((window.image[axis], places.shape[1]), -1))
        taps[-1][places[line, tap], tap] = classes[line]
    rows, columns = map(line_classes, taps)
    # The transposed convolution, group by group.
    groups = window.image[2] // has_weight.shape[-1]
    back = has_weight.reshape(groups, -1, *has_weight.shape[1:]).swapaxes(1, 4)
    edge = Edge(back.reshape(-1, *back.shape[2:]).astype(np.int64))
    readers = _weighed(edge, target, taps[0][rows.first], taps[1][columns.first])
    read: Bools = Tiled(readers > 0, rows.of, columns.of).flat[0]
    return read


def _taps(window: Window, shape: Image, source: Tiled) -> list[Ints]:
    """For each row and each column of a result, the source's class under each tap, or -1."""
    lines = enumerate((source.rows, source.columns))
    return [np.append(classes, -1)[window.places(axis, shape[axis])] for axis, classes in lines]


def _weighed(edge: Edge, source: Tiled, rows: Ints, columns: Ints) -> Ints:
    """The sums at each pair of the `rows` and `columns` of `_taps`."""
    assert edge.weights is not None
    core = np.pad(source.core.astype(np.float64), ((0, 0), (0, 1), (0, 1), (0, 0)))
    weights = edge.weights.astype(np.float64)
    sums = np.zeros((len(core), len(rows), len(columns), len(weights)))
    inside = (np.flatnonzero(taps.max(axis=0) >= 0) for taps in (rows, columns))
    for row, column in product(*inside):
        patch = core[:, rows[:, row, None], columns[:, column]]
        sums += tap_sums(patch, weights[:, row, column])
    return sums.astype(np.int64)
