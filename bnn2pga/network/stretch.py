"""The same convolutions and pools on a larger image, by repeating the lines in its middle."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, assert_never

import numpy as np

from .graph import Network
from .nodes import Edge, Floats, Input, Ints, Layer, Node, Output, Pool
from .tiled import by_class

Shape = tuple[int, ...]


def stretch(small: Network, grown: Sequence[Network], periods: Sequence[int]) -> Network:
    """`small`, with so many more `periods` along each axis of its images.

    Each of the `grown` networks has one more period along one axis. Only their shapes count.
    """
    result = Network()
    shapes = {n: _Growth([each[n].shape for each in (small, *grown)], periods) for n in small}
    for name in small:
        node, edges = _node(small[name], shapes[name]), {}
        for source, edge in small.sources(name).items():
            if edge.window:
                images = [_image(each.sources(name)[source]) for each in (small, *grown)]
                height, width, channels = _Growth(images, periods).large
                edge = replace(edge, window=replace(edge.window, image=(height, width, channels)))
            elif edge.picks is not None:
                edge = Edge(picks=shapes[name].indices(edge.picks, shapes[source]))
            edges[source] = edge
        if isinstance(node, Input) and node.order is not None:
            reader = next(iter(small.graph.successors(name)))
            images = [_image(each.sources(reader)[name]) for each in (small, *grown)]
            node = replace(node, order=_Growth(images, periods).indices(node.order, shapes[name]))
        result.add(name, node, edges)
    return result


def _image(edge: Edge) -> Shape:
    return edge.window.image if edge.window else ()


class _Growth:
    """How one shape grows. `shapes` has it in the small network, and then in each grown one."""

    def __init__(self, shapes: list[Shape], periods: Sequence[int]) -> None:
        self.small, *grown = shapes
        steps = np.subtract(grown, self.small)
        self._steps, self._added = steps.sum(axis=0), np.dot(periods, steps)
        self.large: Shape = tuple((self.small + self._added).tolist())

    def lines(self, axis: int) -> tuple[Ints, Ints]:
        """For each large line, the small one that it copies, and the periods between the two."""
        step, added = max(1, self._steps[axis]), self._added[axis]
        lines = np.arange(self.large[axis])
        periods = np.clip((lines - self.small[axis] // 2) // step, 0, added // step)
        return lines - periods * step, periods

    def values(self, array: Floats) -> Floats:
        """For an array with an entry per element."""
        rest = array.shape[1:]
        if (array == array[0]).all():
            return np.broadcast_to(array[0], (int(np.prod(self.large)), *rest))
        lines = np.ix_(*(self.lines(axis)[0] for axis in range(len(self.small))))
        return array.reshape(*self.small, *rest)[lines].reshape(-1, *rest)

    def indices(self, array: Ints, source: "_Growth") -> Ints:
        """For an array that holds elements of a `source`, or -1, which move on with each period."""
        places = np.unravel_index(np.maximum(array, 0), source.small)
        array = np.where(array < 0, -1, np.ravel_multi_index(places, source.large))
        array = array.reshape(self.small)
        for axis in np.flatnonzero(self._added).tolist():
            lines, periods = self.lines(axis)
            middle = self.small[axis] // 2
            move = np.diff(array.take([middle, middle + self._steps[axis]], axis), axis=axis)
            array = array.take(lines, axis)
            array += move * periods.reshape(-1, *[1] * (array.ndim - axis - 1))
        return array.ravel()


def _node(node: Node, growth: _Growth) -> Node:
    match node:
        case Input():
            own = {"scale": node.scale, "offset": node.offset, "wrap": node.wrap}
            own["cuts"] = node.cuts if node.cuts is not None and len(node.cuts) > 1 else None
            arrays: dict[str, Any] = {k: growth.values(a) for k, a in own.items() if a is not None}
            return replace(node, shape=growth.large, **arrays)
        case Output():
            scale, offset = map(growth.values, (node.scale, node.offset))
            return replace(node, shape=growth.large, scale=scale, offset=offset)
        case Pool():
            return replace(node, shape=growth.large)
        case Layer() if len(node.stored_activation.shape) == 1:
            return replace(node, shape=growth.large)
        case Layer():
            activation, *classes = by_class(node)
            rows, columns = (own[growth.lines(axis)[0]] for axis, own in enumerate(classes))
            layer = Layer.of(growth.large, activation)
            return replace(layer, row_classes=rows, column_classes=columns)
    assert_never(node)
