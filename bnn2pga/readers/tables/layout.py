"""Tells a table's title, header and rows apart, from its first lines."""

from collections import Counter
from collections.abc import Collection

from bnn2pga.errors import InputError

from . import values
from .sheets import Line, Sheet

_SURE_COUNT = 8  # so many cells that count up from 0 are hardly a row of data


def cell_at(cells: list[str], column: int) -> str:
    return cells[column].strip() if column < len(cells) else ""


def counts_up(cells: list[str]) -> bool:
    """Whether these are the names that pandas gives to unnamed columns."""
    return cells == [str(number) for number in range(len(cells))]


class Layout:
    """`header` is empty if there is none. The rows start at `first_line`, and use `filled` columns.

    Only lines above the header, or above the first number, are left out. `words` count as data.
    """

    def __init__(self, sheet: Sheet, top: list[Line], words: Collection[str]) -> None:
        self._sheet, self._top = sheet, top
        body = [cells for _, cells in top[len(top) // 2 :]]
        counts = Counter(c for cells in body for c, cell in enumerate(cells) if cell.strip())
        most = max(counts.values())
        self.filled = sorted(column for column, count in counts.items() if 2 * count >= most)
        self._words = {values.plain(word) for word in words}
        if len(top) > 1 or all(map(values.is_letter_value, body[0])):
            self._words |= values.letter_values(body[-1])
        self._numeric = [
            column
            for column in self.filled
            if any(self._is_value(cell_at(cells, column)) for cells in body)
        ]
        self.header: list[str] = []
        start = self._below_header() or self._without_header()
        if start == len(top):
            raise InputError(
                f"{sheet.name} has no rows of numbers or TRUE and FALSE; add some below the header"
            )
        self.first_line = top[start][0]

    def _below_header(self) -> int | None:
        """Find the header, and return the index of the line at which the rows start."""
        found: list[int] = []
        for index, (_, cells) in enumerate(self._top):
            has_values = self._values(cells) > 0
            if self._could_name(cells) and not (found and has_values):
                found.append(index)
            elif has_values and all(self._used(cells)):
                break
        if not found:
            return None
        # A line of group names repeats itself.
        *others, last = [index for index in found if _all_differ(self._top[index][1])] or found[:1]
        if others:
            self._check_is_title(self._top[others[-1]], self._top[last])
        self.header = self._top[last][1]
        has_rule = any(_is_rule(self._used(cells)) for _, cells in self._top[last + 1 : last + 2])
        return last + 1 + has_rule

    def _check_is_title(self, above: Line, below: Line) -> None:
        """A title as wide as the table, right above the header, looks like a header above units."""
        (line, cells), (header_line, header) = above, below
        if line + 1 == header_line and (_has_phrase(header) or not _has_phrase(cells)):
            raise InputError(
                f"{self._sheet.name}, {self._sheet.line_word}s {line} and {header_line}: either "
                "could be the header; remove the other, or put an empty line below a title"
            )

    def _without_header(self) -> int:
        rows = (i for i, (_, cells) in enumerate(self._top) if self._could_be_row(cells))
        if (start := next(rows, None)) is None:
            return len(self._top)
        line, cells = self._top[start]
        if texts := self._texts(cells):
            raise InputError(
                f"{self._sheet.place(line)}: with {values.quoted(texts[0])} among its values, this "
                "is neither a header nor a row; correct that cell, or name the columns with words"
            )
        if start:
            self._check_is_no_header(self._top[start - 1])
        if len(self.filled) > 2 and counts_up(self._used(cells)) and start + 1 < len(self._top):
            return start + self._is_numbered_header(start)
        return start

    def _check_is_no_header(self, above: Line) -> None:
        line, cells = above
        names = sum(bool(cell.strip()) for cell in cells)
        if names > 1 and not cells[0].startswith("# "):
            raise InputError(
                f"{self._sheet.place(line)}: it has {names} names, but the rows have "
                f"{len(self.filled)} values; name each column once, and put quotes around a "
                "number with a decimal comma. If it is a title, remove it"
            )

    def _is_numbered_header(self, index: int) -> bool:
        """Whether a line that reads 0, 1, 2, … is pandas' header, going by the values below it."""
        below = {cell for _, cells in self._top[index + 1 :] for cell in self._used(cells)}
        highest = max((values.number(c, ".,") for c in below if values.is_value(c)), default=0)
        width = len(self.filled)
        if width < _SURE_COUNT and highest > 1:
            return False
        if width >= _SURE_COUNT and highest < width - 1:
            return True
        raise InputError(
            f"{self._sheet.place(self._top[index][0])}: 0, 1, 2, … could be column numbers or a "
            "row; remove the line if it is a header, or else put a line of names above it"
        )

    def _used(self, cells: list[str]) -> list[str]:
        return [cell_at(cells, column) for column in self.filled]

    def _is_value(self, cell: str) -> bool:
        return values.is_value(cell) or values.plain(cell) in self._words

    def _values(self, cells: list[str]) -> int:
        return sum(self._is_value(cell_at(cells, column)) for column in self._numeric)

    def _texts(self, cells: list[str]) -> list[str]:
        """What stands where the rows have values, and is none."""
        found = (cell_at(cells, column) for column in self._numeric)
        return [c for c in found if c and not self._is_value(c) and not values.is_dont_care(c)]

    def _could_name(self, cells: list[str]) -> bool:
        names = self._used(cells)
        gaps = sum(map(values.is_missing, self._texts(cells)))
        count, texts = self._values(cells) + gaps, len(self._texts(cells)) - gaps
        if len(names) > 2 and counts_up(names[:-1]) and texts:
            return True  # pandas' own column names, then that of the labels
        if len(names) > 2 and not names[0] and counts_up(names[1:]):
            return True  # the same, after its row numbers
        if not all(names[1:]) or _is_rule(names) or all(map(values.is_missing, names)):
            return False
        if not texts:  # don't-cares alone are a row, but for `x` as the name of the only column
            return not count and (len(names) == 1 or not all(map(values.is_dont_care, names)))
        return texts + any(name in ("x", "X") for name in names) > count

    def _could_be_row(self, cells: list[str]) -> bool:
        count, is_full = self._values(cells), all(self._used(cells))
        texts = self._texts(cells)
        return count > len(texts) or (is_full and (count > 0 or any(map(values.is_missing, texts))))


def _is_rule(cells: list[str]) -> bool:
    """Markdown's line below a header."""
    return all(len(cell) > 1 and not cell.strip("-:=") for cell in cells)


def _has_phrase(cells: list[str]) -> bool:
    return any(" " in cell.strip() for cell in cells)


def _all_differ(cells: list[str]) -> bool:
    names = [cell.strip() for cell in cells if cell.strip()]
    return len(set(names)) == len(names)
