"""`build`: every step from a model to a checked netlist or bitstream."""

from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path
from typing import Any

from bnn2pga import progress
from bnn2pga.checks import verify_netlist
from bnn2pga.errors import ClockError, FitError
from bnn2pga.flow.bitstream import board_clock, build_bitstream
from bnn2pga.flow.board_top import bridge_cost, check_board
from bnn2pga.flow.boards import Board, load_board
from bnn2pga.flow.compile import circuits
from bnn2pga.flow.pins import check_pins
from bnn2pga.flow.prices import Cost
from bnn2pga.network import Beats, Network
from bnn2pga.options import Data, Hardware, verb
from bnn2pga.options.verbs import BuildOptions
from bnn2pga.readers import ReaderCheck, ReadModel
from bnn2pga.targets import DEVICES, devices_of

from .checking import Verified, verify_in
from .compiling import Compiled, output_path, written
from .data import Feed
from .output import REPORT, Output
from .proving import Proved, prove_in
from .reading import load
from .result import Result, counted, plain, shell_word
from .synthesis import Synthesized, synth_in, synthesize_design

_ATTEMPTS = 5  # designs to try, where one after another cannot be placed


@dataclass(frozen=True)
class Flashable(Result):
    """A bitstream for a board. `flash` is the command that loads it."""

    board: str
    bitstream: Path
    flash: str
    clock_mhz: float
    fmax_mhz: float
    cells: int
    block_rams: int
    notes: list[str]

    def lines(self) -> list[str]:
        clock = f"clocked at {self.clock_mhz:g} MHz (Fmax {self.fmax_mhz:g} MHz)"
        return [f"Wrote {self.bitstream} for {self.board}, {clock}.", *self.notes]


@dataclass(frozen=True)
class Built(Result):
    """The result of each step, or None for a step that did not apply or was not reached.

    `reader` is the check of the reader against the float model, and `netlist` the simulation after
    synthesis. `notes` tells of designs that were tried first and did not fit.
    """

    reader: ReaderCheck | None
    compile: Compiled | None = None
    verify: Verified | None = None
    prove: Proved | None = None
    synth: Synthesized | None = None
    netlist: Verified | None = None
    board: Flashable | None = None
    notes: list[str] = field(default_factory=list)

    @property
    def ok(self) -> bool:
        steps = (self.verify, self.prove, self.synth, self.netlist)
        return (not self.reader or self.reader.passed) and all(not s or s.ok for s in steps)

    def as_json(self) -> dict[str, Any]:
        return super().as_json() | {"folder": plain(self.compile and self.compile.folder)}

    def lines(self) -> list[str]:
        if not self.compile:
            return _reader_lines(self.reader)
        lines = [
            *self.compile.notes,
            *_reader_lines(self.reader),
            *self.notes,
            self.compile.headline,
            *(self.verify.lines() if self.verify else ()),
            *(self.prove.summary() if self.prove else ()),
            *(self.synth.summary() if self.synth else ()),
            *(_netlist_lines(self.netlist) if self.netlist else ()),
            *(self.board.lines() if self.board else ()),
            f"Report: {self.compile.folder / REPORT}",
        ]
        return lines + [f"Next: {self._next(self.compile)}"] * self.ok

    def _next(self, compiled: Compiled) -> str:
        folder = shell_word(compiled.folder)
        if self.board:
            return self.board.flash
        if self.synth and self.synth.device is None and compiled.target != "xc7":
            target = " --target ecp5" if compiled.target == "generic" else ""
            return f"bnn2pga synth {folder} --route{target}"
        return f"add {compiled.verilog} to your design; the report has its ports"


def _reader_lines(check: ReaderCheck | None) -> list[str]:
    if not check:
        return []
    if not check.passed:
        return [f"FAILED: the integer network differs from the model: {check.failure}"]
    agreed = f"The integer network agrees with the float model on {counted(check.rows, 'row')}."
    return [agreed, *check.rounding]


def _netlist_lines(netlist: Verified) -> list[str]:
    found = netlist.verification
    if not found.passed:
        return [f"FAILED: {found.failure}"]
    rows = counted(found.own_rows, "row")
    return [f"The synthesized netlist equals the network on {rows}.", *found.notes]


