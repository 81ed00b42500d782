"""Which elements of a network need hardware."""

from collections.abc import Iterator, Mapping

import numpy as np

from .dag import Dag
from .nodes import Bools, Edge, Ints, Layer, Pool
from .tiled import read_by


def edge_blocks(layer: Layer, edge: Edge) -> Iterator[tuple[Ints, Ints, Ints]]:
    """An edge as dense blocks, per position and group: `(neurons, source elements, weights)`."""
    assert edge.weights is not None
    if edge.window is None:
        yield np.arange(layer.size), np.arange(edge.weights.shape[1]), edge.weights
        return
    height, width, channels = layer.shape
    depth, source_channels = edge.weights.shape[-1], edge.window.image[2]
    groups = source_channels // depth
    kernels = edge.weights.reshape(groups, channels // groups, -1, depth)
    for position, pixels in enumerate(edge.window.pixels(height, width)):
        inside = pixels >= 0
        for group, kernel in enumerate(kernels):
            neurons = position * channels + group * len(kernel) + np.arange(len(kernel))
            elements = pixels[inside, None] * source_channels + group * depth + np.arange(depth)
            yield neurons, elements.ravel(), kernel[:, inside].reshape(len(kernel), elements.size)


def pool_elements(node: Pool, edge: Edge) -> Ints:
    """The source elements in each window, as `(node.size, taps)`, with -1 for padding."""
    assert edge.window is not None
    height, width, channels = node.shape
    pixels = edge.window.pixels(height, width)[:, None, :]
    elements = np.where(pixels < 0, -1, pixels * channels + np.arange(channels)[:, None])
    return elements.reshape(node.size, -1)


def varying(network: Dag, name: str) -> Bools:
    """Which elements of a node can take more than one code."""
    result: Bools = network.tiled_range(name).changed(lambda ends: ends[0] != ends[1]).flat[0]
    return result


def _read_by(node: Layer | Pool, edge: Edge, live: Bools) -> Bools:
    """The elements of an edge's source on which the node's `live` ones depend."""
    if edge.window is None:
        assert edge.weights is not None
        return np.asarray(edge.weights[live].any(axis=0))
    every_tap = np.ones((node.shape[2], *edge.window.kernel, 1), np.bool_)
    has_weight = every_tap if edge.weights is None else edge.weights != 0
    return read_by(edge.window, has_weight, live.reshape(node.shape))


def used(network: Dag, also: Mapping[str, Bools] | None = None) -> dict[str, Bools]:
    """Per node, the elements that an output reads, directly or through elements that vary.

    The elements in `also` count as outputs too.
    """
    marks = {name: np.full(network.size(name), name in network.outputs) for name in network}
    for name, own in (also or {}).items():
        marks[name] |= own
    for name in reversed(list(network)):
        node, live = network[name], marks[name] & varying(network, name)
        for source, edge in network.sources(name).items():
            if isinstance(node, Layer | Pool):
                marks[source] |= _read_by(node, edge, live)
            else:
                assert edge.picks is not None
                marks[source][edge.picks[edge.picks >= 0]] = True
    return marks
