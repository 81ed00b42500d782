"""Operators for `onnx.reference`: QONNX's, and those that it lacks, gets wrong or runs slowly."""

from collections.abc import Callable
from math import erf, prod
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from onnx import helper
from onnx.reference.op_run import OpRun

from ..graph.resizing import nearest_sources
from ..graph.spellings import ML, QONNX

Array = NDArray[Any]
Attributes = dict[str, Any]

REFERENCE_OPS: list[type[OpRun]] = []


def _operator(
    domain: str, *names: str, typed_as: int = 0
) -> Callable[[Callable[..., Array]], Callable[..., Array]]:
    """Register `function(attributes, *inputs)`. Its result has the type of the input `typed_as`."""

    def register(function: Callable[..., Array]) -> Callable[..., Array]:
        def run(self: OpRun, *inputs: Array, **_: Any) -> tuple[Array, ...]:
            values = {a.name: helper.get_attribute_value(a) for a in self.onnx_node.attribute}
            stated = values.get("output_dtype")
            dtype = helper.tensor_dtype_to_np_dtype(stated) if stated else inputs[typed_as].dtype
            result = np.asarray(function(values, *inputs)).astype(dtype)
            return (result,) * len(self.onnx_node.output)

        members = {"op_domain": domain, "op_schema": None, "_run": run}
        REFERENCE_OPS.extend(type(name, (OpRun,), members) for name in names)
        return function

    return register


def _round(values: Array, mode: bytes) -> Array:
    floor, name = np.floor(values), mode.decode().upper()
    rest, is_negative = values - floor, values < 0
    up = {
        "FLOOR": False,
        "CEIL": rest > 0,
        "UP": (rest > 0) & ~is_negative,
        "DOWN": (rest > 0) & is_negative,
        "HALF_UP": (rest > 0.5) | (rest == 0.5) & ~is_negative,
        "HALF_DOWN": (rest > 0.5) | (rest == 0.5) & is_negative,
    }
    result: Array = floor + up[name] if name in up else np.rint(values)
    return result


def _saturate(values: Array, bits: Array, signed: int, narrow: int) -> Array:
    low = narrow - 2.0 ** (bits - 1) if signed else 0
    result: Array = np.clip(values, low, (2.0 ** (bits - 1) if signed else 2.0**bits - narrow) - 1)
    return result


@_operator(QONNX, "BipolarQuant")
def _bipolar(_: Attributes, x: Array, scale: Array) -> Array:
    return np.where(x >= 0, scale, -scale)


@_operator(QONNX, "Quant", "IntQuant")
def _quant(a: Attributes, x: Array, scale: Array, zero: Array, bits: Array) -> Any:
    y = x / scale + zero
    if a.get("signed", 1) and (bits == 1).all():
        return (np.where(y >= 0, 1, -1) - zero) * scale
    y = _saturate(y, bits, a.get("signed", 1), a.get("narrow", 1))
    return (_round(y, a.get("rounding_mode", b"ROUND")) - zero) * scale


@_operator(QONNX, "FloatQuant")
def _float_quant(
    a: Attributes,
    x: Array,
    scale: Array,
    exponent: Array,
    mantissa: Array,
    bias: Array,
    *top: Array,
) -> Any:
    y = x / scale
    unit = np.exp2(np.maximum(np.floor(np.log2(np.abs(y), dtype=np.float64)), 1 - bias) - mantissa)
    largest = np.minimum((2 - 2.0**-mantissa) * 2.0 ** (2.0**exponent - 1 - bias), *top or [np.inf])
    y = _round(y / unit, a.get("rounding_mode", b"ROUND")) * unit
    return np.clip(y, -largest, largest) * scale


