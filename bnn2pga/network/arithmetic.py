"""What one node computes, on rows of codes."""

from operator import itemgetter

import numpy as np

from .nodes import Edge, Floats, Ints, Layer, Output, Pool

# A layer of LUT neurons is mostly zeros. Skipping them beats BLAS below this share of weights,
# in a product of so many terms that importing SciPy pays.
_SPARSE, _LARGE_PRODUCT = 0.02, 10**8


def edge_sums(layer: Layer, edge: Edge, codes: Ints) -> Ints:
    """One edge's share of the layer's sums, as `(rows, layer.size)`."""
    assert edge.weights is not None
    # Floats reach BLAS, and are exact below the limit on sums.
    weights, values = edge.weights.astype(np.float64), codes.astype(np.float64)
    if edge.window is None and _is_sparse(edge.weights, len(codes)):
        from scipy.sparse import csr_array  # slow to import, and rarely needed

        return np.asarray(values @ csr_array(weights.T)).astype(np.int64)
    if edge.window is None:
        return (values @ weights.T).astype(np.int64)
    height, width, channels = layer.shape
    image = values.reshape(len(codes), *edge.window.image)
    kernels = weights.reshape(channels, -1, weights.shape[-1])
    sums = np.zeros((len(codes), height, width, channels))
    for tap, target, source in edge.window.taps(height, width):
        sums[:, *target] += tap_sums(image[:, *source], kernels[:, tap])
    return sums.reshape(len(codes), layer.size).astype(np.int64)


def tap_sums(pixels: Floats, weights: Floats) -> Floats:
    """One tap's share of a convolution, whose weights there are `(channels, depth of a group)`."""
    depth = weights.shape[1]
    groups = pixels.shape[-1] // depth
    patch = pixels.reshape(-1, groups, depth).transpose(1, 0, 2)
    products = patch @ weights.reshape(groups, -1, depth).transpose(0, 2, 1)
    return products.transpose(1, 0, 2).reshape(*pixels.shape[:-1], len(weights))


def _is_sparse(weights: Ints, rows: int) -> bool:
    is_large = rows * weights.size > _LARGE_PRODUCT
    return is_large and bool(np.count_nonzero(weights) < _SPARSE * weights.size)


def element_thresholds(layer: Layer) -> Ints:
    """The layer's thresholds as `(size, steps)`."""
    assert layer.thresholds is not None
    steps = layer.thresholds.shape[-1]
    return np.broadcast_to(layer.thresholds, (*layer.shape, steps)).reshape(layer.size, steps)


def element_bias(layer: Layer) -> Ints:
    """The layer's bias as `(size,)`."""
    assert layer.bias is not None
    return np.broadcast_to(layer.bias, layer.shape).reshape(layer.size)


def activate(layer: Layer, sums: Ints) -> Ints:
    """The codes for `(rows, layer.size)` sums."""
    if layer.row_classes is None:
        return layer.activation.apply(sums)
    # Class by class, since the thresholds of all elements together may not fit in memory.
    lines = sums.reshape(len(sums), layer.shape[0], -1)
    codes = np.empty_like(lines)
    for kind in np.unique(layer.row_classes):
        own, places = itemgetter((kind, layer.column_classes)), layer.row_classes == kind
        codes[:, places] = layer.stored_activation.changed(own).apply(lines[:, places])
    return codes.reshape(sums.shape)


def pool(node: Pool, edge: Edge, codes: Ints) -> Ints:
    """The pooled codes, as `(rows, node.size)`."""
    assert edge.window is not None
    height, width, channels = node.shape
    sign = np.where(node.is_max, 1, -1)
    image = codes.reshape(len(codes), -1, channels) * sign
    pixels = edge.window.pixels(height, width)
    pixels = np.where(pixels < 0, pixels.max(axis=1, keepdims=True), pixels)  # a repeat is harmless
    best = image[:, pixels[:, 0]]
    for tap in pixels.T[1:]:
        best = np.maximum(best, image[:, tap])
    result: Ints = (best * sign).reshape(len(codes), node.size)
    return result


def pick(node: Output, sources: list[tuple[Edge, Ints]]) -> Ints:
    """The codes that an output's edges pick, before any class choice."""
    codes = np.zeros((len(sources[0][1]), node.size), np.int64)
    for edge, source in sources:
        assert edge.picks is not None
        np.copyto(codes, source.take(edge.picks, axis=1, mode="clip"), where=edge.picks >= 0)
    return codes