@verb(BuildOptions)
def build(options: BuildOptions) -> Built:
    """Compile, verify, prove, synthesize and report, stopping at the first check that fails.

    With a device, a `clock` or a `board`, the design is also placed and routed. Where the automatic
    fit chose a design that cannot be placed, the next smaller one is built instead.
    """
    hardware, data, path = Hardware.of(options), Data.of(options), output_path(options)
    board, board_io = options.board, options.board_io
    source = load(options, data.inputs)
    chosen, reserve = None, Cost()
    if board is not None:
        chosen = _checked_board(board, board_io, hardware, source.network)
        hardware = replace(hardware, target=chosen.device.name)
        if board_io == "uart":
            row_bits = Beats.whole_input(source.network).width
            reserve = Cost(*bridge_cost(chosen.device.family, row_bits))
    start = built = Built(_check_reading(source, data))
    if not start.ok:
        return start
    for circuit in islice(circuits(source.network, hardware, reserve), _ATTEMPTS):
        with written(source, circuit, path) as (output, compiled):
            built = _steps(replace(start, compile=compiled), output, source, data, chosen, board_io)
        if not built.synth or built.synth.fits is not False:
            break
        reason = (built.synth.problem or "").partition(";")[0]  # without the way out, which we take
        note = f"Tried {compiled.arch} at an interval of {compiled.interval} first: {reason}."
        start = replace(start, notes=[*start.notes, note])
    return built


def _checked_board(name: str | Path, io: str, hardware: Hardware, network: Network) -> Board:
    """The board, or at once whatever refusal would otherwise come after the long steps."""
    board = load_board(name, hardware.target)
    check_board(network, board, io, reloadable=hardware.reloadable)
    board_clock(board, hardware.clock)
    if Path(name).suffix:
        check_pins(board)
    return board


def _check_reading(source: ReadModel, data: Data) -> ReaderCheck | None:
    sample = None
    if data.inputs is not None:
        # All rows are read now, so that a bad one is refused before the folder changes.
        with progress.step("Reading the rows"):
            for rows in Feed(source, data).rows():
                sample = rows.values if sample is None else sample
    with progress.step("Checking the reader against the float model"):
        return source.check(sample)


def _steps(
    built: Built, output: Output, source: ReadModel, data: Data, board: Board | None, io: str
) -> Built:
    manifest = output.design.manifest
    if built.reader:
        output.record("reader", plain(built.reader))
    built = replace(built, verify=verify_in(output, source, data))
    if built.ok:
        built = replace(built, prove=prove_in(output))
    if not built.ok:
        return built
    timed = manifest.target in DEVICES or bool(manifest.clock_mhz and devices_of(manifest.family))
    synthesized = synth_in(output, routed=timed and not board)
    built = replace(built, synth=synthesized)
    if built.ok:
        built = replace(built, netlist=_simulate_netlist(output, synthesized))
    if built.ok and board:
        try:
            built = replace(built, board=_flashable(output, board, io))
        except FitError as error:
            failed = replace(synthesized, fits=isinstance(error, ClockError), problem=str(error))
            output.record("synth", failed.as_json(), failed.synthesis.files)
            built = replace(built, synth=failed)
    return built


def _simulate_netlist(output: Output, synthesized: Synthesized) -> Verified:
    design, synthesis = output.design, synthesized.synthesis
    if not synthesis.can_be_simulated:
        synthesis = synthesize_design(design, synthesized.target, map_memories=False)
    verified = Verified(verify_netlist(design, synthesis.netlist))
    output.record("netlist", verified.as_json())
    return verified


def _flashable(output: Output, board: Board, io: str) -> Flashable:
    folder, made = output.design.folder, build_bitstream(output.design, board, io)
    facts = (made.clock_mhz, made.fmax_mhz, made.cells, made.block_rams, made.notes)
    flashable = Flashable(board.name, folder / made.file, made.flash_command(folder), *facts)
    output.record("board", flashable.as_json(), made.files)
    return flashable