@_operator(QONNX, "Trunc")
def _trunc(a: Attributes, x: Array, scale: Array, zero: Array, bits: Array, *output: Array) -> Any:
    y, mode = np.rint(x / scale + zero), a.get("rounding_mode", b"FLOOR")
    if len(output) == 1:
        return (_round(y / 2.0 ** (bits - output[0]), mode) - zero) * scale
    shrink = 2.0 ** np.rint(np.log2(output[0] / scale))
    y = _saturate(y / shrink, output[1], a.get("signed", 1), a.get("narrow", 0))
    return (_round(y, mode) - zero / shrink) * output[0]


@_operator(QONNX, "MultiThreshold")
def _multi_threshold(a: Attributes, x: Array, thresholds: Array) -> Any:
    layout = a.get("data_layout") or (b"NWC" if x.ndim == 3 else b"NC")
    axis = min(abs(layout.find(b"C")), x.ndim - 1)
    last = np.moveaxis(x, axis, -1)
    count = np.sum([last >= column for column in thresholds.T], axis=0)
    return a.get("out_scale", 1) * np.moveaxis(count, -1, axis) + a.get("out_bias", 0)


@_operator(QONNX, "XnorPopcountMatMul")
def _xnor_popcount(_: Attributes, left: Array, right: Array) -> Any:
    return left @ right + (1 - left) @ (1 - right)


@_operator(ML, "ZipMap")
def _zip_map(_: Attributes, scores: Array) -> Array:
    return scores


