"""Boards: the two that `--board` knows by name, and any other from a short TOML file."""

import shlex
import tomllib
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any

import msgspec
from amaranth_boards.icebreaker import ICEBreakerPlatform
from amaranth_boards.ulx3s import ULX3S_12F_Platform

from bnn2pga import limits
from bnn2pga.errors import InputError
from bnn2pga.network import link
from bnn2pga.targets import DEVICES, Device, Pin, family_for, router_for

_ULX3S_DEVICES = ("ecp5-12f", "ecp5-25f", "ecp5-45f", "ecp5-85f")


@dataclass(frozen=True)
class Board:
    """`clock_mhz` is the core's clock where `--clock` gives none. `flash` takes the bitstream."""

    name: str
    device: Device
    oscillator: Pin
    oscillator_mhz: float
    clock_mhz: float
    flash: tuple[str, ...]
    uart: tuple[Pin, Pin] | None = None  # into and out of the FPGA
    baud: int = link.BAUD
    buttons: tuple[Pin, ...] = ()
    leds: tuple[Pin, ...] = ()
    high: tuple[Pin, ...] = ()  # must be driven high for the board to work

    @property
    def pins(self) -> list[Pin]:
        return [self.oscillator, *(self.uart or ()), *self.buttons, *self.leds, *self.high]


def load_board(name: str | Path, target: str = "generic") -> Board:
    """The board that `--board` names, if `--target` agrees with it."""
    family_for(target)
    if name == "icebreaker":
        board = _icebreaker()
    elif name == "ulx3s":
        board = _ulx3s(target)
    elif Path(name).suffix.lower() == ".toml":
        board = _described(Path(name))
    else:
        raise InputError(
            f"unknown --board {str(name)!r}; choose icebreaker or ulx3s, "
            "or give a .toml file that describes the board"
        )
    if target not in ("generic", board.device.family, board.device.name):
        raise InputError(
            f"--board {board.name} has an {board.device.name}, but --target is {target}; "
            "leave out --target"
        )
    return board


def _icebreaker() -> Board:
    platform = ICEBreakerPlatform()
    platform.add_resources(platform.break_off_pmod)
    return Board(
        "icebreaker",
        DEVICES["ice40-up5k"],
        _pin(platform, platform.default_clk),
        platform.default_clk_frequency / 1e6,
        clock_mhz=24,
        flash=("iceprog",),
        uart=(_pin(platform, "uart", part="rx"), _pin(platform, "uart", part="tx")),
        # Those on the snap-off section come first, as they lie together and are numbered.
        buttons=tuple(_pin(platform, "button", number) for number in (1, 2, 3, 0)),
        leds=tuple(_pin(platform, "led", number) for number in (2, 3, 4, 5, 6, 0, 1)),
    )


def _ulx3s(target: str) -> Board:
    if target not in _ULX3S_DEVICES:
        raise InputError(
            "--board ulx3s is made with four sizes of chip; name yours with --target "
            f"{', '.join(_ULX3S_DEVICES[:-1])} or {_ULX3S_DEVICES[-1]}"
        )
    platform = ULX3S_12F_Platform()  # all sizes have the same pins
    return Board(
        "ulx3s",
        DEVICES[target],
        _pin(platform, platform.default_clk),
        platform.default_clk_frequency / 1e6,
        clock_mhz=50,
        flash=("openFPGALoader", "-b", "ulx3s"),
        uart=(_pin(platform, "uart", part="rx"), _pin(platform, "uart", part="tx")),
        buttons=tuple(_pin(platform, "button", number) for number in range(6)),
        leds=tuple(_pin(platform, "led", number) for number in range(8)),
        # With its gpio0 low the ESP32 may reload the FPGA. From version 3.1 of the board that is on
        # F1, where earlier ones have its enable.
        high=(_pin(platform, "esp32", part="gpio0"), _pin(platform, "esp32", part="en")),
    )


