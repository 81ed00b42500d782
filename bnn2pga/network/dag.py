"""The IR: a DAG of integer nodes, with their ranges and their NumPy reference."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from math import prod
from typing import Any, assert_never

import networkx as nx
import numpy as np

from bnn2pga import limits
from bnn2pga.errors import InputError

from . import arithmetic, tiled
from .activations import ActivationFunction
from .checks import check_node
from .nodes import Edge, Input, Ints, Layer, Node, Output, Pool, bits_for
from .tiled import Tiled

_CHUNK_CODES = 1 << 22  # codes held at once while running many rows


class Dag:
    """The nodes of a network and what they compute.

    Nodes are added after their sources, so `graph` is always in topological order.

    Rows of codes at the boundary are flat, in the model's order, one tensor after another.
    """

    def __init__(self) -> None:
        self.graph = nx.DiGraph()
        # Each as two images: the lowest values, and the highest.
        self._ranges: dict[str, Tiled] = {}
        self._sum_ranges: dict[str, Tiled] = {}
        self._tops: dict[str, int] = {}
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
        inputs = [(edge, self[source], self.top(source)) for source, edge in sources.items()]
        check_node(name, node, inputs)
        self._ranges[name] = self._find_range(name, node, sources)
        self._tops[name] = int(self._ranges[name].core[1].max())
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
        low, high = self._ranges[name].flat
        return low, high

    def sum_range(self, name: str) -> tuple[Ints, Ints]:
        """The lowest and highest sum of each neuron of a layer."""
        low, high = self._sum_ranges[name].flat
        return low, high

    def tiled_range(self, name: str) -> Tiled:
        """The `code_range` as two images, in a form that does not grow with them."""
        return self._ranges[name]

    def channel_sum_range(self, name: str) -> tuple[Ints, Ints]:
        """The lowest and highest sum of each channel of a layer, over all its positions."""
        low, high = self._sum_ranges[name].core
        return low.min(axis=(0, 1)), high.max(axis=(0, 1))

    def top(self, name: str) -> int:
        """The highest code that the node can give."""
        return self._tops[name]

    def size(self, name: str) -> int:
        """How many codes the node gives; 1 for a class."""
        return prod(self._ranges[name].image)

    def image(self, name: str) -> tuple[int, int, int]:
        """A node's height, width and channels. An input has those that a window sees in it."""
        node = self[name]
        if isinstance(node, Input):
            windows = (edge.window for *_, edge in self.graph.out_edges(name, data="edge"))
            return next((window.image for window in windows if window), (1, 1, node.size))
        height, width, channels = (1, 1, *node.shape)[-3:]
        return height, width, channels

    def bits(self, name: str) -> int:
        """The width that holds every reachable code of the node."""
        return bits_for(self.top(name))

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
                    codes[name] = arithmetic.activate(node, self.sums(name, codes))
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

    def run_tiled(self, inputs: Mapping[str, Tiled]) -> Ints:
        """The same for inputs whose lines repeat, in their nodes' order, and with far less work."""
        codes = dict(inputs)
        for name, node in self.graph.nodes("node"):
            parts = [(edge, codes[source]) for source, edge in self.sources(name).items()]
            if isinstance(node, Layer):
                sums, activation = _tiled_sums(node, parts)
                codes[name] = sums.changed(activation.apply)
            elif not isinstance(node, Input):
                codes[name] = _tiled_choice(node, parts)
        results = ((node, codes[name].flat) for name, node in self.outputs.items())
        return np.hstack(
            [own.argmax(1, keepdims=True) if n.is_class else own for n, own in results]
        )

    def _find_range(self, name: str, node: Node, sources: dict[str, Edge]) -> Tiled:
        if isinstance(node, Input):
            return Tiled.uniform(np.array([0, node.levels - 1]), (1, 1, node.size))
        if isinstance(node, Output) and node.is_class:
            return Tiled.uniform(np.array([0, node.size - 1]), (1, 1, 1))
        if not isinstance(node, Layer):
            return _tiled_choice(node, [(edge, self._ranges[s]) for s, edge in sources.items()])
        parts = []
        for source, edge in sources.items():
            assert edge.weights is not None
            ends = self._ranges[source]
            parts.append((replace(edge, weights=np.maximum(edge.weights, 0)), ends))
            swapped = replace(ends, core=ends.core[::-1])
            parts.append((replace(edge, weights=np.minimum(edge.weights, 0)), swapped))
        sums, activation = _tiled_sums(node, parts)
        codes = sums.changed(lambda ends: activation.code_range(*ends))
        if codes.core[0].min() < 0:
            raise InputError(f"layer {name!r} can give a negative code; raise its bias")
        self._sum_ranges[name] = sums
        return codes

    def __str__(self) -> str:
        lines = []
        for name, node in self.graph.nodes("node"):
            kind, shape = type(node).__name__.lower(), "×".join(map(str, node.shape))
            origin = f" <- {', '.join(self.sources(name))}" if self.sources(name) else ""
            lines.append(f"{name}: {kind} {shape}, codes 0..{self.top(name)}{origin}")
        return "\n".join(lines)


def _tiled_sums(layer: Layer, parts: list[tuple[Edge, Tiled]]) -> tuple[Tiled, ActivationFunction]:
    if layer.is_convolution:
        return tiled.convolved(layer, parts)
    sums = sum(arithmetic.edge_sums(layer, edge, source.flat) for edge, source in parts)
    return Tiled.vectors(np.asarray(sums)), layer.activation


def _tiled_choice(node: Pool | Output, parts: list[tuple[Edge, Tiled]]) -> Tiled:
    if isinstance(node, Pool):
        return tiled.pooled(node, *parts[0])
    # A copy, so that the source does not keep what may be a large image.
    return Tiled.vectors(arithmetic.pick(node, [(e, replace(own).flat) for e, own in parts]))


def _select(node: Pool | Output, sources: dict[str, Edge], codes: Mapping[str, Ints]) -> Ints:
    pairs = [(edge, codes[source]) for source, edge in sources.items()]
    if isinstance(node, Pool):
        return arithmetic.pool(node, *pairs[0])
    return arithmetic.pick(node, pairs)
