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
from .layout import AmbiguousHeader, counts_up
from .naming import input_names, says_nothing, trained_names
from .results import Results, output_columns, usual_columns
from .sheets import split_source
from .table import DataTable, listed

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
    network: Network,
    inputs: Source,
    labels: Source | None = None,
    expected: Source | None = None,
    header: bool | None = None,
) -> Iterator[Rows]:
    """Each source is an array, or a `.npy`, `.npz`, CSV or `.xlsx` file.

    `header` says whether a table's first line names its columns, where it could be either.
    """
    others = {}
    for role, source in ("labels", labels), ("expected", expected):
        if source is not None:
            name = _name(source, role)
            holds_inputs = name == _name(inputs, "inputs")
            others[role] = _Queue(name, _result_pieces(network, source, role, header, holds_inputs))
    pieces, first = _input_pieces(network, inputs, header), 0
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
                "give one for each input row, and --header if a first line such as 0 is a name"
            )


def input_sample(source: Source, header: bool | None = None) -> Floats:
    """The first input values, when there is no network yet to tell the columns apart."""
    if isinstance(source, str | Path) and _is_table(source):
        table = DataTable(source, has_header=header)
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


def _input_table(network: Network, source: str | Path, header: bool | None) -> DataTable:
    try:
        table = DataTable(source, has_header=header)
    except AmbiguousHeader as doubt:
        if _could_be_row(network, doubt.cells):
            raise
        table = DataTable(source, has_header=True)
    _recall_names(network, table)
    return table


def _could_be_row(network: Network, cells: list[str]) -> bool:
    """False for pandas' column numbers, where the network cannot take them as values."""
    if len(cells) == len(network.input_levels) and counts_up(cells):
        try:
            encode(network, np.arange(len(cells)))
        except InputError:
            return False
    return True


def _recall_names(network: Network, table: DataTable) -> None:
    if table.names is None and (names := trained_names(network, len(table.columns))):
        table.assume_names(names)


def _input_pieces(
    network: Network, source: Source, header: bool | None
) -> Iterator[tuple[Array, Ints]]:
    if isinstance(source, str | Path) and _is_table(source):
        yield from _table_inputs(network, _input_table(network, source, header))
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


def _table_inputs(network: Network, table: DataTable) -> Iterator[tuple[Array, Ints]]:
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


def _input_columns(network: Network, table: DataTable) -> list[int]:
    names, width = input_names(network), len(network.input_levels)
    found = [table.find(name) for name in names]
    matched = list(dict.fromkeys(column for column in found if column is not None))
    if len(matched) == width:
        return matched
    if matched or not (says_nothing(names) or counts_up((table.names or [])[: len(names)])):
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


def _result_pieces(
    network: Network, source: Source, role: str, header: bool | None, holds_inputs: bool
) -> Iterator[Array]:
    results = Results(network, _name(source, role), role)
    if not (isinstance(source, str | Path) and _is_table(source)):
        return results.from_arrays(_array_pieces(source, role, list(network.outputs)))
    if holds_inputs:
        table = _input_table(network, source, header)
    else:
        try:
            table = DataTable(source, results.words)
        except AmbiguousHeader:  # labels often start with 0, and a wrong guess upsets their count
            table = DataTable(source, results.words, bool(header))
        _recall_names(network, table)
    inputs = set(map(table.find, input_names(network)))
    return results.from_table(table, [c for c in table.columns if c not in inputs])