def _pin(platform: Any, name: str, number: int = 0, part: str | None = None) -> Pin:
    """A pin from the board's definition in amaranth-boards."""
    resource = platform.lookup(name, number)
    pins = next(io.ios[0] for io in resource.ios if io.name == part) if part else resource.ios[0]
    connectors = {outer: inner for c in platform.connectors.values() for outer, inner in c}
    return Pin(pins.map_names(connectors, resource)[0], pins.invert)


_Number = Annotated[int, msgspec.Meta(ge=1, le=9999)]
_Pin = _Number | Annotated[str, msgspec.Meta(pattern=r"\A[A-Za-z]{0,2}[0-9]{1,4}\Z")]
_SignedPin = _Number | Annotated[str, msgspec.Meta(pattern=r"\A!?[A-Za-z]{0,2}[0-9]{1,4}\Z")]


class _Clock(msgspec.Struct, forbid_unknown_fields=True):
    pin: _Pin
    mhz: Annotated[float, msgspec.Meta(ge=1, le=400)]


class _Uart(msgspec.Struct, forbid_unknown_fields=True):
    rx: _Pin
    tx: _Pin
    baud: Annotated[int, msgspec.Meta(ge=1200, le=12_000_000)] = link.BAUD


class _Description(msgspec.Struct, forbid_unknown_fields=True):
    device: str
    package: Annotated[str, msgspec.Meta(pattern=r"\A[A-Za-z][A-Za-z0-9:]{1,15}\Z")]
    clock: _Clock
    uart: _Uart | None = None
    buttons: tuple[_SignedPin, ...] = ()
    leds: tuple[_SignedPin, ...] = ()
    high: tuple[_Pin, ...] = ()
    flash: Annotated[str, msgspec.Meta(pattern=r"\A[ -~]{0,200}\Z")] = ""


_EXAMPLE = """a board file looks like this:
  device = "ice40-hx8k"
  package = "ct256"
  clock = { pin = "J3", mhz = 12 }
  uart = { rx = "B10", tx = "B12" }
  leds = ["B5", "!B4"]  # optional, like buttons; ! marks active low"""


def _described(path: Path) -> Board:
    try:
        if path.stat().st_size > limits.BOARD_BYTES:
            raise InputError(f"{path} is too large for a board; {_EXAMPLE}")
        file = msgspec.convert(tomllib.loads(path.read_text("utf-8-sig")), _Description)
        flash = _words(file.flash)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}; correct --board") from error
    except (ValueError, msgspec.ValidationError, RecursionError) as error:
        problem = str(error).replace("`$.", "`")[:300]
        raise InputError(f"{path}: {problem}; {_EXAMPLE}") from error
    if not (device := DEVICES.get(file.device.lower())):
        raise InputError(
            f"{path}: unknown device {file.device[:40]!r}; choose one of {', '.join(DEVICES)}"
        )
    router = router_for(device.name)
    package = router.package_name(file.package)
    board = Board(
        str(path),
        replace(device, package=package),
        _parsed(file.clock.pin),
        file.clock.mhz,
        clock_mhz=file.clock.mhz,  # not every package has a PLL
        flash=flash or (router.flash,),
        uart=(_parsed(file.uart.rx), _parsed(file.uart.tx)) if file.uart else None,
        baud=file.uart.baud if file.uart else link.BAUD,
        buttons=tuple(map(_parsed, file.buttons)),
        leds=tuple(map(_parsed, file.leds)),
        high=tuple(map(_parsed, file.high)),
    )
    [(commonest, uses)] = Counter(pin.name for pin in board.pins).most_common(1)
    if uses > 1:
        raise InputError(f"{path}: pin {commonest} is used {uses} times; give each pin one use")
    return board


def _words(command: str) -> tuple[str, ...]:
    """Split at spaces outside quotes. A backslash is part of a Windows path, and no escape."""
    words = shlex.shlex(command, posix=True)
    words.whitespace_split, words.escape, words.commenters = True, "", ""
    return tuple(words)


def _parsed(pin: int | str) -> Pin:
    return Pin(str(pin).removeprefix("!").upper(), str(pin).startswith("!"))
