"""The board to build for, and the serial line to one that runs."""

from dataclasses import dataclass
from pathlib import Path

from bnn2pga.errors import InputError

from .declare import Options, option


@dataclass(frozen=True, kw_only=True)
class BoardOptions(Options):
    """What `build` needs to make a bitstream."""

    board: str | Path | None = option(
        None, "B", "Make a bitstream: icebreaker, ulx3s or a .toml file."
    )
    board_io: str = option(
        "uart",
        "",
        "Connect the network to the serial port (default), or to buttons and LEDs.",
        choices=("uart", "buttons"),
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.board is None and self.board_io != "uart":
            raise InputError("--board-io needs a --board; name one")


@dataclass(frozen=True, kw_only=True)
class SerialOptions(Options):
    """Where `run` finds a board."""

    port: str | None = option(None, "SERIAL", "Run on the board at this serial port.")
    baud: int | None = option(None, "N", "The port's rate, if the board sets its own.")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.baud is not None and (self.port is None or self.baud < 1):
            raise InputError("--baud is the rate of --port; give a port and a rate above 0")
