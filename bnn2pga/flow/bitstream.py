"""From a compiled design to the file that is flashed."""

import math
from dataclasses import dataclass
from pathlib import Path

from bnn2pga import progress
from bnn2pga.errors import ClockError, InputError
from bnn2pga.files import command_line
from bnn2pga.targets import BoardClock, ClockSource, family_for, router_for
from bnn2pga.tools.design import Design
from bnn2pga.tools.run import Files, run, workspace

from .board_top import board_top, check_board
from .boards import Board
from .nextpnr import NETLIST, nextpnr, placer_arguments
from .pins import constraints
from .synth import synthesize

# Not `.v`: people give every `.v` of the folder to a simulator, which lacks the PLL.
WRAPPER = "board.sv"
_MARGIN = 0.9  # of the Fmax, when the clock is lowered: the next routing will differ


@dataclass(frozen=True)
class Bitstream:
    """`files` holds the bitstream under the name `file`, and what it was made from."""

    board: Board
    file: str
    files: dict[str, bytes | str]
    clock_mhz: float
    fmax_mhz: float
    cells: int
    block_rams: int
    notes: list[str]

    def flash_command(self, folder: Path) -> str:
        """What to type, once `files` lie in `folder`."""
        return command_line([*self.board.flash, folder / self.file])


def build_bitstream(design: Design, board: Board, io: str = "uart") -> Bitstream:
    """Wrap the design's Verilog as it lies on disk, then synthesize, route and pack it.

    The clock is the design's, which must be met. Without one it is the board's usual clock,
    lowered until the design meets it.
    """
    manifest = design.manifest
    check_board(design.network, board, io, reloadable=manifest.reloadable)
    if not family_for(manifest.target).portable and manifest.family != board.device.family:
        raise InputError(
            f"{design.folder} was compiled for {manifest.target}, which {board.name} cannot run; "
            f"compile it with --target {board.device.name}"
        )
    clock = board_clock(board, manifest.clock_mhz)
    while True:
        bitstream = _build(design, board, io, clock)
        if bitstream.fmax_mhz >= clock.mhz:
            return bitstream
        slower = _fastest_clock(board, _MARGIN * bitstream.fmax_mhz)
        if manifest.clock_mhz or not slower:
            way_out = f"give --clock {slower.mhz:g}" if slower else "use --arch folded"
            raise ClockError(
                f"on {board.name} the design reaches {bitstream.fmax_mhz:g} MHz, "
                f"short of its clock of {clock.mhz:g} MHz; {way_out}"
            )
        clock = slower


def board_clock(board: Board, most_mhz: float | None) -> BoardClock:
    """The fastest clock that the board can make, up to `most_mhz` or else its usual clock."""
    clock = _fastest_clock(board, most_mhz or board.clock_mhz)
    oscillator = f"its oscillator of {board.oscillator_mhz:g} MHz"
    if most_mhz and most_mhz != board.oscillator_mhz and not _from_pll(board, math.inf):
        raise InputError(
            f"{board.name} has no PLL that can take {oscillator}, on {board.device.name} in the "
            f"package {board.device.package} with these pins; leave out --clock"
        )
    if not clock:
        raise InputError(
            f"{board.name} cannot make a clock as slow as {most_mhz:g} MHz from {oscillator}; "
            "raise --clock or leave it out"
        )
    return clock


def _from_pll(board: Board, most_mhz: float) -> BoardClock | None:
    inputs = [pin.name for pin in (*board.buttons, *(board.uart or ())[:1])]
    source = ClockSource(board.device, board.oscillator.name, board.oscillator_mhz, inputs)
    return router_for(board.device.name).pll(source, most_mhz)


def _fastest_clock(board: Board, most_mhz: float) -> BoardClock | None:
    """The oscillator itself wins a tie."""
    direct = BoardClock(board.oscillator_mhz) if board.oscillator_mhz <= most_mhz else None
    clocks = filter(None, (direct, _from_pll(board, most_mhz)))
    return max(clocks, key=lambda clock: clock.mhz, default=None)


def _build(design: Design, board: Board, io: str, clock: BoardClock) -> Bitstream:
    device, router = board.device, router_for(board.device.name)
    top = board_top(design, board, io, clock)
    sources: Files = {design.verilog.name: design.verilog.read_bytes(), WRAPPER: top.verilog}
    synthesis = synthesize(sources, top.module, device.name)
    pins = constraints(device, top.pins)
    file = design.manifest.top + router.suffix
    with workspace({NETLIST: synthesis.netlist, **pins}) as folder:
        options = [*router.pinning, *placer_arguments(design.manifest), *router.routed]
        routing = nextpnr(folder, device, options, clock.mhz)
        with progress.step("Packing the bitstream"):
            run(router.packer.name, device.filled_in(router.packing), folder)
        packed = (folder / "bitstream").read_bytes()
    assert routing.fmax_mhz is not None
    files: dict[str, bytes | str] = {
        file: packed,
        WRAPPER: top.verilog,
        **pins,
        "board.log": routing.log,
    }
    return Bitstream(
        board,
        file,
        files,
        clock.mhz,
        routing.fmax_mhz,
        routing.cells,
        synthesis.block_rams,
        top.notes,
    )
