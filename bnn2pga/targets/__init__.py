"""The families and devices that `--target` names."""

from dataclasses import dataclass

from bnn2pga.errors import InputError

FAMILIES = ("generic", "ice40", "ecp5", "xc7")


@dataclass(frozen=True)
class Device:
    """A chip. A logic cell is one LUT4; each has a flip-flop beside it."""

    name: str
    family: str
    cells: int
    block_rams: int
    option: str  # selects the chip in nextpnr
    package: str
    usual: bool = True  # the others are there for boards, and are taken only when named

    @property
    def block_ram_bits(self) -> int:
        """The size of one block RAM."""
        return 4096 if self.family == "ice40" else 18432


# The usual ones are smallest first within a family. nextpnr would fill a 12F like a 25F, whose die
# it shares; these are the resources that its data sheet promises.
DEVICES = {
    device.name: device
    for device in (
        Device("ice40-up5k", "ice40", 5280, 30, "--up5k", "sg48"),
        Device("ice40-hx8k", "ice40", 7680, 32, "--hx8k", "ct256"),
        Device("ecp5-12f", "ecp5", 12000, 32, "--12k", "CABGA381"),
        Device("ecp5-25f", "ecp5", 24288, 56, "--25k", "CABGA381"),
        Device("ecp5-45f", "ecp5", 43848, 108, "--45k", "CABGA381"),
        Device("ecp5-85f", "ecp5", 83640, 208, "--85k", "CABGA381"),
        Device("ice40-hx1k", "ice40", 1280, 16, "--hx1k", "tq144", usual=False),
        Device("ice40-lp1k", "ice40", 1280, 16, "--lp1k", "cm121", usual=False),
        Device("ice40-up3k", "ice40", 2800, 20, "--up3k", "uwg30", usual=False),
        Device("ice40-hx4k", "ice40", 3520, 20, "--hx4k", "tq144", usual=False),
        Device("ice40-lp4k", "ice40", 3520, 20, "--lp4k", "cm225", usual=False),
        Device("ice40-u4k", "ice40", 3520, 20, "--u4k", "sg48", usual=False),
        Device("ice40-lp8k", "ice40", 7680, 32, "--lp8k", "cm225", usual=False),
        Device("ecp5-um25f", "ecp5", 24288, 56, "--um-25k", "CABGA381", usual=False),
        Device("ecp5-um45f", "ecp5", 43848, 108, "--um-45k", "CABGA381", usual=False),
        Device("ecp5-um85f", "ecp5", 83640, 208, "--um-85k", "CABGA381", usual=False),
        Device("ecp5-um5g25f", "ecp5", 24288, 56, "--um5g-25k", "CABGA381", usual=False),
        Device("ecp5-um5g45f", "ecp5", 43848, 108, "--um5g-45k", "CABGA381", usual=False),
        Device("ecp5-um5g85f", "ecp5", 83640, 208, "--um5g-85k", "CABGA381", usual=False),
    )
}
TARGETS = (*FAMILIES, *DEVICES)


def family_of(target: str) -> str:
    if target not in TARGETS:
        raise InputError(f"unknown --target {target!r}; choose one of {', '.join(TARGETS)}")
    return DEVICES[target].family if target in DEVICES else target


def devices_of(family: str) -> list[Device]:
    """A family's usual devices, smallest first. There are none for `generic` and `xc7`."""
    return [device for device in DEVICES.values() if device.family == family and device.usual]
