"""A plain float execution of the graph, by `onnx.reference`.

It shares no arithmetic with the interpreter, since it is what the interpreter is checked against.
"""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import NodeProto, helper
from onnx.reference import ReferenceEvaluator

from ..graph.model import OnnxGraph
from ..refusals import Refusal, as_refusal
from .reference_ops import REFERENCE_OPS

Results = dict[str, NDArray[Any]]
_VALUES_AT_ONCE = 1 << 22


class Execution:
    """Gives the `wanted` tensors. `weights` replaces those of the nodes with these outputs."""

    def __init__(self, graph: OnnxGraph, wanted: list[str], weights: Results | None = None) -> None:
        self.graph, self.wanted = graph, wanted
        weights = weights or {}
        nodes = graph.needed_for(wanted)
        fixed = [node for node in nodes if node.output[0] not in graph.varying]
        self._constants = self._run(self._evaluator(fixed), graph.constants)
        varying = [node for node in nodes if node.output[0] in graph.varying]
        self._varying = self._evaluator([self._reweighted(node, weights) for node in varying])

    def _reweighted(self, original: NodeProto, weights: Results) -> NodeProto:
        if (values := weights.get(original.output[0])) is None:
            return original
        node = NodeProto()
        node.CopyFrom(original)
        for attribute in node.attribute:
            if attribute.name == "coefficients":
                attribute.floats[:] = values
                return node
        position = int(node.input[0] in self.graph.varying)
        name = f"{node.output[0]} (rounded weights)"
        self._constants[name] = values.astype(self._constants[node.input[position]].dtype)
        node.input[position] = name
        return node

    def _evaluator(self, nodes: list[NodeProto]) -> ReferenceEvaluator:
        graph = helper.make_graph(nodes, "part", [], [])
        with as_refusal("the float execution"):
            return ReferenceEvaluator(graph, opsets=self.graph.opsets, new_ops=REFERENCE_OPS)

    def _run(self, evaluator: ReferenceEvaluator, feeds: Results) -> Results:
        with as_refusal("the float execution"), np.errstate(all="ignore"):
            results = evaluator.run(None, feeds, intermediate=True)
        assert isinstance(results, dict)
        return results

    def _batch(self, rows: NDArray[Any]) -> Results:
        feeds, start = {}, 0
        for port in self.graph.inputs:
            size = int(np.prod(port.shape))
            shape = (len(rows), *port.shape) if port.batched else port.shape
            feeds[port.name] = rows[:, start : start + size].reshape(shape).astype(port.dtype)
            start += size
        results = self._run(self._varying, self._constants | feeds)
        return {name: np.asarray(results[name]) for name in results if name in self.graph.varying}

    def run(self, rows: NDArray[Any]) -> Results:
        """Each wanted tensor for all these rows."""
        parts = [results for _, results in self.chunks(rows)]
        return {name: np.concatenate([part[name] for part in parts]) for name in self.wanted}

    def chunks(self, rows: NDArray[Any]) -> Iterator[tuple[NDArray[Any], Results]]:
        """Some flat rows at a time, with each wanted tensor as `(rows, its size)`."""
        single = self._batch(rows[:1])
        step = max(1, _VALUES_AT_ONCE // sum(array.size for array in single.values()))
        for start in range(0, len(rows), step):
            chunk = rows[start : start + step]
            parts = self._at_once(chunk, single) or [self._batch(row[None]) for row in chunk]
            joined = {
                name: np.concatenate([p[name].ravel() for p in parts]) for name in self.wanted
            }
            yield chunk, {name: array.reshape(len(chunk), -1) for name, array in joined.items()}

    def _at_once(self, rows: NDArray[Any], single: Results) -> list[Results] | None:
        """Most graphs take any number of rows, but an export may fix that number at 1."""
        if all(port.batched and port.batch is None for port in self.graph.inputs):
            with suppress(Refusal):
                results = self._batch(rows)
                if all(
                    single[name].shape[:1] == (1,)
                    and results[name].shape == (len(rows), *single[name].shape[1:])
                    for name in self.wanted
                ):
                    return [results]
        return None
