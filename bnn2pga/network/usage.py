"""Which elements of a network need hardware."""

from collections.abc import Iterator, Mapping

import numpy as np

from .dag import Dag
from .nodes import Bools, Edge, Ints, Layer, Pool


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
    low, high = network.code_range(name)
    result: Bools = low != high
    return result


def _read_by(layer: Layer, edge: Edge, live: Bools) -> Bools:
    """The elements of an edge's source on which the layer's `live` neurons have a weight."""
    assert edge.weights is not None
    if edge.window is None:
        return np.asarray(edge.weights[live].any(axis=0))
    height, width, channels = layer.shape
    rows, columns, source_channels = edge.window.image
    depth = edge.weights.shape[-1]
    groups = source_channels // depth
    kernels = (edge.weights != 0).reshape(groups, channels // groups, -1, depth).astype(np.float32)
    neurons = live.reshape(height, width, channels).astype(np.float32)
    read = np.zeros((rows, columns, source_channels), np.bool_)
    for tap, target, source in edge.window.taps(height, width):
        readers = neurons[target].reshape(-1, groups, channels // groups).transpose(1, 0, 2)
        part = read[source]
        part |= (readers @ kernels[:, :, tap]).transpose(1, 0, 2).reshape(part.shape) > 0
    return read.ravel()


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
            if isinstance(node, Layer):
                marks[source] |= _read_by(node, edge, live)
                continue
            read = pool_elements(node, edge)[live] if isinstance(node, Pool) else edge.picks
            assert read is not None
            marks[source][read[read >= 0]] = True
    return marks
