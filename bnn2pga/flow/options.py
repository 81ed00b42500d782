"""The choices that shape the hardware."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from numbers import Integral
from typing import get_args

from bnn2pga.errors import InputError
from bnn2pga.network.names import KEYWORDS
from bnn2pga.targets import FAMILIES, GENERIC, family_for
from bnn2pga.tools.manifest import MODULE_NAME, Architecture, Interface

ARCHITECTURES = get_args(Architecture)
INTERFACES = get_args(Interface)
# Our own ports, which Verilator will not have as the module's name, and the chips' primitives.
_PRIMITIVES = filter(None, (family.primitives.reserved for family in FAMILIES.values()))
_TAKEN = re.compile("|".join([r"x|y|clk|rst|([sm]_axis|cfg)_t\w+", *_PRIMITIVES]))
_EFFORT = 100
_INTERVAL = 10**9


@dataclass(frozen=True)
class Hardware:
    name: str = "top"
    arch: Architecture | None = None
    target: str = GENERIC.name
    interface: Interface = "stream"
    clock: float | None = None  # MHz
    interval: int | None = None
    stream_width: int | None = None
    reloadable: bool = False
    effort: int = 1

    def __post_init__(self) -> None:
        self._check_name()
        family_for(self.target)
        check_choice("--interface", self.interface, INTERFACES)
        if self.arch is not None:
            check_choice("--arch", self.arch, ARCHITECTURES)
        if self.clock is not None and not 0.1 <= self.clock <= 1000:
            raise InputError(f"--clock {self.clock:g} is not possible; give 0.1 to 1000, in MHz")
        _check_whole("--effort", self.effort, 0, _EFFORT)
        if self.interval is not None:
            _check_whole("--interval", self.interval, 1, _INTERVAL)
        if self.reloadable and self.arch not in (None, "array"):
            raise InputError(f"--reloadable needs --arch array, not {self.arch}; change or drop it")
        if self.interface == "comb":
            self._check_unclocked()

    def _check_name(self) -> None:
        if not MODULE_NAME.fullmatch(self.name):
            raise InputError(
                f"--name {self.name!r} is no Verilog module name; use up to 100 ASCII letters, "
                "digits and underscores, with no digit first"
            )
        if self.name in KEYWORDS or _TAKEN.fullmatch(self.name):
            owner = "a Verilog keyword" if self.name in KEYWORDS else "a port or a primitive"
            raise InputError(f"--name {self.name} is {owner}; try --name net_{self.name}")

    def _check_unclocked(self) -> None:
        clocked = {
            "--arch folded": self.arch == "folded",
            "--clock": self.clock is not None,
            "--interval": self.interval not in (None, 1),
            "--stream-width": self.stream_width is not None,
            "--reloadable": self.reloadable,
        }
        if given := [option for option, is_given in clocked.items() if is_given]:
            raise InputError(
                f"{given[0]} needs registers, and --interface comb has none; drop one of the two"
            )


def check_choice(option: str, value: str, choices: Collection[str]) -> None:
    if value not in choices:
        raise InputError(f"unknown {option} {value!r}; choose one of {', '.join(choices)}")


def _check_whole(option: str, value: int, low: int, high: int) -> None:
    if not isinstance(value, Integral) or not low <= value <= high:
        raise InputError(
            f"{option} {value} is not possible; give a whole number, {low} to {high:,}"
        )
