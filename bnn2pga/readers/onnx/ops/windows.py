"""Convolutions, pools and reductions."""

from dataclasses import dataclass, replace
from functools import reduce
from math import prod

import numpy as np

from bnn2pga.network import Ints, Window

from ..graph.dtypes import is_float
from ..graph.model import layer_name
from ..lower.weights import Weighing
from ..refusals import Refusal, need_elements, need_weights
from ..symbolic import functions as f
from ..symbolic.atoms import Constant, Pooled, Ref, extent, shared_root
from ..symbolic.tensors import Tensor
from .batches import MIXES_ROWS
from .call import Call, Handler, along
from .dense import Restore, centred, product, weigh
from .plumbing import fold
from .quantisers import dequantise, quantise


@dataclass(frozen=True, eq=False)
class _Sliding:
    """A window over a tensor of one or two spatial axes."""

    image: Tensor  # as (height, width, channels)
    window: Window
    pixels: tuple[int, int]  # of the result
    padded: tuple[int, int]  # the image's size with its stated padding
    rank: int

    def channels_first(self, numbers: Ints) -> Tensor:
        data = np.moveaxis(numbers.reshape(1, *self.pixels[2 - self.rank :], -1), -1, 1)
        return Tensor(data, self.image.dtype, varies=True)


def _sliding(
    call: Call, value: Tensor, kernel: tuple[int, ...], *, plain: bool = False
) -> _Sliding:
    """The node's window, or with `plain` one without stride and padding."""
    rank = len(value.shape) - 2
    if rank not in (1, 2) or value.shape[0] != 1 or len(kernel) != rank:
        raise Refusal(
            f"its input has the shape {value.shape}; only one and two spatial axes are supported"
        )
    get = (lambda _, default: default) if plain else call.attribute
    sizes, stride = np.array(value.shape[2:]), np.array(get("strides", [1] * rank))
    dilation, mode = np.array(get("dilations", [1] * rank)), get("auto_pad", "NOTSET")
    before, after = np.reshape(get("pads", [0] * 2 * rank), (2, rank)) * (mode == "NOTSET")
    if min(*stride, *dilation, *kernel) < 1 or min(*before, *after) < 0:
        raise Refusal("its kernel, strides, dilations or pads are out of range; export it again")
    need_elements(int(max(*stride, *dilation, *kernel, *before, *after)))
    reach = (np.array(kernel) - 1) * dilation + 1
    if mode in ("SAME_UPPER", "SAME_LOWER"):
        total = np.maximum((-(-sizes // stride) - 1) * stride + reach - sizes, 0)
        before = (total + (mode == "SAME_LOWER")) // 2
        after = total - before
    room = sizes + before + after - reach
    counts = room // stride + 1
    if get("ceil_mode", 0):  # a last, partial window counts if it starts before the end padding
        counts += (room % stride > 0) & (counts * stride < sizes + before)
    if counts.min() < 1:
        raise Refusal(f"its window is larger than its input of shape {value.shape}; shrink it")

    def pair(values: Ints | tuple[int, ...], fill: int = 1) -> tuple[int, int]:
        first, second = (fill, *values)[-2:]
        return int(first), int(second)

    shape = (*pair(sizes), value.shape[1])
    need_weights(*pair(counts), *kernel)
    value = call.space.numbered(value)
    image = value.holding(np.moveaxis(value.data, 1, -1).reshape(shape))
    window = Window(shape, pair(kernel), pair(stride), pair(dilation), pair(before, 0))
    return _Sliding(image, window, pair(counts), pair(sizes + before + after), rank)


def _weighing(call: Call, sliding: _Sliding) -> Weighing:
    ref = call.flat(sliding.image)
    return Weighing(call.context.lowering, ref, sliding.window, sliding.pixels, call.place)


def _convolve(call: Call, value: Tensor, weights: Tensor, *, may_round: bool = False) -> Tensor:
    if weights.varies:
        raise Refusal("its weights depend on the model's input; export them as constants")
    sliding = _sliding(call, value, weights.shape[2:])
    groups = call.attribute("group", 1)
    if weights.shape[1] * groups != value.shape[1] or weights.shape[0] % groups:
        raise Refusal(
            f"its weights of shape {weights.shape} do not fit its input of shape {value.shape}; "
            "export the model again"
        )
    kernel = weights.data.reshape(*weights.shape[:2], *sliding.window.kernel).transpose(0, 2, 3, 1)
    restore: Restore = (
        (lambda k: k.transpose(0, 3, 1, 2).reshape(weights.shape)) if may_round else None
    )
    sums = weigh(call, _weighing(call, sliding), kernel.astype(np.float64), "conv", restore)
    return sliding.channels_first(call.space.numbers(sums))


def _conv(call: Call) -> Tensor:
    sums = _convolve(call, call[0], call[1], may_round=True)
    return call.add(sums, along(call.constant(2), 1, len(sums.shape))) if call.optional(2) else sums


def _integer_conv(call: Call) -> Tensor:
    return _convolve(call, centred(call, 0, 1), centred(call, 1, 0)).typed(np.dtype(np.int32))


def _quantised_conv(call: Call) -> Tensor:
    sums = _convolve(call, dequantise(call, 0, 1), dequantise(call, 3, 0))
    if call.optional(8):
        bias = call.constant(8) * call.constant(1) * call.constant(4)
        sums = call.add(sums, along(bias.ravel(), 1, len(sums.shape)))
    return quantise(call, sums, 6, 1)


def _covered(sliding: _Sliding) -> Ints:
    """How many places of the image each window covers."""
    counts: Ints = (sliding.window.pixels(*sliding.pixels) >= 0).sum(axis=1)
    if not counts.all():
        raise Refusal("a window holds only padding; use less padding")
    return counts


def _largest(call: Call, sliding: _Sliding) -> Tensor:
    """Channels that were joined from different layers are pooled apart."""
    _covered(sliding)
    height, width, depth = sliding.window.image
    owners = call.space.owners(sliding.image.data).reshape(-1, depth)
    piece = owners[0] if (owners == owners[0]).all() else np.zeros(depth, np.int64)
    numbers = np.empty((*sliding.pixels, depth), np.int64)
    for channels in (np.flatnonzero(piece == owner) for owner in np.unique(piece)):
        source = call.flat(sliding.image.holding(sliding.image.data[:, :, channels]))
        window = replace(sliding.window, image=(height, width, len(channels)))
        shape = (*sliding.pixels, len(channels))
        pooled = Pooled(layer_name(call.node, "pool"), source, window, shape, call.place)
        numbers[:, :, channels] = call.space.numbers(pooled.whole).reshape(shape)
    return sliding.channels_first(numbers)


def _largest_with_border(call: Call, sliding: _Sliding) -> Tensor | None:
    """Pool the image inside a border from Pad. The border is a floor for the windows on it."""
    image = sliding.image
    is_signal = ~call.space.are_constant(image.data)
    if is_signal.all() or not is_signal.any():
        return None
    rows, columns = (np.flatnonzero(is_signal.any(axis=axes)) for axes in ((1, 2), (0, 2)))
    box = np.s_[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1]
    border, inside = np.unique(image.data[~is_signal]), image.holding(image.data[box])
    height, width, depth = inside.shape
    top, left = np.add(sliding.window.padding, (rows[0], columns[0])).tolist()
    window = replace(sliding.window, image=(height, width, depth), padding=(top, left))
    counts = (window.pixels(*sliding.pixels) >= 0).sum(axis=1)
    if len(border) > 1 or not is_signal[box].all() or not counts.all():
        return None
    result = _largest(call, replace(sliding, image=inside, window=window))
    fill = call.flat(image.holding(border))
    assert isinstance(fill.atom, Constant)
    if (floor := fill.atom.values[fill.index].item()) <= extent(call.flat(inside))[0].min():
        return result
    floors = np.where(counts < _covered(sliding), floor, -np.inf)
    return call.apply(f.MAXIMUM, result, floors.reshape(result.shape[2:]))


def _window_sums(call: Call, sliding: _Sliding) -> Tensor:
    kernel = np.ones((sliding.window.image[2], *sliding.window.kernel, 1))
    sums = _weighing(call, sliding).apply(layer_name(call.node, "pool"), kernel)
    return sliding.channels_first(call.space.numbers(sums))


def _max_pool(call: Call) -> list[Tensor | Refusal]:
    sliding = _sliding(call, call[0], call.attribute("kernel_shape"))
    result = _largest_with_border(call, sliding) or _largest(call, sliding)
    return [result, Refusal("its indices are not supported; export it without them", call.place)]


def _average_pool(call: Call) -> Tensor:
    sliding = _sliding(call, call[0], call.attribute("kernel_shape"))
    sums = _window_sums(call, sliding)
    if call.attribute("count_include_pad", 0):
        window = replace(sliding.window, image=(*sliding.padded, 1), padding=(0, 0))
        sliding = replace(sliding, window=window)
    return call.divide(sums, _covered(sliding).reshape(sums.shape[2:]))


def _reduce(call: Call, kind: str, axes: list[int]) -> Tensor:
    """Sum, mean, max or min over `axes`, which keep the size 1."""
    value = call[0]
    rank = len(value.shape)
    kept = [axis for axis in range(rank) if axis not in axes]
    sizes = [value.shape[axis] for axis in axes if value.shape[axis] > 1]
    rows = value.data.transpose(*kept, *axes).reshape(-1, prod(sizes))
    if kind == "Min":
        rows = call.multiply(value.holding(rows), -1).data
    if _are_of_one_sum(call, value.holding(rows)):
        parts = [value.holding(column) for column in rows.T]
        if kind in ("Sum", "Mean"):
            result = call.total(parts)
        else:
            result = reduce(lambda a, b: call.apply(f.MAXIMUM, a, b), parts)
    elif kind in ("Sum", "Mean") and (len(rows) == 1 or rank < 3):
        result = product(call, value.holding(rows), Tensor.of(np.ones(rows.shape[1])))
    else:
        image = value.holding(rows.reshape(1, len(rows), prod(sizes[:-1]), -1))
        sliding = _sliding(call, image, image.shape[2:], plain=True)
        result = (_window_sums if kind in ("Sum", "Mean") else _largest)(call, sliding)
    if kind in ("Min", "Mean"):
        result = call.divide(result, -1 if kind == "Min" else rows.shape[1])
    if kind == "Mean" and not is_float(value.dtype):
        result = call.apply(f.ROUNDINGS["DOWN"], result)
    shape = [1 if axis in axes else size for axis, size in enumerate(value.shape)]
    return value.holding(result.data.reshape(shape))


def _are_of_one_sum(call: Call, rows: Tensor) -> bool:
    """Whether each row holds functions of one sum, as comparisons with many thresholds do."""
    ref = call.flat(rows)
    columns = [Ref(ref.atom, column) for column in ref.index.reshape(rows.shape).T]
    return len(columns) == 1 or shared_root(columns) is not None


def _reduction(kind: str) -> Handler:
    def handler(call: Call) -> Tensor | list[Tensor]:
        if not call[0].varies:
            return fold(call)
        axes = call.constant(1).tolist() if call.optional(1) else call.attribute("axes", [])
        if not axes and call.attribute("noop_with_empty_axes", 0):
            return call[0]
        every = list(range(len(call[0].shape)))
        axes = sorted({every[axis] for axis in axes}) or every
        if call.context.graph.batch > 1 and axes[0] == 0 and call[0].shape[0] == 1:
            raise Refusal(MIXES_ROWS)
        result = _reduce(call, kind, axes)
        if call.attribute("keepdims", 1):
            return result
        return result.holding(result.data.squeeze(tuple(axes)))

    return handler


def _global(kind: str) -> Handler:
    return lambda call: _reduce(call, kind, list(range(2, len(call[0].shape))))


HANDLERS: dict[str, Handler] = {
    "Conv": _conv,
    "ConvInteger": _integer_conv,
    "QLinearConv": _quantised_conv,
    "MaxPool": _max_pool,
    "AveragePool": _average_pool,
    "GlobalMaxPool": _global("Max"),
    "GlobalAveragePool": _global("Mean"),
    **{f"Reduce{kind}": _reduction(kind) for kind in ("Sum", "Mean", "Max", "Min")},
}