@_operator("", "DequantizeLinear", typed_as=1)
def _dequantize(a: Attributes, x: Array, scale: Array, zero: Array | None = None) -> Any:
    def spread(values: Array) -> Any:
        axis, block = a.get("axis", 1), a.get("block_size", 0)
        if values.size == 1:
            return values.item()
        if block:
            return values.take(np.arange(x.shape[axis]) // block, axis)
        return np.moveaxis(values.reshape(-1, *[1] * (x.ndim - 1)), 0, axis)

    centred = x.astype(np.float64) - (0 if zero is None else spread(zero.astype(np.float64)))
    return centred * spread(scale)


@_operator("", "BatchNormalization")
def _batch_norm(a: Attributes, x: Array, *parameters: Array) -> Any:
    scale, bias, mean, variance = (
        p.reshape(p.shape + (1,) * (x.ndim - 1 - p.ndim)) for p in parameters
    )
    return (x - mean) / np.sqrt(variance + a.get("epsilon", 1e-5)) * scale + bias


def _windows(a: Attributes, x: Array, padding: float) -> Array:
    """Each window on a last axis. Stated padding is `padding`; what ceil_mode adds is NaN."""
    rank, x = x.ndim - 2, x.astype(np.result_type(x.dtype, np.float32))
    pads = np.reshape(a.get("pads", [0] * 2 * rank), (2, rank))
    sizes, mode = np.array(x.shape[2:]), a.get("auto_pad", b"NOTSET")
    stride, dilation = (np.array(a.get(name, [1] * rank)) for name in ("strides", "dilations"))
    reach = (np.array(a["kernel_shape"]) - 1) * dilation + 1
    before, after = pads * (mode == b"NOTSET")
    if mode.startswith(b"SAME"):
        total = np.maximum(0, (sizes - 1) // stride * stride + reach - sizes)
        before = total - total // 2 if mode == b"SAME_LOWER" else total // 2
        after = total - before
    extra = -(sizes + before + after - reach) % stride * a.get("ceil_mode", 0)
    extra *= after + extra < reach  # a last window must not start in the padding
    x = np.pad(x, [(0, 0), (0, 0), *zip(before, after, strict=True)], constant_values=padding)
    x = np.pad(x, [(0, 0), (0, 0), *((0, more) for more in extra)], constant_values=np.nan)
    x = sliding_window_view(x, reach.tolist(), tuple(range(2, 2 + rank)))
    x = x[:, :, *(slice(None, None, step) for step in (*stride, *dilation))]
    return x.reshape(*x.shape[: 2 + rank], -1)


@_operator("", "Conv")
def _conv(a: Attributes, x: Array, kernel: Array, bias: Array | None = None) -> Any:
    windows, groups = _windows(a | {"kernel_shape": kernel.shape[2:]}, x, 0), a.get("group", 1)
    pixels = windows.shape[2:-1]
    columns = np.moveaxis(windows, -1, 2).reshape(len(x), groups, -1, prod(pixels))
    sums = kernel.reshape(groups, len(kernel) // groups, -1).astype(windows.dtype) @ columns
    sums = sums.reshape(len(x), len(kernel), -1) + (0 if bias is None else bias[:, None])
    return sums.reshape(len(x), len(kernel), *pixels)


@_operator("", "ConvTranspose")
def _conv_transpose(a: Attributes, x: Array, kernel: Array, bias: Array | None = None) -> Any:
    """Each pixel adds the kernel into the result, whose border is then cut off."""
    rank, groups, sizes = x.ndim - 2, a.get("group", 1), np.array(x.shape[2:])
    stride, dilation = (np.array(a.get(name, [1] * rank)) for name in ("strides", "dilations"))
    full = (sizes - 1) * stride + (np.array(kernel.shape[2:]) - 1) * dilation + 1
    full += a.get("output_padding", 0)
    before, after = np.reshape(a.get("pads", [0] * 2 * rank), (2, rank))
    shape, mode = full - before - after, a.get("auto_pad", b"NOTSET")
    if "output_shape" in a or mode.startswith(b"SAME"):
        shape = np.array(a.get("output_shape", np.minimum(sizes * stride, full)))[-rank:]
        cut = np.maximum(full - shape, 0)
        before = cut // 2 if mode == b"SAME_UPPER" else cut - cut // 2
    sums = np.zeros((len(x), groups * kernel.shape[1], *np.maximum(full, shape)), np.float32)
    for tap in np.ndindex(kernel.shape[2:]):
        weights = kernel[:, :, *tap].reshape(groups, -1, kernel.shape[1]).swapaxes(1, 2)
        part = weights @ x.reshape(len(x), groups, -1, prod(sizes))
        places = map(slice, tap * dilation, tap * dilation + (sizes - 1) * stride + 1, stride)
        sums[:, :, *places] += part.reshape(len(x), -1, *sizes)
    sums = sums[:, :, *map(slice, before, before + shape)]
    return sums if bias is None else sums + bias.reshape(-1, *[1] * rank)


@_operator("", "Resize")
def _resize(a: Attributes, x: Array, _: Array | None = None, *sizes: Array | None) -> Any:
    return x[np.ix_(*nearest_sources(a, x.shape, *sizes))]


@_operator("", "Erf")
def _erf(_: Attributes, x: Array) -> Any:
    return np.vectorize(erf)(x)


@_operator("", "Gelu")
def _gelu(a: Attributes, x: Array) -> Any:
    if a.get("approximate") == b"tanh":
        return x * (1 + np.tanh(np.sqrt(2 / np.pi) * (x + 0.044715 * x**3))) / 2
    return x * (1 + _erf(a, x / np.sqrt(2))) / 2


@_operator("", "Mish")
def _mish(_: Attributes, x: Array) -> Any:
    return x * np.tanh(np.logaddexp(0, x))


@_operator("", "LogSoftmax")
def _log_softmax(a: Attributes, x: Array) -> Any:
    return x - np.logaddexp.reduce(x, axis=a.get("axis", -1), keepdims=True)


@_operator("", "MaxPool")
def _max_pool(a: Attributes, x: Array) -> Any:
    return np.nanmax(_windows(a, x, np.nan), axis=-1)


@_operator("", "AveragePool")
def _average_pool(a: Attributes, x: Array) -> Any:
    return np.nanmean(_windows(a, x, 0 if a.get("count_include_pad") else np.nan), axis=-1)


@_operator("", "GlobalMaxPool")
def _global_max_pool(_: Attributes, x: Array) -> Any:
    return x.max(axis=tuple(range(2, x.ndim)), keepdims=True)
