"""The IR: a DAG of integer nodes, with their ranges and their NumPy reference."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any, assert_never

import networkx as nx
import numpy as np

from bnn2pga import limits
from bnn2pga.errors import InputError

from . import arithmetic
from .checks import check_node
from .nodes import Edge, Input, Ints, Layer, Node, Output, Pool, bits_for

_CHUNK_CODES = 1 << 22  # codes held at once while running many rows


class Dag:
    """The nodes of a network and what they compute.

    Nodes are added after their sources, so `graph` is always in topological order.

    Rows of codes at the boundary are flat, in the model's order, one tensor after another.
    """

    def __init__(self) -> None:
        self.graph = nx.DiGraph()
        self._ranges: dict[str, tuple[Ints, Ints]] = {}
        self._sum_ranges: dict[str, tuple[Ints, Ints]] = {}
        self.weight_count = 0

    def add(self, name: str, node: Node, sources: Mapping[str, Edge] | None = None) -> str:
        """Add a node with its incoming edges, and return its name."""
        sources = dict(sources or {})
        if name in self.graph:
            raise InputError(f"two nodes are named {name!r}; rename one")
        if missing := [source for source in sources if source not in self.graph]:
            raise InputError(f"node {name!r} reads the unknown {missing[0]!r}; add that first")
        weights = sum(edge.weights.size for edge in sources.values() if edge.weights is not None)
        if self.weight_count + weights > limits.WEIGHTS or len(self.graph) >= limits.NODES:
            raise InputError(
                f"node {name!r} takes the network past the limit of {limits.WEIGHTS:,} weights "
                f"and {limits.NODES:,} nodes; use a smaller model"
            )
        inputs = [(edge, self[source], self._ranges[source][1]) for source, edge in sources.items()]
        check_node(name, node, inputs)
        self._ranges[name] = self._find_range(name, node, sources)
        self.weight_count += weights
        self.graph.add_node(name, node=node)
        self.graph.add_edges_from((s, name, {"edge": edge}) for s, edge in sources.items())
        return name

    def __getitem__(self, name: str) -> Node:
        node: Node = self.graph.nodes[name]["node"]
        return node

    def __iter__(self) -> Iterator[str]:
        return iter(self._ranges)

    def sources(self, name: str) -> dict[str, Edge]:
        return {source: data["edge"] for source, data in self.graph.pred[name].items()}

    def _of_kind(self, kind: type) -> dict[str, Any]:
        return {name: node for name, node in self.graph.nodes("node") if isinstance(node, kind)}

    @property
    def inputs(self) -> dict[str, Input]:
        return self._of_kind(Input)

    @property
    def layers(self) -> dict[str, Layer]:
        return self._of_kind(Layer)

    @property
    def outputs(self) -> dict[str, Output]:
        return self._of_kind(Output)

    def code_range(self, name: str) -> tuple[Ints, Ints]:
        """The lowest and highest code of each element, by interval arithmetic."""
        return self._ranges[name]

    def sum_range(self, name: str) -> tuple[Ints, Ints]:
        """The lowest and highest sum of each neuron of a layer."""
        return self._sum_ranges[name]

    def size(self, name: str) -> int:
        """How many codes the node gives; 1 for a class."""
        return len(self._ranges[name][0])

    def bits(self, name: str) -> int:
        """The width that holds every reachable code of the node."""
        return bits_for(self._ranges[name][1].max())

    @property
    def input_levels(self) -> Ints:
        """The number of codes of each element of an input row."""
        return np.concatenate([np.full(node.size, node.levels) for node in self.inputs.values()])

    def sums(self, name: str, codes: Mapping[str, Ints]) -> Ints:
        """A layer's sums, given its sources' codes."""
        layer = self[name]
        assert isinstance(layer, Layer)
        parts = [arithmetic.edge_sums(layer, e, codes[s]) for s, e in self.sources(name).items()]
        return sum(parts[1:], parts[0])

    def trace(self, rows: Ints) -> dict[str, Ints]:
        """Every node's codes for rows of input codes."""
        codes: dict[str, Ints] = {}
        start = 0
        for name, node in self.graph.nodes("node"):
            match node:
                case Input():
                    codes[name] = rows[:, start + node.model_order].astype(np.int64)
                    start += node.size
                case Layer():
                    codes[name] = node.activation.apply(self.sums(name, codes))
                case Output(is_class=True):
                    codes[name] = _select(node, self.sources(name), codes).argmax(axis=1)[:, None]
                case Pool() | Output():
                    codes[name] = _select(node, self.sources(name), codes)
                case _:
                    assert_never(node)
        return codes

    @property
    def rows_at_once(self) -> int:
        """How many rows `trace` should be given, to keep memory bounded."""
        return max(1, _CHUNK_CODES // sum(self.size(name) for name in self))

    def run(self, rows: Ints) -> Ints:
        """The reference: rows of input codes to rows of output codes."""
        outputs, step = self.outputs, self.rows_at_once
        result = np.empty((len(rows), sum(self.size(name) for name in outputs)), np.int64)
        for start in range(0, len(rows), step):
            codes = self.trace(rows[start : start + step])
            result[start : start + step] = np.hstack([codes[name] for name in outputs])
        return result

    def _find_range(self, name: str, node: Node, sources: dict[str, Edge]) -> tuple[Ints, Ints]:
        if isinstance(node, Input):
            return np.zeros(node.size, np.int64), np.full(node.size, node.levels - 1)
        if isinstance(node, Output) and node.is_class:
            return np.array([0]), np.array([node.size - 1])
        bounds = {source: np.stack(self._ranges[source]) for source in sources}
        if not isinstance(node, Layer):
            low, high = _select(node, sources, bounds)
            return low, high
        sums = np.zeros((2, node.size), np.int64)
        for source, edge in sources.items():
            assert edge.weights is not None
            rising = replace(edge, weights=np.maximum(edge.weights, 0))
            falling = replace(edge, weights=np.minimum(edge.weights, 0))
            sums += arithmetic.edge_sums(node, rising, bounds[source])
            sums += arithmetic.edge_sums(node, falling, bounds[source][::-1])
        low, high = node.activation.code_range(sums[0], sums[1])
        if low.min() < 0:
            raise InputError(f"layer {name!r} can give a negative code; raise its bias")
        self._sum_ranges[name] = sums[0], sums[1]
        return low, high

    def __str__(self) -> str:
        lines = []
        for name, node in self.graph.nodes("node"):
            kind, shape = type(node).__name__.lower(), "×".join(map(str, node.shape))
            origin = f" <- {', '.join(self.sources(name))}" if self.sources(name) else ""
            lines.append(f"{name}: {kind} {shape}, codes 0..{self._ranges[name][1].max()}{origin}")
        return "\n".join(lines)


def _select(node: Pool | Output, sources: dict[str, Edge], codes: Mapping[str, Ints]) -> Ints:
    pairs = [(edge, codes[source]) for source, edge in sources.items()]
    if isinstance(node, Pool):
        return arithmetic.pool(node, *pairs[0])
    return arithmetic.pick(node, pairs)
