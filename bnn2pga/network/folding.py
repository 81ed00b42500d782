"""Constant folding and dead-neuron elimination, for every architecture.

A neuron needs no hardware if nothing reads it, or if the ranges of its sources show that it is
constant. A constant's share of a later sum moves into that neuron's activation.
"""

import networkx as nx
import numpy as np

from .graph import Network
from .nodes import Bools, Edge, Ints, Layer
from .usage import used, varying


def live_elements(network: Network) -> dict[str, Bools]:
    """Per node, the elements that need wires: those that vary and are read, and all outputs."""
    outputs = network.outputs
    return {
        name: marks if name in outputs else marks & varying(network, name)
        for name, marks in used(network).items()
    }


def constant_sums(network: Network, name: str, wired: dict[str, Bools]) -> Ints:
    """The part of each sum of a layer that comes from elements that are not `wired`.

    Such an element is constant, or no live neuron has a weight on it.
    """
    constants = {
        source: np.where(wired[source], 0, network.code_range(source)[0])[None]
        for source in network.sources(name)
    }
    sums: Ints = network.sums(name, constants)[0]
    return sums


def prune(network: Network, kept: dict[str, Bools] | None = None) -> Network:
    """The same function, with only the `kept_elements`."""
    kept, result = kept or kept_elements(network), Network()
    if kept.keys() == set(network) and all(x.is_convolution for x in network.layers.values()):
        return network
    for name in kept:
        node, edges = network[name], network.sources(name)
        if isinstance(node, Layer) and not node.is_convolution:
            node, edges = _pruned(network, name, kept)
        result.add(name, node, edges)
    return result


def _pruned(network: Network, name: str, kept: dict[str, Bools]) -> tuple[Layer, dict[str, Edge]]:
    keep, fixed = kept[name], constant_sums(network, name, kept)
    blocks = {
        source: np.asarray(edge.weights)[keep][:, kept[source]]
        for source, edge in network.sources(name).items()
    }
    # A constant that stays needs no weights, but a first 0 would make all of them wider.
    if not any(block.all() for block in blocks.values()):
        varies = varying(network, name)
        fixed = np.where(varies, fixed, network.sum_range(name)[0])
        blocks = {source: block * varies[keep, None] for source, block in blocks.items()}
    activation = network.layers[name].activation.folded(np.flatnonzero(keep), fixed[keep])
    edges = {source: Edge(block) for source, block in blocks.items()}
    return Layer.of((int(keep.sum()),), activation), edges


def kept_elements(network: Network) -> dict[str, Bools]:
    """The nodes that reach an output, each with the elements that `prune` keeps.

    Only a dense layer that dense layers alone read loses its idle neurons, and never all of them.
    """
    needed = set(network.inputs) | set(network.outputs)
    needed = needed.union(*(nx.ancestors(network.graph, name) for name in network.outputs))
    dense = {name for name, layer in network.layers.items() if not layer.is_convolution}
    kept = {name: np.ones(network.size(name), np.bool_) for name in network if name in needed}
    readers = {name: needed.intersection(network.graph.successors(name)) for name in kept}
    if not (shrinking := [name for name in kept if dense >= {name, *readers[name]}]):
        return kept
    live = live_elements(network)
    for name in shrinking:
        kept[name] = live[name]
        kept[name][0] |= not live[name].any()
    # An idle neuron that stays must still be right, since the checks look at it.
    marks = used(network, kept)
    return {name: own | marks[name] & varying(network, name) for name, own in kept.items()}
