"""Single, named neurons grouped into the layers of a network."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from difflib import get_close_matches
from graphlib import CycleError, TopologicalSorter

import numpy as np

from bnn2pga import limits
from bnn2pga.errors import InputError

from .activations import ActivationFunction, Linear, Table, Thresholds
from .graph import Network
from .neurons import Neuron, Neurons, fresh_name
from .nodes import Edge, Ints, Layer, Output, Pool, Window

# Up to this many neurons each get a node, and so a Verilog module, under their own name. More are
# grouped into layers, within which the compiler shares adders.
OWN_NODES = 16


def suggestion(name: str, known: Sequence[str]) -> str:
    """A hint for a misspelt name, or nothing."""
    close = [other for other in known if other.lower() == name.lower()]
    close = close or get_close_matches(name[:100], known[:10_000], n=1)
    return f" (did you mean {close[0]!r}?)" if close else ""


def assemble(parts: Neurons) -> Network:
    """The network of these neurons, which may come in any order."""
    return _Assembly(parts).network


def _activation(neurons: list[Neuron]) -> ActivationFunction:
    """The activation of neurons of one kind that have equally many thresholds."""
    if neurons[0].kind == "sum":
        return Linear(np.array([neuron.bias for neuron in neurons], np.int64))
    steps = np.array([neuron.thresholds for neuron in neurons], np.int64)
    if neurons[0].kind == "table":
        return Table(steps, np.array([neuron.codes for neuron in neurons], np.int64))
    return Thresholds(steps)


class _Assembly:
    def __init__(self, parts: Neurons) -> None:
        self.network = Network()
        self._neurons = parts.neurons
        self._places: dict[str, tuple[str, int]] = {}  # a signal's node, and its index there
        own_nodes = len(parts.neurons) <= OWN_NODES
        self._taken = set(parts.neurons) if own_nodes else set()
        for name, node in parts.inputs.items():
            assert node.names is not None
            self._place(self.network.add(fresh_name(name, self._taken), node), node.names)
        self._check_names(parts)
        for depth, members in self._groups():
            if own_nodes:
                for member in members:
                    self._add_group(member, [member], names=None)
            else:
                name = fresh_name(f"layer{depth}", self._taken)
                self._add_group(name, members, names=tuple(members))
        for name, (output, signals) in parts.outputs.items():
            self._add_output(fresh_name(name, self._taken), output, signals)

    def _place(self, node: str, signals: Sequence[str]) -> None:
        for index, signal in enumerate(signals):
            if signal in self._places:
                raise InputError(f"two inputs or neurons are named {signal!r}; rename one")
            self._places[signal] = node, index

    def _check_names(self, parts: Neurons) -> None:
        if both := [name for name in self._neurons if name in self._places]:
            raise InputError(f"{both[0]!r} is both an input and a neuron; rename one")
        known = {**self._places, **self._neurons}
        readers = [(f"neuron {name!r} reads", n.weights) for name, n in self._neurons.items()]
        outputs = [("the outputs list", signals) for _, signals in parts.outputs.values()]
        for reader, signals in (*readers, *outputs):
            if unknown := [signal for signal in signals if signal not in known]:
                raise InputError(
                    f"{reader} the unknown name {unknown[0]!r}"
                    f"{suggestion(unknown[0], list(known))}; use the name of an input or a neuron"
                )

    def _groups(self) -> list[tuple[int, list[str]]]:
        """Neurons of one depth and one kind, by rising depth."""
        sorter = TopologicalSorter({name: n.weights for name, n in self._neurons.items()})
        depths = dict.fromkeys(self._places, 0)
        try:
            for name in sorter.static_order():
                if name in self._neurons:
                    sources = self._neurons[name].weights
                    depths[name] = 1 + max((depths[source] for source in sources), default=0)
        except CycleError as error:
            cycle = " → ".join(map(repr, error.args[1][:12])) + " → …" * (len(error.args[1]) > 12)
            raise InputError(f"the neurons form a cycle, {cycle}; remove a weight on it") from None
        groups = defaultdict(list)
        for name, neuron in self._neurons.items():
            groups[depths[name], neuron.kind, len(neuron.thresholds)].append(name)
        return [(key[0], groups[key]) for key in sorted(groups)]

    def _add_group(self, name: str, members: list[str], names: tuple[str, ...] | None) -> None:
        neurons = [self._neurons[member] for member in members]
        if neurons[0].kind in ("max", "min"):
            self._add_pool(name, neurons)
        else:
            layer = Layer.of((len(neurons),), _activation(neurons), names)
            if all(neuron.written for neuron in neurons):
                layer = replace(layer, written=np.array([neuron.written for neuron in neurons]))
            self.network.add(name, layer, self._edges([neuron.weights for neuron in neurons]))
        self._place(name, members)

    def _add_pool(self, name: str, neurons: list[Neuron]) -> None:
        """A pool needs a regular window, so a layer first copies each window into a row."""
        windows = [list(neuron.weights) for neuron in neurons]
        taps, size = max(map(len, windows)), len(windows)
        copies = [{window[tap % len(window)]: 1} for tap in range(taps) for window in windows]
        row = fresh_name(f"{name}_window", self._taken)
        layer = Layer((len(copies),), bias=np.zeros(len(copies), np.int64))
        self.network.add(row, layer, self._edges(copies))
        pool = Pool((1, 1, size), np.full(size, neurons[0].kind == "max"))
        self.network.add(name, pool, {row: Edge(window=Window((1, taps, size), (1, taps)))})

    def _edges(self, rows: list[dict[str, int]]) -> dict[str, Edge]:
        nodes = {self._places[signal][0] for row in rows for signal in row}
        nodes = nodes or {next(iter(self.network))}  # a layer needs a source, even a constant one
        sizes = {node: self.network.size(node) for node in sorted(nodes)}
        if self.network.weight_count + len(rows) * sum(sizes.values()) > limits.WEIGHTS:
            raise InputError(
                f"as layers, the neurons take over {limits.WEIGHTS:,} weights, the limit; "
                "use a smaller network"
            )
        blocks = {node: np.zeros((len(rows), size), np.int64) for node, size in sizes.items()}
        for index, row in enumerate(rows):
            for signal, weight in row.items():
                node, column = self._places[signal]
                blocks[node][index, column] = weight
        return {node: Edge(block) for node, block in blocks.items()}

    def _add_output(self, name: str, output: Output, signals: Sequence[str]) -> None:
        picks: dict[str, Ints] = defaultdict(lambda: np.full(len(signals), -1))
        for place, signal in enumerate(signals):
            node, index = self._places[signal]
            picks[node][place] = index
        self.network.add(name, output, {node: Edge(picks=p) for node, p in picks.items()})
