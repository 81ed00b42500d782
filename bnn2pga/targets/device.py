"""One chip of a family."""

from collections.abc import Iterable
from dataclasses import dataclass

from .costs import CellCosts


@dataclass(frozen=True)
class Device:
    """A chip in one package. A logic cell is one LUT4; each has a flip-flop beside it."""

    name: str
    family: str
    cells: int
    block_rams: int
    option: str  # selects the chip in nextpnr
    package: str
    dsps: int = 0
    usual: bool = True  # the others are there for boards, and are taken only when named
    cell_costs: CellCosts | None = None  # where they differ from the family's

    def filled_in(self, arguments: Iterable[str]) -> list[str]:
        """A tool's arguments, with this device's values for their `{fields}`."""
        return [argument.format_map(vars(self)) for argument in arguments]
