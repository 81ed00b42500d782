"""One spelling for each operator. Those of QONNX's and FINN's transformations are written here."""

from typing import Any

from numpy.typing import NDArray
from onnx import NodeProto

from .chain import NodeChain, Spelling
from .onnxruntime_ops import ONNXRUNTIME_SPELLINGS
from .opsets import OLDER_SPELLINGS

QONNX, ML = "qonnx.custom_op.general", "ai.onnx.ml"
_CHANNELS_LAST = "qonnx.custom_op.channels_last"
_SAME_DOMAINS = {"ai.onnx": "", "onnx.brevitas": QONNX, "finn.custom_op.general": QONNX}
# Some exporters give these no domain.
_QONNX_OPERATORS = {"Quant", "IntQuant", "BipolarQuant", "FloatQuant", "Trunc", "MultiThreshold"}
_QONNX_OPERATORS |= {"XnorPopcountMatMul", "MaxPoolNHWC", "QuantAvgPool2d", "DebugMarker"}


def domain_of(name: str) -> str:
    return _SAME_DOMAINS.get(name, name)


def _sliding(chain: NodeChain, x: str, *parameters: str) -> None:
    axes, operator = len(chain.settings["kernel_shape"]), chain.original.op_type
    x = chain.channels_first(x, axes)
    if operator == "Conv":
        parameters = chain.channels_first(parameters[0], axes), *parameters[1:]
    x = chain.add(operator.removesuffix("NHWC"), x, *parameters, **chain.settings)
    chain.channels_last(x, axes)


def _batch_norm(chain: NodeChain, x: str, scale: str, bias: str, mean: str, variance: str) -> None:
    deviation = chain.add("Sqrt", chain.add("Add", variance, chain.settings.get("epsilon", 1e-5)))
    x = chain.add("Div", chain.add("Sub", x, mean), deviation)
    chain.add("Add", chain.add("Mul", x, scale), bias)


def _truncated_average(chain: NodeChain, x: str) -> None:
    """Each window's sum, without the low bits that its output has no room for."""
    kernel, stride, bits, kept = (chain.settings[k] for k in ("kernel", "stride", "ibits", "obits"))
    shift = max(0, (int(2.0**bits - 1) * kernel**2).bit_length() - kept)
    is_last = chain.settings.get("data_layout") == b"NHWC"
    x = chain.channels_first(x, 2) if is_last else x
    x = chain.add("AveragePool", x, kernel_shape=[kernel] * 2, strides=[stride] * 2)
    x = chain.add("Round", chain.add("Mul", x, kernel**2))
    x = chain.add("Floor", chain.add("Div", x, 2.0**shift))
    if is_last:
        chain.channels_last(x, 2)


def _unchanged(chain: NodeChain, x: str) -> None:
    chain.add("Identity", x)


_SPELLINGS: dict[str, dict[str, Spelling]] = {
    "": OLDER_SPELLINGS,
    "com.microsoft": ONNXRUNTIME_SPELLINGS,
    _CHANNELS_LAST: {"Conv": _sliding, "MaxPool": _sliding, "BatchNormalization": _batch_norm},
    QONNX: {
        "MaxPoolNHWC": _sliding,
        "QuantAvgPool2d": _truncated_average,
        "DebugMarker": _unchanged,
    },
}


def spelled_out(node: NodeProto, opset: int, constants: dict[str, NDArray[Any]]) -> list[NodeProto]:
    """Nodes that compute the same, in the domains and the opset that the interpreter knows."""
    node.domain = domain_of(node.domain)
    if not node.domain and node.op_type in _QONNX_OPERATORS:
        node.domain = QONNX
    if (spelling := _SPELLINGS.get(node.domain, {}).get(node.op_type)) is None:
        return [node]
    spelling(chain := NodeChain(node, opset, constants), *node.input)
    chain.nodes[-1].output[:] = node.output
    return chain.nodes
