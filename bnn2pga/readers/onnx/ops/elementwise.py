"""Arithmetic, activations, comparisons, logic and casts."""

from functools import reduce
from typing import Any

import numpy as np
from onnx import helper

from ..graph.dtypes import integer_range, is_float
from ..refusals import Inexact, Refusal, need_constant
from ..symbolic import functions as f
from ..symbolic.atoms import SumRoot, extent, linear_form
from ..symbolic.tensors import BestScore, Tensor
from .call import Call, Handler, Operand, along

_BOOL = np.dtype(bool)


def _direct(function: f.ElementFunction) -> Handler:
    def handler(call: Call) -> Tensor:
        return _as_type(call, call.apply(function, *_all(call)), call[0].dtype)

    return handler


def _as_type(call: Call, value: Tensor, dtype: np.dtype[Any]) -> Tensor:
    """Short integers wrap around, which a staircase does not."""
    if value.varies and dtype.itemsize < 4 and (ends := integer_range(dtype)):
        low, high = extent(call.flat(value))
        if low.min() < ends[0] or high.max() > ends[1]:
            raise Inexact(f"its values can overflow {dtype.name}; clip them or use a wider type")
    return value.typed(dtype)


def _divide(call: Call) -> Tensor:
    quotient = call.divide(call[0], call[1])
    if not is_float(call[0].dtype):
        quotient = call.apply(f.ROUNDINGS["DOWN"], quotient)
    return quotient.typed(call[0].dtype)


def _power(call: Call) -> Tensor:
    exponent = call.constant(1) if call[0].varies else call[1]
    base = call[0].typed(np.dtype(np.float64))
    return call.apply(f.POWER_OF, exponent, base).typed(call[0].dtype)


def _all(call: Call) -> list[Tensor]:
    return [call[position] for position in range(len(call.inputs))]


def _extreme(function: f.ElementFunction) -> Handler:
    return lambda call: reduce(lambda a, b: call.apply(function, a, b), _all(call))


def _clip(call: Call) -> Tensor:
    if call.opset < 11:
        return call.clip(call[0], call.attribute("min", None), call.attribute("max", None))
    return call.clip(call[0], call.optional(1), call.optional(2))


def _leaky(call: Call, slope: Operand) -> Tensor:
    return call.add(
        call.clip(call[0], 0.0, None), call.multiply(call.clip(call[0], None, 0.0), slope)
    )


def _elu(call: Call, alpha: float) -> Tensor:
    below = call.subtract(call.apply(f.RISING["Exp"], call.clip(call[0], None, 0.0)), 1.0)
    return call.add(call.clip(call[0], 0.0, None), call.multiply(below, alpha))


def _float(call: Call, name: str, default: float) -> float:
    return float(np.float32(call.attribute(name, default)))


def _hard_sigmoid(call: Call) -> Tensor:
    line = call.add(call.multiply(call[0], _float(call, "alpha", 0.2)), _float(call, "beta", 0.5))
    return call.clip(line, 0.0, 1.0)


def _thresholded_relu(call: Call) -> Tensor:
    return call.multiply(call[0], call.apply(f.ABOVE, call[0], _float(call, "alpha", 1)))


def _batch_norm(call: Call) -> Tensor:
    if call.attribute("training_mode", 0):
        raise Refusal("it was exported in training mode; call eval() on the model and export again")
    rank = len(call[0].shape)
    scale, bias, mean, variance = (along(call.constant(k), 1, rank) for k in range(1, 5))
    deviation = np.sqrt(variance + _float(call, "epsilon", 1e-5))
    return call.add(
        call.multiply(call.divide(call.subtract(call[0], mean), deviation), scale), bias
    )


def _dropout(call: Call) -> Tensor:
    if call.optional(2) and call.constant(2).any():
        raise Refusal("it was exported in training mode; call eval() on the model and export again")
    return call[0]


def _compare(function: f.ElementFunction, left: int, right: int) -> Handler:
    return lambda call: call.apply(function, call[left], call[right]).typed(_BOOL)


def _equal(call: Call, left: Operand, right: Operand) -> Tensor:
    at_least, above = (call.apply(test, left, right) for test in (f.AT_LEAST, f.ABOVE))
    return call.subtract(at_least, above).typed(_BOOL)


def _count(least: int) -> Handler:
    return lambda call: call.apply(f.AT_LEAST, call.add(call[0], call[1]), least).typed(_BOOL)


