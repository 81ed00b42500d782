"""Operators of QONNX's and FINN's transformations, written out in standard ones."""

from collections.abc import Callable
from typing import Any

from onnx import NodeProto, helper

QONNX, ML = "qonnx.custom_op.general", "ai.onnx.ml"
_CHANNELS_LAST = "qonnx.custom_op.channels_last"
_SAME_DOMAINS = {"ai.onnx": "", "onnx.brevitas": QONNX, "finn.custom_op.general": QONNX}


def domain_of(name: str) -> str:
    return _SAME_DOMAINS.get(name, name)


class _Chain:
    """Nodes that stand for one, and keep its name for messages."""

    def __init__(self, original: NodeProto) -> None:
        self.original = original
        self.settings = {a.name: helper.get_attribute_value(a) for a in original.attribute}
        self.nodes: list[NodeProto] = []

    def add(self, operator: str, *inputs: str | float, **settings: Any) -> str:
        sources = [x if isinstance(x, str) else self._number(x) for x in inputs]
        result = f"{self.original.output[0]} (step {len(self.nodes) + 1})"
        node = helper.make_node(operator, sources, [result], self.original.name, **settings)
        self.nodes.append(node)
        return result

    def _number(self, value: float) -> str:
        return self.add("Constant", value=helper.make_tensor("", 1, [], [value]))

    def channels_first(self, x: str, axes: int) -> str:
        return self.add("Transpose", x, perm=[0, axes + 1, *range(1, axes + 1)])

    def channels_last(self, x: str, axes: int) -> str:
        return self.add("Transpose", x, perm=[0, *range(2, axes + 2), 1])


def _sliding(chain: _Chain, x: str, *parameters: str) -> None:
    axes, operator = len(chain.settings["kernel_shape"]), chain.original.op_type
    x = chain.channels_first(x, axes)
    if operator == "Conv":
        parameters = chain.channels_first(parameters[0], axes), *parameters[1:]
    x = chain.add(operator.removesuffix("NHWC"), x, *parameters, **chain.settings)
    chain.channels_last(x, axes)


def _batch_norm(chain: _Chain, x: str, scale: str, bias: str, mean: str, variance: str) -> None:
    deviation = chain.add("Sqrt", chain.add("Add", variance, chain.settings.get("epsilon", 1e-5)))
    x = chain.add("Div", chain.add("Sub", x, mean), deviation)
    chain.add("Add", chain.add("Mul", x, scale), bias)


def _truncated_average(chain: _Chain, x: str) -> None:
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


_SPELLINGS: dict[tuple[str, str], Callable[..., object]] = {
    (_CHANNELS_LAST, "Conv"): _sliding,
    (_CHANNELS_LAST, "MaxPool"): _sliding,
    (_CHANNELS_LAST, "BatchNormalization"): _batch_norm,
    (QONNX, "MaxPoolNHWC"): _sliding,
    (QONNX, "QuantAvgPool2d"): _truncated_average,
    (QONNX, "DebugMarker"): lambda chain, x: chain.add("Identity", x),
}


def spelled_out(original: NodeProto) -> list[NodeProto]:
    """New nodes that compute the same, in the domains that the interpreter knows."""
    domain = domain_of(original.domain)
    if (spelling := _SPELLINGS.get((domain, original.op_type))) is None:
        node = NodeProto()
        node.CopyFrom(original)
        node.domain = domain
        return [node]
    spelling(chain := _Chain(original), *filter(None, original.input))
    chain.nodes[-1].output[0] = original.output[0]
    return chain.nodes
