"""One pass over the graph, which turns each tensor into a constant or an expression."""

from collections import Counter

import numpy as np
from onnx import NodeProto

from bnn2pga import limits
from bnn2pga.options import Reading
from bnn2pga.readers.ranges import Range

from ..graph.dtypes import integer_range, is_float
from ..graph.model import GraphInput, OnnxGraph, describe
from ..lower.inputs import InputRoot
from ..lower.lowering import Lowering
from ..refusals import Inexact, Refusal, TooLarge, Unquantised, as_refusal
from ..symbolic.tensors import Space, Tensor
from . import HANDLERS
from .batches import for_one_row
from .call import Call, Context

# Infinity is a fair bound for these, and an error anywhere else.
_TAKE_INFINITY = {"Clip", "Max", "Min", "Pad", "MultiThreshold", "Identity", "Cast", "CastLike"}
_COMPARISONS = {"Greater", "GreaterOrEqual", "Less", "LessOrEqual"}


class GraphWalk:
    """A node that is refused gives its refusal as its outputs: it matters only if one is used."""

    def __init__(self, graph: OnnxGraph, reading: Reading) -> None:
        self.graph = graph
        self.lowering = Lowering(graph.rounding)
        self.space = Space(self.lowering.single)
        self.context = Context(graph, self.space, self.lowering, reading)
        grid = Range.parse(reading.input_range) if reading.input_range is not None else None
        self.inputs = [
            InputRoot(port.name, port.shape or (1,), port.dtype, grid or _own_range(port))
            for port in graph.inputs
        ]
        self.values: dict[str, Tensor | Refusal] = {
            port.name: self.space.tensor(root.whole, port.single_shape, port.dtype)
            for port, root in zip(graph.inputs, self.inputs, strict=True)
        }
        self._uses = Counter([*graph.outputs, *(name for n in graph.nodes for name in n.input)])
        self._held = 0  # values of the folded constants that are still needed
        for node in graph.nodes:
            self._visit(node)

    def __getitem__(self, name: str) -> Tensor:
        value = self._value(name)
        if isinstance(value, Refusal):
            raise value
        return value

    def _value(self, name: str) -> Tensor | Refusal:
        return self.values[name] if name in self.values else Tensor.of(self.graph.constants[name])

    def _visit(self, node: NodeProto) -> None:
        try:
            with as_refusal(describe(node)):
                results = self._results(node)
        except TooLarge:
            raise
        except Refusal as error:
            results = [error] * len(node.output)
        missing = Refusal(
            "only its first output is supported; export it without the others", describe(node)
        )
        for position, name in enumerate(node.output):
            if name in self.graph.makers:
                self.values[name] = results[position] if position < len(results) else missing
                self._held += self._constant_size(name)
        for name in node.input:
            self._uses[name] -= 1
            if not self._uses[name] and (size := self._constant_size(name)):
                self._held -= size
                del self.values[name]
        if self._held > 3 * limits.WEIGHTS:
            raise TooLarge(f"the constants pass {3 * limits.WEIGHTS:,} values", describe(node))

    def _constant_size(self, name: str) -> int:
        value = self.values.get(name)
        return value.data.size if isinstance(value, Tensor) and not value.varies else 0

    def _results(self, node: NodeProto) -> list[Tensor | Refusal]:
        values = [self._value(name) if name else None for name in node.input]
        refusals = [value for value in values if isinstance(value, Refusal)]
        # An inexact model may still be tabulated, so any other fault takes precedence.
        if faults := [error for error in refusals if not isinstance(error, Inexact | Unquantised)]:
            raise faults[0]
        if (handler := HANDLERS.get(node.domain, {}).get(node.op_type)) is None:
            domain = f" of the domain {node.domain!r}" if node.domain else ""
            raise Refusal(
                f"the operator {node.op_type}{domain} is not supported; export the model without "
                "it (docs/models.md lists the supported operators)"
            )
        inputs = [None if isinstance(value, Refusal) else value for value in values]
        is_bound = node.op_type in _COMPARISONS and node.output[0] in self.graph.varying
        for name, tensor in zip(node.input, inputs, strict=True):
            if tensor and not tensor.varies and is_float(tensor.dtype):
                is_fine = np.isfinite(tensor.data)
                if is_bound or node.op_type in _TAKE_INFINITY:
                    is_fine |= np.isinf(tensor.data)
                if not is_fine.all():
                    raise Refusal(
                        f"its parameter {name!r} holds NaN or infinity; retrain or repair the model"
                    )
        if refusals:
            raise refusals[0]
        for_one_row(self.graph, node, inputs)
        results = handler(Call(self.context, node, inputs))
        return [results] if isinstance(results, Tensor) else list(results)


def _own_range(port: GraphInput) -> Range | None:
    """A Boolean or a byte needs no stated range."""
    ends = integer_range(port.dtype)
    return Range(ends[0], 1, ends[1] - ends[0] + 1) if ends and port.dtype.itemsize == 1 else None
