"""Which way the inputs move a sum: gradients through a network with its steps smoothed."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from bnn2pga.network import Edge, Input, Ints, Layer, Network, Pool
from bnn2pga.network.arithmetic import activate
from bnn2pga.network.usage import pool_elements

Slopes = NDArray[np.float32]  # (rows, elements)


def input_slopes(
    network: Network,
    codes: Mapping[str, Ints],
    sums: Mapping[str, Ints],
    seeds: Mapping[str, Slopes],
    blur: Mapping[str, Ints],
) -> Slopes:
    """Per row, the slope of `Σ seed·value` along each input code.

    A layer's seeds weigh its sums, and an output's its picked codes. A neuron's slope is the mean
    over `blur` to either side of its sum.
    """
    slopes: dict[str, Slopes] = {}
    for name in reversed(list(network)):
        node, slope = network[name], slopes.get(name)
        if isinstance(node, Layer) and node.thresholds is not None and slope is not None:
            rise = activate(node, sums[name] + blur[name]) - activate(node, sums[name] - blur[name])
            slope = slope * (rise / (2 * blur[name])).astype(np.float32)
        if name in seeds:
            slope = seeds[name] if slope is None else slope + seeds[name]
        if slope is None or isinstance(node, Input):
            continue
        for source, edge in network.sources(name).items():
            if isinstance(node, Layer):
                part = _through_weights(node, edge, slope)
            else:
                part = _through_choice(node, edge, slope, codes[source], codes[name])
            slopes[source] = slopes[source] + part if source in slopes else part
    parts = []
    for name, node in network.inputs.items():
        parts.append(np.zeros(codes[name].shape, np.float32))
        parts[-1][:, node.model_order] = slopes.get(name, 0)
    return np.hstack(parts)


def _through_weights(layer: Layer, edge: Edge, slope: Slopes) -> Slopes:
    assert edge.weights is not None
    weights = edge.weights.astype(np.float32)
    if edge.window is None:
        return slope @ weights
    height, width, channels = layer.shape
    source_height, source_width, source_channels = edge.window.image
    groups = source_channels // weights.shape[-1]
    kernels = weights.reshape(groups, channels // groups, -1, weights.shape[-1])
    grouped = slope.reshape(-1, groups, channels // groups).transpose(1, 0, 2)
    image = np.zeros((len(slope), source_height * source_width + 1, source_channels), np.float32)
    for tap, pixels in enumerate(edge.window.pixels(height, width).T):
        part = (grouped @ kernels[:, :, tap]).transpose(1, 0, 2)
        image[:, pixels] += part.reshape(len(slope), len(pixels), -1)  # pixel -1 is the padding
    return image[:, :-1].reshape(len(slope), -1)


def _through_choice(node: object, edge: Edge, slope: Slopes, source: Ints, own: Ints) -> Slopes:
    """Back through an output's picks, or to the elements that win in a pool."""
    result = np.zeros((len(slope), source.shape[1] + 1), np.float32)  # element -1 is none
    if isinstance(node, Pool):
        for elements in pool_elements(node, edge).T:
            result[:, elements] += slope * (source[:, elements] == own)
    else:
        result[:, edge.picks] = slope
    return result[:, :-1]
