"""The cells of one node of the network, and the netlist that all nodes make."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

from .fabric import Fabric
from .netlist import Adder, Cell, Literal, Word
from .neurons import NeuronCircuit


class Match(NamedTuple):
    """One round of a tournament: `winner` is `second` if that is larger, else `first`.

    Each is a value and its index; a pool has no indices.
    """

    first: tuple[Word, Word]
    second: tuple[Word, Word]
    winner: tuple[Word, Word]


class Group(NamedTuple):
    """One copy of `neurons` in a block. `nets` holds the block's literal for each of its nets."""

    neurons: NeuronCircuit
    inputs: list[tuple[str, int]]  # source and element
    elements: list[int]
    nets: Word


@dataclass
class Block:
    """A node's circuit, with nets of its own.

    `inputs[source][element]` and `outputs[element]` are codes. Elements that are constant or
    unused have none. `groups` and `matches` record what the nets mean, for the proof.
    """

    cells: list[Cell] = field(default_factory=list)
    inputs: dict[str, dict[int, Word]] = field(default_factory=dict)
    outputs: dict[int, Word] = field(default_factory=dict)
    groups: list[Group] = field(default_factory=list)
    matches: dict[int, list[Match]] = field(default_factory=dict)

    @property
    def is_crowded(self) -> bool:
        """Whether wires, and not cells, are what is scarce here."""
        return any(group.neurons.derivation.regions > 1 for group in self.groups)

    def mapped(self, change: Callable[[Literal], Literal]) -> "Block":
        """The block with other literals; its inputs stay."""

        def word(bits: Word) -> Word:
            return tuple(map(change, bits))

        return Block(
            [cell.mapped(change) for cell in self.cells],
            self.inputs,
            {element: word(code) for element, code in self.outputs.items()},
            [group._replace(nets=word(group.nets)) for group in self.groups],
            {
                element: [Match(*((word(v), word(i)) for v, i in match)) for match in matches]
                for element, matches in self.matches.items()
            },
        )

    def __str__(self) -> str:
        def word(bits: Word) -> str:
            names = (str(b) if b < 2 else f"{'~' * (b & 1)}n{b >> 1}" for b in bits)
            return f"[{' '.join(names)}]"

        lines = [
            f"{word(code)} = {source}[{element}]"
            for source, codes in self.inputs.items()
            for element, code in codes.items()
        ]
        for cell in self.cells:
            if isinstance(cell, Adder):
                kind, operands = "chain" if cell.chain else "counter", map(word, cell.columns)
                lines.append(f"{word(cell.outputs)} = {kind} {' '.join(operands)}")
            else:
                lines.append(f"{word(cell.outputs)} = table {cell.truth:#x} {word(cell.inputs)}")
        lines += [f"y[{element}] = {word(code)}" for element, code in self.outputs.items()]
        return "\n".join(lines)


@dataclass
class Netlist:
    """One block per node of the network, in its order."""

    fabric: Fabric
    blocks: dict[str, Block]

    def fabric_of(self, name: str) -> Fabric:
        return self.fabric.crowded() if self.blocks[name].is_crowded else self.fabric

    def area(self, name: str) -> int:
        """An estimate of a node's logic cells, without registers."""
        return round(self.fabric_of(name).total_area(self.blocks[name].cells))

    @property
    def cell_count(self) -> int:
        return sum(map(self.area, self.blocks))

    def __str__(self) -> str:
        return "\n\n".join(f"{name}:\n{block}" for name, block in self.blocks.items())
