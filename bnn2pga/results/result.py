"""What every verb returns, and the helpers that write it as text and as JSON."""

from dataclasses import dataclass, fields, is_dataclass
from math import floor, isfinite, log10
from pathlib import Path
from typing import Annotated, Any

import msgspec
import numpy as np

from bnn2pga.files import command_line

Count = Annotated[int, msgspec.Meta(ge=0, lt=1 << 62)]


@dataclass(frozen=True)
class Result:
    """`str()` gives the command's text, and `as_json()` what it prints with `--json`."""

    @property
    def ok(self) -> bool:
        """False where the command exits 1: a check failed, or the design does not fit."""
        return True

    def lines(self) -> list[str]:
        raise NotImplementedError

    def as_json(self) -> dict[str, Any]:
        """`ok` and the fields, apart from those declared with `repr=False`."""
        return {"ok": self.ok} | _shown(self)

    def __str__(self) -> str:
        return "\n".join(self.lines())


def plain(value: Any) -> Any:
    """A value in the types that JSON has."""
    match value:
        case Result():
            return value.as_json()
        case _ if is_dataclass(value):
            return _shown(value)
        case dict():
            return {str(key): plain(item) for key, item in value.items()}
        case list() | tuple():
            return [plain(item) for item in value]
        case np.ndarray() | np.generic():
            return value.tolist()
        case Path():
            return str(value)
    return value


def _shown(value: Any) -> dict[str, Any]:
    return {item.name: plain(getattr(value, item.name)) for item in fields(value) if item.repr}


def portion(share: float) -> str:
    """A share in whole percent, which is 0% only for none and 100% only for all."""
    if 0 < share < 0.01:
        return "under 1%"
    return "over 99%" if 0.99 < share < 1 else f"{share:.0%}"


def counted(count: int, noun: str) -> str:
    """`1 row`, `2,000 rows`."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def figure(value: float) -> str:
    """A measurement to four digits or its whole part, with no exponent: `0.00001235`, `123,457`."""
    if not (value and isfinite(value)):
        return f"{value:g}"
    decimals = max(0, 3 - floor(log10(abs(value))))
    text = f"{value:,.{decimals}f}"
    return text.rstrip("0").rstrip(".") if decimals else text


def shell_word(path: str | Path) -> str:
    """A path as it can be typed in a command."""
    return command_line([Path(path)])


def columns(table: list[list[str]]) -> list[str]:
    """Lines of cells, as text with aligned columns."""
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    return ["  ".join(map(str.ljust, cells, widths)).rstrip() for cells in table]