def _where(call: Call) -> Tensor:
    condition, chosen, other = call[0], call[1], call[2]
    if not condition.varies:
        if chosen.varies or other.varies:
            chosen, other = call.space.numbered(chosen), call.space.numbered(other)
        need_constant(np.broadcast_shapes(condition.shape, chosen.shape, other.shape))
        return chosen.holding(np.where(condition.data, chosen.data, other.data))
    return call.apply(f.CHOOSE, condition, chosen, other).typed(chosen.dtype)


def _cast(call: Call, dtype: np.dtype[Any]) -> Tensor:
    value = call[0]
    if not value.varies:
        return Tensor.of(value.stored.astype(dtype)) if dtype != value.dtype else value
    if dtype == value.dtype or isinstance(call.flat(value).atom, BestScore):
        return value.typed(dtype)
    if dtype == _BOOL:
        return call.subtract(1.0, _equal(call, value, 0.0)).typed(_BOOL)
    if dtype.kind == "O" or "float8" in dtype.name or "float4" in dtype.name:
        raise Refusal(f"a cast to {dtype.name} is not supported; use float32 or an integer type")
    if not is_float(dtype) and is_float(value.dtype) and not _is_whole(call, value):
        value = call.apply(f.ROUNDINGS["DOWN"], value)
    return _as_type(call, value, dtype)


def _is_whole(call: Call, value: Tensor) -> bool:
    """Whether these are integer sums already, which a cast leaves as sums."""
    form = linear_form(call.flat(value))
    numbers = [form.constant]
    for term, factor in form.terms:
        if not isinstance(term.atom, SumRoot) or len(term.atom.branches) > 1:
            return False
        coded = term.atom.branches[0][term.index].scaled(factor)
        numbers += [coded.step, coded.offset]
    return all((part == np.rint(part)).all() for part in numbers)


def _smooth(call: Call) -> Tensor:
    """These are known, so that a small model with one can still be tabulated."""
    raise Inexact(
        "this activation is not a staircase; replace it with a quantiser, such as Sign, "
        "a comparison or Quant"
    )


HANDLERS: dict[str, Handler] = {
    "Add": _direct(f.ADD),
    "Sub": _direct(f.SUBTRACT),
    "Mul": _direct(f.MULTIPLY),
    "Div": _divide,
    "Pow": _power,
    "Neg": lambda call: call.multiply(call[0], -1),
    "Reciprocal": lambda call: call.divide(1.0, call[0]).typed(call[0].dtype),
    "Abs": _direct(f.ABSOLUTE),
    "Sum": lambda call: call.total(_all(call)),
    "Mean": lambda call: call.divide(call.total(_all(call)), len(call.inputs)),
    "Max": _extreme(f.MAXIMUM),
    "Min": _extreme(f.MINIMUM),
    "Sign": _direct(f.SIGN),
    "Round": _direct(f.ROUNDINGS["ROUND"]),
    "Floor": _direct(f.ROUNDINGS["FLOOR"]),
    "Ceil": _direct(f.ROUNDINGS["CEIL"]),
    "Clip": _clip,
    "Relu": lambda call: call.clip(call[0], 0, None),
    "LeakyRelu": lambda call: _leaky(call, _float(call, "alpha", 0.01)),
    "PRelu": lambda call: _leaky(call, call[1]),
    "Elu": lambda call: _elu(call, _float(call, "alpha", 1)),
    "Selu": lambda call: call.multiply(
        _elu(call, _float(call, "alpha", 1.67326319)), _float(call, "gamma", 1.05070102)
    ),
    "HardSigmoid": _hard_sigmoid,
    "ThresholdedRelu": _thresholded_relu,
    **{name: _direct(function) for name, function in f.RISING.items()},
    **dict.fromkeys(("Gelu", "Erf", "Mish", "Celu", "HardSwish", "Swish"), _smooth),
    "BatchNormalization": _batch_norm,
    "Identity": lambda call: call[0],
    "Dropout": _dropout,
    "Greater": _compare(f.ABOVE, 0, 1),
    "GreaterOrEqual": _compare(f.AT_LEAST, 0, 1),
    "Less": _compare(f.ABOVE, 1, 0),
    "LessOrEqual": _compare(f.AT_LEAST, 1, 0),
    "Equal": lambda call: _equal(call, call[0], call[1]),
    "Not": lambda call: call.subtract(1, call[0]).typed(_BOOL),
    "And": _count(2),
    "Or": _count(1),
    "Xor": lambda call: _equal(call, call.add(call[0], call[1]), 1),
    "Where": _where,
    "Cast": lambda call: _cast(call, helper.tensor_dtype_to_np_dtype(call.attribute("to"))),
    "CastLike": lambda call: _cast(call, call[1].dtype),
}
