"""A table of examples, as a reader hands it to a training method."""

from dataclasses import dataclass

import numpy as np

from .nodes import Floats, Ints

ANY = -1  # a don't-care
UNSAID = -2  # this row says nothing about this output

_FEW_VALUES = 16  # in a column of a truth table

Label = int | float | str


@dataclass(frozen=True)
class Target:
    """An output column. Code `k` stands for `labels[k]`."""

    name: str
    labels: tuple[Label, ...] = (0, 1)

    @property
    def is_bit(self) -> bool:
        return self.labels in ((0, 1), (-1, 1))


@dataclass(frozen=True, eq=False)
class Dataset:
    """`values` is `(rows, inputs)`, with NaN where a row holds for every value of that input.

    `results` is `(rows, targets)`: a code, `ANY` or `UNSAID`. Where no row speaks, the result is
    `otherwise`. `lines` gives each row's place in the file called `name`.
    """

    name: str
    inputs: tuple[str, ...]
    values: Floats
    targets: tuple[Target, ...]
    results: Ints
    lines: Ints
    otherwise: int = ANY
    line_word: str = "line"

    @property
    def has_few_values(self) -> bool:
        """Whether each input takes as few values as one of a truth table does."""
        columns = (column[~np.isnan(column)] for column in self.values.T)
        return all(len(np.unique(column)) <= _FEW_VALUES for column in columns)

    def place(self, *rows: int) -> str:
        """The start of a message about some rows."""
        *others, last = (str(line) for line in sorted({self.lines[row] for row in rows}))
        if not others:
            return f"{self.name}, {self.line_word} {last}"
        return f"{self.name}, {self.line_word}s {', '.join(others)} and {last}"
