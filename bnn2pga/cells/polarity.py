"""Choose polarities so that carry chains need few inverters.

An adder of inverted inputs gives inverted outputs, and any LUT can give its output inverted for
free. Only a net that is wanted both ways needs an inverter.
"""

from collections import Counter
from collections.abc import Callable, Iterator
from typing import assert_never

from .block import Block
from .fabric import Fabric
from .netlist import FALSE, TRUE, Adder, Cell, Circuit, Literal, Lut, Word

_ROUNDS = 4


def settle_polarity(block: Block, circuit: Circuit, fabric: Fabric) -> Block:
    """The same function, in the polarities that the fabric's carry chains take best."""
    match fabric.chain_polarity:
        case "free":
            return block
        case "plain":
            return _for_plain_chains(block, circuit)
        case "subtract":
            return _for_subtractions(block)
        case other:
            assert_never(other)


def _for_plain_chains(block: Block, circuit: Circuit) -> Block:
    """The same function, with no inverted literal at a chain's input or the block's output."""
    pinned = _ports(block)
    demand = _settle(block, lambda chain, _: iter((chain, _dual(chain))), lambda c: c.inputs)
    flipped = {x >> 1 for x in +demand if x > TRUE and x & 1 and x ^ 1 not in pinned}
    block = block.mapped(lambda literal: literal ^ (literal >> 1 in flipped))

    inverses: dict[Literal, Literal] = {}
    cells: list[Cell] = []

    def plain(literal: Literal) -> Literal:
        if literal <= TRUE or not literal & 1:
            return literal
        if literal not in inverses:
            (inverses[literal],) = circuit.word(1)
            cells.append(Lut((literal,), (inverses[literal],), 0b10))
        return inverses[literal]

    for cell in block.cells:
        if isinstance(cell, Adder) and cell.chain:
            cell = cell._replace(columns=tuple(tuple(map(plain, c)) for c in cell.columns))
        cells.append(cell)
    block.cells = cells
    return block


def _for_subtractions(block: Block) -> Block:
    """The same function, with each chain as the `+` or `-` that synthesis maps best.

    On most families, `-` inverts its second operand for free, but no chain can invert its outputs.
    """
    _settle(block, _spellings, _pins)
    flipped = {x >> 1 for cell in block.cells for x in cell.outputs if x & 1}
    return block.mapped(lambda literal: literal ^ (literal >> 1 in flipped))


def _ports(block: Block) -> set[Literal]:
    codes = [code for codes in block.inputs.values() for code in codes.values()]
    return {bit for code in (*codes, *block.outputs.values()) for bit in code}


def _settle(
    block: Block,
    forms: Callable[[Adder, Counter[Literal]], Iterator[Adder]],
    pins: Callable[[Adder], Word],
) -> Counter[Literal]:
    """Give each chain the one of its `forms` whose `pins` clash least, and count all pins."""
    demand = Counter(_ports(block))
    chains = {i: c for i, c in enumerate(block.cells) if isinstance(c, Adder) and c.chain}
    for chain in chains.values():
        demand.update(pins(chain))
    for _ in range(_ROUNDS):
        for index, chain in chains.items():
            demand.subtract(pins(chain))
            chains[index] = min(forms(chain, demand), key=lambda c: _clashes(pins(c), demand))
            demand.update(pins(chains[index]))
    block.cells = [chains.get(index, cell) for index, cell in enumerate(block.cells)]
    return demand


def _clashes(pins: Word, demand: Counter[Literal]) -> int:
    return sum([x > TRUE and demand[x ^ 1] > 0 and not demand[x] for x in pins])


def _pins(chain: Adder) -> Word:
    """The literals as the hardware takes and gives them."""
    if not chain.subtracts:
        return chain.inputs + chain.outputs
    return tuple(x ^ (k == 1) for c in chain.columns for k, x in enumerate(c)) + chain.outputs


def _spellings(chain: Adder, demand: Counter[Literal]) -> Iterator[Adder]:
    for form in (chain, _dual(chain)):
        yield form._replace(subtracts=False)
        columns = []
        for column in form.columns:
            a, b = (*column, FALSE, FALSE)[:2]
            swap = _clashes((b, a ^ 1), demand) < _clashes((a, b ^ 1), demand)
            columns.append((b, a, *column[2:]) if swap else column)
        yield form._replace(columns=tuple(columns), subtracts=True)


def _dual(chain: Adder) -> Adder:
    """The chain on inverted bits; its empty places then hold ones."""
    full = [(*column, FALSE, FALSE)[: 2 if k else 3] for k, column in enumerate(chain.columns)]
    columns = tuple(tuple(x ^ 1 for x in column if x != TRUE) for column in full)
    return Adder(columns, tuple(x ^ 1 if x else x for x in chain.outputs), True)
