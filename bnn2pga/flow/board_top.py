"""A compiled design on a board: the module around it, and the pin of each port."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace

from bnn2pga.errors import InputError
from bnn2pga.gateware.board import (
    LEAST_CLOCKS_PER_BIT,
    Bridge,
    CompiledCore,
    Panel,
    Wrapper,
)
from bnn2pga.gateware.verilog import to_verilog
from bnn2pga.network import Beats, Input, Network, Output, bits_for, link
from bnn2pga.targets import BoardClock, Pin, family_for
from bnn2pga.tools.design import Design

from .boards import Board

BOARD_IO = ("uart", "buttons")
_BRIDGE_CELLS = 550  # a little over what it takes on any family, with beats of up to 64 bits


@dataclass(frozen=True)
class BoardTop:
    """`notes` tell the user how to reach the network."""

    module: str
    verilog: str
    pins: dict[str, Pin]
    notes: list[str]


def bridge_cost(family: str, row_bits: int) -> tuple[int, int]:
    """The logic cells and block RAMs to keep free for the serial bridge, with narrow beats."""
    row = Beats(row_bits, 1, (0,))
    return _BRIDGE_CELLS, _buffer_bytes(family, row) // _block_bytes(family)


def _buffer_bytes(family: str, inputs: Beats) -> int:
    """Whole block RAMs for a whole request: a serial line cannot wait for a busy core."""
    return -(-link.request_bytes(inputs) // _block_bytes(family)) * _block_bytes(family)


def _block_bytes(family: str) -> int:
    """What one block RAM holds. A ninth bit of each byte goes unused."""
    ram = family_for(family).inferred_costs.block_ram
    return ram.depth * (ram.widths[0] // 8)


def check_board(network: Network, board: Board, io: str, *, reloadable: bool = False) -> None:
    """Refuse what cannot go on the board, before any long work."""
    if io not in BOARD_IO:
        raise InputError(f"unknown --board-io {io!r}; choose {' or '.join(BOARD_IO)}")
    if reloadable:
        raise InputError("nothing on a --board would load the weights; leave out --reloadable")
    if io == "uart" and not board.uart:
        raise InputError(f"{board.name} has no `uart`; add one, or use --board-io buttons")
    if io == "buttons":
        sides = zip(_tops(network), (board.buttons, board.leds), ("buttons", "LEDs"), strict=True)
        for tops, pins, kind in sides:
            if (needed := sum(map(bits_for, tops))) > len(pins):
                raise InputError(
                    f"the network needs {needed:,} {kind}, and {board.name} has {len(pins)}; "
                    "use --board-io uart"
                )


def board_top(design: Design, board: Board, io: str, clock: BoardClock) -> BoardTop:
    manifest = design.manifest
    front: Bridge | Panel
    ports: dict[str, tuple[Pin, ...]]
    if io == "uart":
        assert board.uart
        front, notes = _bridge(design, board, clock)
        # A line that nothing drives should read as idle, and a button as not pressed.
        ports = {"rx": (replace(board.uart[0], pull="UP"),), "tx": board.uart[1:]}
    else:
        front = Panel(manifest.input, manifest.output, *_tops(design.network))
        buttons = (replace(pin, pull="UP" if pin.active_low else "DOWN") for pin in board.buttons)
        ports = {"buttons": tuple(buttons)[: len(front.buttons)]}
        ports["leds"] = board.leds[: len(front.leds)]
        notes = _wiring(design.network, ports["buttons"], ports["leds"])
    # An LED that is left open glows.
    steady = {pin: int(pin.active_low) for pin in board.leds[len(ports.get("leds", ())) :]}
    steady |= dict.fromkeys(board.high, 1)
    comb = manifest.interface == "comb"
    wrapper = Wrapper(
        CompiledCore(manifest.top, manifest.input, manifest.output, manifest.framed, comb),
        front,
        clock,
        inverted={
            port: sum(pin.active_low << bit for bit, pin in enumerate(pins))
            for port, pins in ports.items()
        },
        steady={f"steady_{pin.name}": level for pin, level in steady.items()},
    )
    located = {"oscillator": board.oscillator} | {f"steady_{pin.name}": pin for pin in steady}
    for port, pins in ports.items():
        located |= {f"{port}[{n}]" if len(pins) > 1 else port: pin for n, pin in enumerate(pins)}
    module = f"{manifest.top}_board"
    return BoardTop(module, to_verilog(wrapper, module), located, notes)


def _bridge(design: Design, board: Board, clock: BoardClock) -> tuple[Bridge, list[str]]:
    manifest = design.manifest
    clocks_per_bit = clock.mhz * 1e6 / board.baud
    if clocks_per_bit < LEAST_CLOCKS_PER_BIT:
        raise InputError(
            f"{board.name}: a clock of {clock.mhz:g} MHz is too slow for {board.baud:,} baud, "
            f"which needs {LEAST_CLOCKS_PER_BIT * board.baud / 1e6:g} MHz; "
            "raise --clock, or lower `uart.baud` in the board's file"
        )
    identity = link.Identity(
        link.fingerprint(design.network),
        manifest.input,
        manifest.output,
        _buffer_bytes(board.device.family, manifest.input),
        math.ceil((manifest.latency + manifest.interval) / clock.mhz / 1000),
    )
    longer = max(link.request_bytes(manifest.input), link.reply_bytes(manifest.output))
    option = "" if board.baud == link.BAUD else f" --baud {board.baud}"
    return Bridge(identity, clocks_per_bit), [
        f"The core takes {clock.mhz * 1e6 / manifest.interval:,.0f} rows/s; the serial line, at "
        f"{board.baud:,} baud, carries at most {board.baud / 10 / longer:,.0f}.",
        f"Send it rows with: bnn2pga run MODEL --inputs X --port SERIAL{option}",
    ]


def _tops(network: Network) -> tuple[list[int], list[int]]:
    """The highest code of each input and of each output element."""
    outputs = [network.code_range(name)[1].tolist() for name in network.outputs]
    return (network.input_levels - 1).tolist(), [top for tops in outputs for top in tops]


def _wiring(network: Network, buttons: tuple[Pin, ...], leds: tuple[Pin, ...]) -> list[str]:
    notes = []
    sides: list[tuple[str, Mapping[str, Input | Output], tuple[Pin, ...]]] = [
        ("button", network.inputs, buttons),
        ("LED", network.outputs, leds),
    ]
    for (kind, nodes, pins), tops in zip(sides, _tops(network), strict=True):
        names: list[str] = []
        for name, node in nodes.items():
            size = network.size(name)
            numbered = [name] if size == 1 else [f"{name}[{n}]" for n in range(size)]
            names += node.names if node.names and len(node.names) == size else numbered
        free = (f"{kind} {number} (pin {pin.name})" for number, pin in enumerate(pins, 1))
        for name, top in zip(names, tops, strict=True):
            places = ", ".join(next(free) for _ in range(bits_for(top)))
            notes.append(f"{name!r}: {places}{', in binary, lowest bit first' * (top > 1)}")
    return notes
