"""`boards`: the boards that have names."""

from dataclasses import dataclass

from bnn2pga.flow.boards import named_board
from bnn2pga.options import verb
from bnn2pga.options.board import BoardsOptions
from bnn2pga.results.result import Result, columns
from bnn2pga.targets import BOARDS


@dataclass(frozen=True)
class BoardFacts:
    """A board at its usual clock. `baud` is None where it has no serial line."""

    name: str
    device: str
    cells: int
    block_rams: int
    clock_mhz: float
    baud: int | None
    buttons: int
    leds: int


@dataclass(frozen=True)
class BoardList(Result):
    """Every board that `build` knows by name."""

    boards: list[BoardFacts]

    def lines(self) -> list[str]:
        head = ["Board", "Chip", "Cells", "Block RAMs", "MHz", "Baud", "Buttons", "LEDs"]
        rows = [
            [own.name, own.device, *(f"{n:,.10g}" if n else "-" for n in numbers)]
            for own in self.boards
            for numbers in [list(vars(own).values())[2:]]
        ]
        return [
            *columns([head, *rows]),
            "Where a board lacks pins, give them with --uart RX,TX, or --buttons and --leds.",
            "Next: bnn2pga build MODEL --board NAME",
        ]


@verb(BoardsOptions)
def boards(options: BoardsOptions) -> BoardList:
    """The boards that `build` knows by name."""
    facts = []
    for name in sorted(BOARDS):
        board = named_board(BOARDS[name])
        device, clock = board.device, board.clock(None)
        baud = board.baud_at(clock) if board.uart else None
        sizes, pins = (device.cells, device.block_rams), (len(board.buttons), len(board.leds))
        facts.append(BoardFacts(name, device.name, *sizes, clock.mhz, baud, *pins))
    return BoardList(facts)
