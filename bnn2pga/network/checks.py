"""What a node must satisfy to join a network, whether it comes from a reader or a saved file."""

from math import prod
from typing import assert_never

import numpy as np

from bnn2pga import limits
from bnn2pga.errors import InputError

from .activations import Linear, Table, Thresholds
from .nodes import Edge, Floats, Input, Ints, Layer, Node, Output, Pool, element_names

Source = tuple[Edge, Node, int]  # the edge, the node that it leaves, and that node's top code


def check_node(name: str, node: Node, sources: list[Source]) -> None:
    try:
        _need(min(node.shape, default=1) >= 1, "it has no elements")
        is_image = isinstance(node, Layer | Pool) and len(node.shape) == 3
        most = limits.IMAGE_ELEMENTS if is_image else limits.ELEMENTS
        _need(node.size <= most, f"it has over {most:,} elements, the limit")
        _need(bool(sources) != isinstance(node, Input), "inputs, and only inputs, have no sources")
        _need(not any(isinstance(s, Output) for _, s, _ in sources), "it reads an output")
        names = element_names(node)
        _need(names is None or len(names) == node.size, "it needs one name per element")
        match node:
            case Input():
                _check_input(node)
            case Layer():
                _check_layer(node, sources)
            case Pool():
                _check_pool(node, sources)
            case Output():
                _check_output(node, sources)
            case _:
                assert_never(node)
    except InputError as error:
        raise InputError(f"node {name!r} is not valid: {error}") from None


def _need(condition: bool | np.bool_, problem: str) -> None:
    if not condition:
        raise InputError(problem)


def _integers(array: Ints | None, what: str) -> Ints:
    if array is None or array.dtype != np.int64:
        raise InputError(f"its {what} must be an int64 array")
    return array


def _check_units(scale: Floats, offset: Floats, size: int) -> None:
    for array in (scale, offset):
        _need(array.shape == (size,), "it needs one scale and one offset per element")
        _need(array.dtype.kind == "f" and np.isfinite(array).all(), "its units must be finite")


def _check_input(node: Input) -> None:
    _need(1 <= node.levels <= limits.LEVELS, f"it may have 1 to {limits.LEVELS:,} levels")
    _check_units(node.scale, node.offset, node.size)
    if node.cuts is None:
        _need(node.scale.all(), "its scale must not be 0")
        extras = node.missing, node.categories, node.wrap
        _need(all(x is None for x in extras), "missing values, categories and wraps need cuts")
    else:
        shapes = (1, node.levels - 1), (node.size, node.levels - 1)
        _need(node.cuts.shape in shapes, "it needs one cut per code above 0")
        _need((node.cuts[:, 1:] >= node.cuts[:, :-1]).all(), "its cuts must rise")
    if node.missing is not None:
        _need(node.missing.shape == (node.size,), "it needs one `missing` flag per element")
    if node.categories is not None:
        _need(len(node.categories) == node.size, "it needs one list of categories per element")
    if node.wrap is not None:
        _need(node.wrap.shape == (node.size, 2), "it needs one start and period per element")
        _need(np.isfinite(node.wrap).all() and node.wrap[:, 1].min() >= 0, "a period is wrong")
    if node.order is not None:
        order = np.sort(_integers(node.order, "order"), axis=None)
        _need(np.array_equal(order, np.arange(node.size)), "its order must list each element once")


def _check_window(edge: Edge, node: Layer | Pool, source: Node) -> None:
    window = edge.window
    if window is None or len(node.shape) != 3:
        raise InputError("a convolution or pool needs a shape of three axes and windows")
    _need(prod(window.image) == source.size, "a window's image differs in size from its source")
    steps = *window.image, *window.kernel, *window.stride, *window.dilation
    _need(min(steps) >= 1 and max(steps) <= limits.ELEMENTS, "a window's sizes are out of range")
    _need(max(map(abs, window.padding)) <= limits.ELEMENTS, "a window's padding is out of range")
    taps = prod(node.shape[:2]) * prod(window.kernel)
    _need(taps <= limits.WEIGHTS, f"its windows cover over {limits.WEIGHTS:,} places, the limit")


