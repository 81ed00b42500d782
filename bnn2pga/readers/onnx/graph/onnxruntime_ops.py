"""The operators that onnxruntime's quantisation tools write, in standard ones."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..refusals import Refusal
from .chain import NodeChain, Spelling


def _dequantised(chain: NodeChain, inputs: Sequence[str]) -> list[str]:
    """The inputs come in threes: the codes, their scale and their zero point."""
    return [chain.add("DequantizeLinear", *inputs[k : k + 3]) for k in range(0, len(inputs), 3)]


def _quantised(chain: NodeChain, x: str, like: str, scale: str, zero: str = "") -> None:
    chain.add("QuantizeLinear", x, scale, zero or chain.add("CastLike", 0, like))


def _between_quantisers(operands: int) -> Spelling:
    """`QLinearX` is the operator X on the real values of its operands."""

    def spelling(chain: NodeChain, *inputs: str) -> None:
        operator, settings = chain.original.op_type.removeprefix("QLinear"), chain.settings
        if settings.pop("channels_last", 0):
            raise Refusal("its channels-last form is not supported; save the model unoptimised")
        values = _dequantised(chain, inputs[: 3 * operands])
        if operator == "ReduceMean":
            result = chain.add(operator, *values, np.array(settings.pop("axes")), **settings)
        elif operator == "Softmax" and settings.pop("opset") < 13:
            rows = chain.add(operator, chain.add("Flatten", *values, **settings))
            result = chain.add("Reshape", rows, chain.add("Shape", *values))
        else:
            result = chain.add(operator, *values, **settings)
        _quantised(chain, result, inputs[0], *inputs[3 * operands :])

    return spelling


def _concat(chain: NodeChain, scale: str, zero: str, *inputs: str) -> None:
    joined = chain.add("Concat", *_dequantised(chain, inputs), **chain.settings)
    _quantised(chain, joined, inputs[0], scale, zero)


def _gemm(chain: NodeChain, *inputs: str) -> None:
    """The bias counts in the unit of the products. Without a last scale, the result is float."""
    bias, scale, zero = (*inputs[6:], "", "", "")[:3]
    axis = 1 - chain.settings.get("transB", 0)
    operands = (
        *_dequantised(chain, inputs[:3]),
        chain.add("DequantizeLinear", *inputs[3:6], axis=axis),
    )
    if bias:
        unit = chain.add("Mul", inputs[1], inputs[4])
        bias = chain.add("Mul", chain.add("CastLike", bias, unit), unit)
    beta = chain.settings.get("alpha", 1.0)
    result = chain.add("Gemm", *operands, bias, beta=beta, **chain.settings)
    if scale:
        _quantised(chain, result, inputs[0], scale, zero)


def _packed_product(
    chain: NodeChain,
    x: str,
    packed: str,
    scales: str,
    zeros: str = "",
    order: str = "",
    bias: str = "",
) -> None:
    """Weights of a few bits, packed into bytes, with a scale for each block of inputs."""
    inputs, neurons, block = (chain.settings[name] for name in ("K", "N", "block_size"))
    bits = chain.settings.get("bits", 4)
    if order or 8 % bits or chain.settings.get("weight_prepacked"):
        raise Refusal("only weights of 2, 4 or 8 bits in their own order are supported")

    def by_neuron(name: str) -> NDArray[Any]:
        values = chain.constants[name].reshape(neurons, -1)
        if values.dtype == np.uint8:
            values = values[:, :, None] >> np.arange(0, 8, bits, dtype=np.uint8) & (1 << bits) - 1
        return values.reshape(neurons, -1)

    blocks = np.arange(inputs) // block
    scale = by_neuron(scales)[:, blocks]
    zero = by_neuron(zeros)[:, blocks] if zeros else 1 << bits - 1
    codes = by_neuron(packed)[:, :inputs].astype(scale.dtype) - zero
    result = chain.add("MatMul", x, chain.add("Mul", codes.T, scale.T))
    if bias:
        chain.add("Add", result, bias)


def _standard(chain: NodeChain, *inputs: str) -> None:
    chain.add(chain.original.op_type, *inputs, **chain.settings)


_ONE_OPERAND = ("Sigmoid", "LeakyRelu", "Softmax", "AveragePool", "GlobalAveragePool", "ReduceMean")
ONNXRUNTIME_SPELLINGS: dict[str, Spelling] = {
    **dict.fromkeys(("QuantizeLinear", "DequantizeLinear", "Gelu"), _standard),
    **{f"QLinear{name}": _between_quantisers(1) for name in _ONE_OPERAND},
    **{f"QLinear{name}": _between_quantisers(2) for name in ("Add", "Mul")},
    "QLinearConcat": _concat,
    "QGemm": _gemm,
    "MatMulNBits": _packed_product,
}
