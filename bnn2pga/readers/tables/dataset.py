"""A table to train on, from CSV, `.xlsx` or Espresso PLA."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from bnn2pga import limits
from bnn2pga.errors import InputError
from bnn2pga.network import Ints
from bnn2pga.network.dataset import ANY, Dataset, Label, Target

from . import values
from .naming import default_names
from .pla import read_pla
from .sheets import Line, check_size, split_source
from .table import DataTable, listed

_LARGEST = 1e100  # so that differences and squares of inputs stay finite


def is_pla(source: str | Path) -> bool:
    return Path(source).suffix.lower() in (".pla", ".esp")


def read_dataset(
    source: str | Path, outputs: Sequence[str] = (), header: bool | None = None
) -> Dataset:
    """`outputs` names the output columns; by default a PLA's own, or a table's last."""
    if split_source(source)[0].suffix.lower() in (".npy", ".npz"):
        raise InputError(f"{source}: train reads CSV, .xlsx and PLA; save the rows as CSV")
    if is_pla(source):
        dataset = _keep_outputs(read_pla(Path(source)), outputs)
    else:
        dataset = _from_table(DataTable(source, has_header=header), outputs)
    names = Counter([*dataset.inputs, *(target.name for target in dataset.targets)])
    if repeated := [name for name, count in names.items() if count > 1]:
        raise InputError(f"{source}: two columns are named {repeated[0]!r}; rename one")
    if len(large := np.argwhere(np.abs(dataset.values) > _LARGEST)):
        row, column = large[0]
        raise InputError(
            f"{dataset.place(row)}: {dataset.inputs[column]!r} is beyond ±{_LARGEST:g}; correct it"
        )
    return dataset


def _keep_outputs(dataset: Dataset, outputs: Sequence[str]) -> Dataset:
    names = [target.name for target in dataset.targets]
    if unknown := [name for name in outputs if name not in names]:
        raise InputError(
            f"{dataset.name} has no output {unknown[0]!r}; choose among {listed(names)}"
        )
    kept = [names.index(name) for name in dict.fromkeys(outputs)] or list(range(len(names)))
    targets = tuple(dataset.targets[index] for index in kept)
    return replace(dataset, targets=targets, results=dataset.results[:, kept])


def _from_table(table: DataTable, outputs: Sequence[str]) -> Dataset:
    output_columns = [_output_column(table, name) for name in outputs] or table.columns[-1:]
    output_columns = list(dict.fromkeys(output_columns))
    input_columns = [column for column in table.columns if column not in output_columns]
    if not input_columns and table.numbering is not None and table.numbering not in output_columns:
        input_columns = [table.numbering]  # a look-up table
    if not input_columns:
        raise InputError(
            f"{table.name} has {table.describe_columns()}, which leaves no input; give it a "
            "column for each input, separated by commas, semicolons or tabs"
        )
    numbers, output_lines = [], list[Line]()
    for block in table.blocks():
        numbers.append(table.numbers(block, input_columns, dont_cares=True))
        output_lines += [(line, [cells[c] for c in output_columns]) for line, cells in block]
        check_size(table.name, len(output_lines), len(input_columns), len(output_columns))
    if table.names is None:
        places = ([table.columns.index(c) for c in own] for own in (input_columns, output_columns))
        names = dict(zip(table.columns, default_names(len(table.columns), *places), strict=True))
    else:
        names = {column: table.heading(column) for column in (*input_columns, *output_columns)}
    lines = [line for line, _ in output_lines]
    targets, results = [], []
    for index, column in enumerate(output_columns):
        cells = [cells[index].strip() for _, cells in output_lines]
        labels, codes = _code_column(table, column, cells, lines)
        if not outputs and len(labels) == 1:
            raise InputError(
                f"{table.name}: the last column, {names[column]!r}, is {labels[0]!r} in every row; "
                "name the output columns with --outputs, and remove any column of remarks"
            )
        targets.append(Target(names[column], labels))
        results.append(codes)
    dataset = Dataset(
        name=table.name,
        inputs=tuple(names[column] for column in input_columns),
        values=np.concatenate(numbers),
        targets=tuple(targets),
        results=np.stack(results, axis=1),
        lines=np.array(lines),
        line_word=table.line_word,
    )
    if len(gaps := np.argwhere(np.isnan(dataset.values))) and not dataset.has_few_values:
        row, column = gaps[0]
        raise InputError(
            f"{dataset.place(row)}: {dataset.inputs[column]!r} is missing, and only a truth table "
            "has don't-cares; fill it in or remove the row"
        )
    return dataset


def _output_column(table: DataTable, name: str) -> int:
    if (column := table.find(name)) is not None:
        return column
    if name.isdecimal() and len(name) < 9 and 1 <= int(name) <= len(table.columns):
        return table.columns[int(name) - 1]
    raise InputError(
        f"{table.name} has no column {name!r}; it has {table.describe_columns()}. "
        "Give --outputs names, or positions counted from 1"
    )


def _code_column(
    table: DataTable, column: int, cells: list[str], lines: list[int]
) -> tuple[tuple[Label, ...], Ints]:
    """An output column's labels in rising order, and each row's index among them."""
    first_lines = dict(zip(reversed(cells), reversed(lines), strict=True))
    distinct = list(dict.fromkeys(cells))
    if missing := [cell for cell in distinct if values.is_missing(cell)]:
        raise InputError(
            f"{table.place(first_lines[missing[0]], column)}: the value is missing; "
            "fill it in, or write - for a don't-care"
        )
    texts = [cell for cell in distinct if not values.is_dont_care(cell)]
    words = {cell for cell in texts if not (values.is_value(cell) or values.is_letter_value(cell))}
    numeric = {cell for cell in texts if values.is_value(cell)}
    meanings: dict[str, Label] = {}
    # A few words among numbers are slips, and a few numbers among words are class names.
    if sum(cell in words for cell in cells) > sum(cell in numeric for cell in cells):
        spellings: dict[str, str] = {}
        # Among words, - and X are classes too.
        meanings = {cell: spellings.setdefault(values.plain(cell), cell) for cell in distinct}
    else:
        for cell in texts:
            number = table.number(first_lines[cell], column, cell)
            meanings[cell] = int(number) if number.is_integer() and abs(number) < 2**53 else number
    labels = tuple(sorted(set(meanings.values())))
    if len(labels) > limits.CLASSES:
        raise InputError(
            f"{table.name}: column {table.column_name(column)} has {len(labels):,} different "
            f"values, and an output may have {limits.CLASSES:,}; choose it with --outputs"
        )
    labels = next((bit for bit in ((0, 1), (-1, 1)) if set(labels) <= set(bit)), labels)
    indices = {label: index for index, label in enumerate(labels)}
    return labels, np.array([indices[meanings[c]] if c in meanings else ANY for c in cells])