def _constant_shapes(node: Layer) -> list[tuple[int, ...]]:
    if node.row_classes is None and node.column_classes is None:
        return [node.shape, node.shape[-1:]]
    lines = [_integers(own, "classes") for own in (node.row_classes, node.column_classes)]
    is_whole = node.is_convolution and [own.shape for own in lines] == [
        (n,) for n in node.shape[:2]
    ]
    _need(is_whole and min(map(np.min, lines)) >= 0, "it needs a class for each row and column")
    return [(*(int(own.max()) + 1 for own in lines), node.shape[2])]


def _check_activation(node: Layer) -> Ints:
    """The constants that the layer's sums meet."""
    given = [form for form in (node.thresholds, node.bias, node.table) if form is not None]
    _need(len(given) == 1, "it needs one of thresholds, a bias and a table")
    shapes = _constant_shapes(node)
    match activation := node.stored_activation:
        case Linear(bias):
            _need(_integers(bias, "bias").shape in shapes, "its bias does not match its shape")
            return bias
        case Thresholds(steps) | Table(steps):
            _integers(steps, "thresholds")
        case _:
            assert_never(activation)
    _need(steps.shape[:-1] in shapes, "its thresholds do not match its shape")
    _need(steps.shape[-1] < limits.LEVELS, f"it has over {limits.LEVELS:,} levels")
    _need(steps.size <= limits.THRESHOLDS, f"it has over {limits.THRESHOLDS:,} thresholds")
    _need((steps[..., 1:] >= steps[..., :-1]).all(), "its thresholds must rise")
    if isinstance(activation, Table):
        codes, wanted = _integers(activation.codes, "table"), steps.shape[-1] + 1
        _need(codes.shape == (*steps.shape[:-1], wanted), "its table needs a code more than steps")
        _need(0 <= codes.min() <= codes.max() <= limits.SUM, "its table's codes are out of range")
    return steps


def _check_layer(node: Layer, sources: list[Source]) -> None:
    _need(len(node.shape) in (1, 3), "its shape must have one axis or three")
    constants = _check_activation(node)
    if node.written is not None:
        is_whole = node.written.shape == (node.size, 2) and np.isfinite(node.written).all()
        _need(is_whole, "it needs a written unit and bias per neuron")
    reach = 0.0
    for edge, source, top in sources:
        weights = _integers(edge.weights, "weights")
        if node.is_convolution:
            _check_window(edge, node, source)
            assert edge.window is not None
            _need(
                weights.shape[:-1] == (node.shape[2], *edge.window.kernel) and weights.size > 0,
                "its kernel does not match its window",
            )
            groups, rest = divmod(edge.window.image[2], weights.shape[-1])
            _need(not rest and node.shape[2] % groups == 0, "its groups must divide the channels")
        else:
            _need(edge.window is None, "a dense layer has no window")
            _need(weights.shape == (node.size, source.size), "its weights do not match its source")
        rows = np.abs(weights.reshape(len(weights), -1), dtype=np.float64)
        reach += rows.sum(axis=1).max() * max(1, top)
    _need(
        max(reach, np.abs(constants, dtype=np.float64).max(initial=0) / 4) <= limits.SUM,
        f"its sums are too wide for exact arithmetic (over {limits.SUM.bit_length() - 1} bits); "
        "use weights or inputs of fewer bits",
    )


def _check_pool(node: Pool, sources: list[Source]) -> None:
    _need(len(sources) == 1, "a pool has one source")
    edge, source, _ = sources[0]
    _check_window(edge, node, source)
    assert edge.window is not None
    channels = node.shape[2]
    _need(edge.window.image[2] == channels, "a pool keeps its source's channels")
    _need(node.is_max.shape == (channels,), "it needs one choice of max or min per channel")
    lines = (edge.window.places(axis, node.shape[axis]) for axis in range(2))
    _need(all(own.max(axis=1).min() >= 0 for own in lines), "a window holds only padding")


def _check_output(node: Output, sources: list[Source]) -> None:
    _check_units(node.scale, node.offset, node.size)
    _need(node.labels is None or len(node.labels) == node.size, "it needs one label per class")
    given = np.zeros(node.size, np.int64)
    for edge, source, _ in sources:
        picks = _integers(edge.picks, "picks")
        _need(picks.shape == (node.size,) and picks.max() < source.size, "a pick is out of range")
        given += picks >= 0
    _need((given == 1).all(), "each element must be picked once")
