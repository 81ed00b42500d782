"""Rows to run a network on, with their labels and expected results, in bounded memory."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from bnn2pga.errors import InputError
from bnn2pga.network import Floats, Ints, Network, encode

from .arrays import Array, split, stored_pieces
from .layout import counts_up
from .results import Results, output_columns, usual_columns
from .sheets import split_source
from .table import Table, listed

Source = str | Path | ArrayLike

_USUAL_KEYS = {
    "inputs": ("inputs", "x", "x_test", "input", "data", "features", "images", "pixels"),
    "labels": ("labels", "y", "y_test", "label", "targets", "target"),
    "expected": ("expected", "outputs", "output", "predictions", "y_pred", "y"),
}


@dataclass(frozen=True)
class Rows:
    """Consecutive rows, after the `first` that came before.

    `labels` and `expected` have two axes, and compare with the network's decoded results. A class
    is one column. So is a label for a network that ends in scores: the index of the best.
    """

    first: int
    values: Array  # the inputs as given, flat
    codes: Ints
    labels: Array | None = None
    expected: Array | None = None


def read_rows(
    network: Network, inputs: Source, labels: Source | None = None, expected: Source | None = None
) -> Iterator[Rows]:
    """Each source is an array, or a `.npy`, `.npz`, CSV or `.xlsx` file."""
    others = {
        role: _Queue(_name(source, role), _result_pieces(network, source, role))
        for role, source in (("labels", labels), ("expected", expected))
        if source is not None
    }
    pieces, first = _input_pieces(network, inputs), 0
    for values, codes in pieces:
        taken = {role: queue.take(len(codes)) for role, queue in others.items()}
        if any(len(rows) < len(codes) for rows in taken.values()):
            first += len(codes) + sum(len(rest) for rest, _ in pieces)
            break
        yield Rows(first, values, codes, **taken)
        first += len(codes)
    if not first:
        raise InputError(f"{_name(inputs, 'inputs')} is empty; it needs a row of values")
    for queue in others.values():
        if (count := queue.count()) != first:
            raise InputError(
                f"{queue.name} has {count:,} rows, but {_name(inputs, 'inputs')} has {first:,}; "
                "give one for each input row"
            )


def input_sample(source: Source) -> Floats:
    """The first input values, when there is no network yet to tell the columns apart."""
    if isinstance(source, str | Path) and _is_table(source):
        table = Table(source)
        results = usual_columns(table)
        columns = [column for column in table.columns if column not in results]
        return table.numbers(next(table.blocks()), columns or table.columns)
    return next(_input_arrays(source, ()), np.empty(0)).astype(np.float64)


class _Queue:
    """Cuts pieces of any length to the lengths asked for."""

    def __init__(self, name: str, pieces: Iterator[Array]) -> None:
        self.name = name
        self._pieces = pieces
        self._waiting: list[Array] = []
        self._seen = 0

    def take(self, count: int) -> Array:
        while sum(map(len, self._waiting)) < count:
            if (piece := next(self._pieces, None)) is None:
                return np.empty((0, 0))
            self._waiting.append(piece)
            self._seen += len(piece)
        rows = self._waiting[0] if len(self._waiting) == 1 else np.concatenate(self._waiting)
        self._waiting = [rows[count:]] if len(rows) > count else []
        return rows[:count]

    def count(self) -> int:
        return self._seen + sum(map(len, self._pieces))


def _name(source: Source, role: str) -> str:
    return str(source) if isinstance(source, str | Path) else f"`{role}`"


def _is_table(source: str | Path) -> bool:
    return split_source(source)[0].suffix.lower() not in (".npy", ".npz")


def _array_pieces(source: Source, role: str, names: Sequence[str]) -> Iterator[Array]:
    if isinstance(source, str | Path):
        return stored_pieces(*split_source(source), (*_USUAL_KEYS[role], *names))
    try:
        return split(np.asarray(source))
    except ValueError:
        raise InputError(f"`{role}` has rows of different lengths; make them equal") from None


def _input_arrays(source: Source, names: Sequence[str]) -> Iterator[Array]:
    for values in _array_pieces(source, "inputs", names):
        if values.dtype.kind not in "biuf":
            name = _name(source, "inputs")
            raise InputError(f"{name} holds {values.dtype}, not numbers; convert it with astype()")
        yield values


def _input_pieces(network: Network, source: Source) -> Iterator[tuple[Array, Ints]]:
    if isinstance(source, str | Path) and _is_table(source):
        yield from _table_inputs(network, Table(source))
        return
    name, first = _name(source, "inputs"), 0
    for values in _input_arrays(source, list(network.inputs)):
        if [values.shape] == [node.shape for node in network.inputs.values()]:
            values = values[None]  # one row, with no batch axis
        try:
            codes = encode(network, values, first)
        except InputError as error:
            raise InputError(f"{name}: {error}") from None
        first += len(codes)
        yield values.reshape(codes.shape), codes


def _table_inputs(network: Network, table: Table) -> Iterator[tuple[Array, Ints]]:
    columns = _input_columns(network, table)
    for block in table.blocks():
        values = table.numbers(block, columns)
        try:
            codes = encode(network, values)
        except InputError:
            for (line, _), row in zip(block, values, strict=True):
                try:
                    encode(network, row[None], line - 1)
                except InputError as error:
                    problem = str(error).replace("row", table.line_word, 1)
                    raise InputError(f"{table.name}, {problem}") from None
            raise
        yield values, codes


def _input_names(network: Network) -> list[str]:
    """Each input element's name, or nothing if some have none."""
    names = [
        name
        for tensor, node in network.inputs.items()
        for name in node.names or [tensor] * (node.size == 1)
    ]
    return names if len(names) == len(network.input_levels) else []


def _input_columns(network: Network, table: Table) -> list[int]:
    names, width = _input_names(network), len(network.input_levels)
    found = [table.find(name) for name in names]
    matched = list(dict.fromkeys(column for column in found if column is not None))
    if len(matched) == width:
        return matched
    if matched or _both_have_names(names, table):
        uses = Counter(found)
        missing = [n for n, c in zip(names, found, strict=True) if c is None or uses[c] > 1]
        raise InputError(
            f"{table.name} has no column for the input {listed(missing)}; it has "
            f"{table.describe_columns()}. Add or rename a column"
        )
    results = {*output_columns(network, table), *usual_columns(table)}
    if len(columns := [c for c in table.columns if c not in results]) == width:
        return columns
    if len(table.columns) == width and results <= {table.find("y")}:  # as in `x,y`
        return table.columns
    wanted = f": {listed(names)}" if names else ""
    raise InputError(
        f"{table.name} has {table.describe_columns()}, but the network takes {width} values per "
        f"row{wanted}. Give one column for each"
    )


def _both_have_names(names: list[str], table: Table) -> bool:
    """Numbered names say nothing about a column, and a single input cannot be mixed up."""
    numbered = [f"x{index}" for index in range(len(names))]
    return len(names) > 1 and names != numbered and not counts_up((table.names or [])[: len(names)])


def _result_pieces(network: Network, source: Source, role: str) -> Iterator[Array]:
    results = Results(network, _name(source, role), role)
    if isinstance(source, str | Path) and _is_table(source):
        table = Table(source, results.words)
        inputs = set(map(table.find, _input_names(network)))
        return results.from_table(table, [c for c in table.columns if c not in inputs])
    return results.from_arrays(_array_pieces(source, role, list(network.outputs)))
