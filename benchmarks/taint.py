"""Whether two versions of a design that differ only at power-up behave alike at their ports.

A miter of two such versions is hard for ABC, since both compute on stale words between rows. So one
copy is enough here, in which each bit of data only says whether it is *tainted*: whether it may
differ between the versions. The control keeps its real values, and stops a taint at a gate that it
closes. A search of all states shows that no taint reaches a port. It shares nothing with `prove`.
"""

from collections import defaultdict
from typing import NamedTuple

import networkx as nx
import numpy as np
from equivalence import FLATTEN, VALID

from bnn2pga.targets import FAMILIES
from bnn2pga.tools.design import Design
from bnn2pga.tools.run import run, workspace

MOST_STATES = 5_000_000
TO_GATES = """
    design -copy-from version version; read_verilog gated.v; hierarchy -top gated; proc; flatten
    memory_collect; memory_map; async2sync; dffunmap; techmap; setundef -undriven -init -zero
    aigmap; opt_clean; write_aiger -ascii -symbols gated.aag
"""


class Circuit(NamedTuple):
    """An and-inverter graph. A literal is `2·node`, plus 1 for the complement."""

    inputs: dict[int, str]  # each node's name
    latches: dict[int, int]  # each node's next literal
    outputs: list[int]
    gates: dict[int, tuple[int, int]]


def power_up_is_harmless(design: Design, original: str, mutant: str) -> bool:
    """False also if the two differ in anything else, or if there are too many states."""
    circuit, ones = _circuit(design, original)
    other, other_ones = _circuit(design, mutant)
    return circuit == other and _TaintModel(circuit, ones, ones ^ other_ones).is_safe()


def _gated(design: Design) -> str:
    """A module around the design, whose outputs are 0 while they do not count."""
    ports = design.manifest.ports
    declared = [f"{'input' if p.is_input else 'output'} [{p.width - 1}:0] {p.name}" for p in ports]
    lines = [f"module gated ({', '.join(declared)});"]
    pins = []
    for port in ports:
        net = port.name
        if port.name in VALID:
            net = f"any_{port.name}"
            lines.append(f"wire [{port.width - 1}:0] {net};")
            lines.append(f"assign {port.name} = {VALID[port.name]} ? {net} : 0;")
        pins.append(f".{port.name}({net})")
    return "\n".join([*lines, f"version the_version ({', '.join(pins)});", "endmodule"])


def _circuit(design: Design, verilog: str) -> tuple[Circuit, set[int]]:
    """The design's gates, and the latches that start at 1."""
    models = FAMILIES[design.manifest.family].primitives.models
    script = FLATTEN.format(models=models, name="version", top=design.manifest.top) + TO_GATES
    files = {"version.v": verilog, "gated.v": _gated(design), "gated.ys": script}
    with workspace(files) as folder:
        run("yosys", ["-q", "-s", "gated.ys"], folder)
        header, *lines = (folder / "gated.aag").read_text().splitlines()
    rest = iter(lines)
    inputs, latches, outputs, gates = (
        [list(map(int, next(rest).split())) for _ in range(int(count))]
        for count in header.split()[2:6]
    )
    names = dict(line.split()[:2] for line in rest if line.startswith("i"))
    circuit = Circuit(
        {literal >> 1: names[f"i{index}"] for index, (literal,) in enumerate(inputs)},
        {literal >> 1: following for literal, following, *_ in latches},
        [literal for (literal,) in outputs],
        {literal >> 1: (a, b) for literal, a, b in gates},
    )
    return circuit, {literal >> 1 for literal, _, *start in latches if start == [1]}


class _TaintModel:
    """A node of data holds its taint, and any other its value, as a bit for each of many states.

    `ones` are the latches that start at 1, and `tainted` those that start differently.
    """

    def __init__(self, circuit: Circuit, ones: set[int], tainted: set[int]) -> None:
        self._circuit = circuit
        graph = nx.DiGraph()
        graph.add_nodes_from(circuit.inputs)
        graph.add_edges_from((pin >> 1, node) for node, pin in circuit.latches.items())
        graph.add_edges_from((pin >> 1, n) for n, pins in circuit.gates.items() for pin in pins)
        pins = {node for node, name in circuit.inputs.items() if "tdata" in name}
        self._data = _reached(graph, pins | tainted)
        self._outputs = [literal >> 1 for literal in circuit.outputs if literal >> 1 in self._data]
        # Only the taints' paths to the ports matter, and the control that those read.
        paths = _reached(graph, tainted) & _reached(graph.reverse(), set(self._outputs))
        control = {pin for node in paths for pin in graph.predecessors(node)} - self._data
        needed = paths | _reached(graph.reverse(), control)
        self._inputs = [node for node in circuit.inputs if node in needed]
        self._latches = [node for node in circuit.latches if node in needed]
        self._gates = sorted(needed & circuit.gates.keys())
        self._start = [node in (tainted if node in self._data else ones) for node in self._latches]

    def is_safe(self) -> bool:
        """Whether no output is tainted in any state that the inputs can lead to."""
        seen = {np.packbits(self._start).tobytes()}
        newest = seen.copy()
        while newest and self._latches:
            following = self._following(newest)
            if following is None or len(seen) > MOST_STATES:
                return False
            newest = following - seen
            seen |= newest
        return True

    def _following(self, states: set[bytes]) -> set[bytes] | None:
        """The states a clock later, for all inputs. None if an output is tainted."""
        choices = 1 << len(self._inputs)
        count = len(states) * choices
        packed = np.frombuffer(b"".join(states), np.uint8).reshape(len(states), -1)
        latches = np.unpackbits(packed, axis=1, count=len(self._latches)).repeat(choices, axis=0)
        inputs = np.arange(count) >> np.arange(len(self._inputs))[:, None] & 1
        values = defaultdict(int)
        for node, bits in zip(self._latches + self._inputs, [*latches.T, *inputs], strict=True):
            values[node] = int.from_bytes(np.packbits(bits, bitorder="little"), "little")
        every = (1 << count) - 1

        def read(literal: int) -> int:
            """A complement has the same taint."""
            is_flipped = literal & 1 and literal >> 1 not in self._data
            return values[literal >> 1] ^ every * is_flipped

        for node in self._gates:
            a, b = self._circuit.gates[node]
            is_open = a >> 1 in self._data and b >> 1 in self._data
            values[node] = read(a) | read(b) if is_open else read(a) & read(b)
        if any(values[node] for node in self._outputs):
            return None
        columns = []
        for node in self._latches:
            pin = self._circuit.latches[node]
            is_clean = node in self._data and pin >> 1 not in self._data
            column = (0 if is_clean else read(pin)).to_bytes(-(-count // 8), "little")
            columns.append(
                np.unpackbits(np.frombuffer(column, np.uint8), bitorder="little")[:count]
            )
        return set(map(bytes, np.packbits(np.transpose(columns), axis=1)))


def _reached(graph: nx.DiGraph, nodes: set[int]) -> set[int]:
    return {node for layer in nx.bfs_layers(graph, list(nodes)) for node in layer}
