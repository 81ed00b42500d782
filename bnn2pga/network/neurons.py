"""A network as single, named neurons: the form that people write and read."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import count
from typing import Literal, assert_never

import numpy as np

from bnn2pga import limits
from bnn2pga.errors import InputError

from .activations import Linear, Table, Thresholds
from .dag import Dag
from .nodes import Edge, Input, Layer, Output, Pool, element_names
from .usage import edge_blocks, pool_elements

Kind = Literal["neuron", "table", "sum", "max", "min"]


@dataclass(frozen=True)
class Neuron:
    """A "neuron" counts the `thresholds` that its sum reaches, and a "sum" gives `sum + bias`.

    A "table" gives the entry of `codes` at that count. A "max" or "min" picks among the keys of
    `weights`.
    """

    weights: dict[str, int]
    thresholds: tuple[int, ...] = ()
    bias: int = 0
    kind: Kind = "neuron"
    codes: tuple[int, ...] = ()
    written: tuple[float, ...] | None = None  # the unit and the bias, as in `Layer.written`


@dataclass(frozen=True)
class Neurons:
    """Every input has `names`; beside each output stand the names of what it gives."""

    inputs: dict[str, Input]
    neurons: dict[str, Neuron]
    outputs: dict[str, tuple[Output, Sequence[str]]]


def element_name(network: Dag, name: str, index: int) -> str:
    """What people call one element of a node."""
    node = network[name]
    if isinstance(node, Input) and node.order is not None:
        index = int(node.order[index])
    if names := element_names(node):
        return str(names[index])
    return name if node.size == 1 else f"{name}_{index}"


def fresh_name(name: str, taken: set[str]) -> str:
    """`name`, with a number if it is taken. The result is added to `taken`."""
    candidates = (name if number == 1 else f"{name}_{number}" for number in count(1))
    taken.add(name := next(candidate for candidate in candidates if candidate not in taken))
    return name


def take_apart(network: Dag) -> Neurons:
    """The network's single neurons, with convolutions laid out and zero weights left out."""
    if sum(_connections(network, name) for name in network) > limits.CONNECTIONS:
        raise InputError(
            f"the network has over {limits.CONNECTIONS:,} connections, too many to list one by "
            "one; use its graph of layers, or save it as .npz"
        )
    taken: set[str] = set()
    names: dict[str, list[str]] = {}
    result = Neurons({}, {}, {})
    for name in network:
        node = network[name]
        if isinstance(node, Output):
            picked = {
                int(place): names[source][edge.picks[place]]
                for source, edge in network.sources(name).items()
                if edge.picks is not None
                for place in np.flatnonzero(edge.picks >= 0)
            }
            result.outputs[name] = node, [picked[place] for place in range(node.size)]
            continue
        own = [fresh_name(element_name(network, name, i), taken) for i in range(node.size)]
        names[name] = own
        if isinstance(node, Input):
            in_model_order = tuple(own[i] for i in np.argsort(node.model_order))
            result.inputs[name] = replace(node, order=None, names=in_model_order)
        else:
            neurons = _single_neurons(node, network.sources(name), names)
            result.neurons.update(zip(own, neurons, strict=True))
    return result


def _connections(network: Dag, name: str) -> int:
    node, total = network[name], network[name].size
    for edge in network.sources(name).values():
        if edge.weights is not None:
            total += int(np.count_nonzero(edge.weights)) * (node.size // len(edge.weights))
        elif edge.window is not None:
            total += node.size * edge.window.kernel[0] * edge.window.kernel[1]
    return total


def _single_neurons(
    node: Layer | Pool, sources: dict[str, Edge], names: dict[str, list[str]]
) -> Iterator[Neuron]:
    if isinstance(node, Pool):
        ((source, edge),) = sources.items()
        for index, window in enumerate(pool_elements(node, edge)):
            among = {names[source][element]: 1 for element in window if element >= 0}
            yield Neuron(among, kind="max" if node.is_max[index % node.shape[2]] else "min")
        return
    weights: list[dict[str, int]] = [{} for _ in range(node.size)]
    for source, edge in sources.items():
        for neurons, elements, block in edge_blocks(node, edge):
            for row, column in zip(*np.nonzero(block), strict=True):
                weights[neurons[row]][names[source][elements[column]]] = int(block[row, column])
    activation = node.activation.folded(np.arange(node.size), np.zeros(node.size, np.int64))
    for index, own in enumerate(weights):
        match activation:
            case Linear(bias):
                yield Neuron(own, bias=int(bias[index]), kind="sum")
            case Thresholds(steps):
                written = None if node.written is None else tuple(node.written[index].tolist())
                yield Neuron(own, tuple(steps[index].tolist()), written=written)
            case Table(steps, codes):
                entries = tuple(codes[index].tolist())
                yield Neuron(own, tuple(steps[index].tolist()), kind="table", codes=entries)
            case _:
                assert_never(activation)
