"""Operators for `onnx.reference`: QONNX's, and those that it lacks, gets wrong or runs slowly."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from onnx import helper
from onnx.reference.op_run import OpRun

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
            result = np.asarray(function(values, *inputs)).astype(inputs[typed_as].dtype)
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
    pads = np.reshape(a.get("pads", [0] * 2 * rank), (2, rank)).T
    mode = a.get("auto_pad", b"NOTSET")
    for axis, kernel in enumerate(a["kernel_shape"]):
        stride, dilation = (a.get(name, [1] * rank)[axis] for name in ("strides", "dilations"))
        size, reach = x.shape[2 + axis], (kernel - 1) * dilation + 1
        before, after = pads[axis] if mode == b"NOTSET" else (0, 0)
        if mode.startswith(b"SAME"):
            total = max(0, (size - 1) // stride * stride + reach - size)
            before = total - total // 2 if mode == b"SAME_LOWER" else total // 2
            after = total - before
        extra = -(size + before + after - reach) % stride * a.get("ceil_mode", 0)
        if size + before + after + extra - reach >= size + before:
            extra = 0
        x = np.moveaxis(x, 2 + axis, -1)
        others = [(0, 0)] * (x.ndim - 1)
        x = np.pad(x, [*others, (before, after)], constant_values=padding)
        x = np.pad(x, [*others, (0, extra)], constant_values=np.nan)
        x = np.moveaxis(sliding_window_view(x, reach, -1)[..., ::stride, ::dilation], -2, 2 + axis)
    return x.reshape(*x.shape[: 2 + rank], -1)


@_operator("", "MaxPool")
def _max_pool(a: Attributes, x: Array) -> Any:
    return np.nanmax(_windows(a, x, np.nan), axis=-1)


@_operator("", "AveragePool")
def _average_pool(a: Attributes, x: Array) -> Any:
    return np.nanmean(_windows(a, x, 0 if a.get("count_include_pad") else np.nan), axis=-1)


@_operator("", "GlobalMaxPool")
def _global_max_pool(_: Attributes, x: Array) -> Any:
    return x.max(axis=tuple(range(2, x.ndim)), keepdims=True)
