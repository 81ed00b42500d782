"""The Gowin boards that have names."""

from ..board import FIRMWARE, NamedBoard

# Sipeed's BL702 and BL616 debuggers stand in for a serial chip; users report this rate.
_BOUFFALO = 3_000_000
_LOADER = "openFPGALoader -b"
_STATUS_PINS = "--ready_as_gpio", "--done_as_gpio"  # some LEDs are on them

# amaranth-boards lacks the first, and cannot load its own definition of the second.
_NANO_20K = """
device = "gowin-20k"
package = "QN88"
clock = { pin = 4, mhz = 27 }
uart = { rx = 70, tx = 69 }
buttons = [88, 87]
leds = ["!15", "!16", "!17", "!18", "!19", "!20"]
"""
_MEGA_138K = """
device = "gowin-138k"
package = "FPG676A"
clock = { pin = "P16", mhz = 50 }
uart = { rx = "P15", tx = "N16" }
buttons = ["!K16", "!G15", "!F15", "!G16"]
leds = ["!R26", "!J14", "!L20", "!M25", "!N21", "!N23"]
"""

BOARDS = (
    NamedBoard(
        "tangnano",
        "tang_nano.TangNanoPlatform",
        "gowin-1k",
        f"{_LOADER} tangnano",
        FIRMWARE,
        24,
        "clk24",
    ),
    NamedBoard(
        "tangnano9k",
        "tang_nano_9k.TangNano9kPlatform",
        "gowin-9k",
        f"{_LOADER} tangnano9k",
        _BOUFFALO,
        27,
    ),
    NamedBoard(
        "tangnano20k",
        None,
        "gowin-20k",
        f"{_LOADER} tangnano20k",
        _BOUFFALO,
        27,
        description=_NANO_20K,
    ),
    *(
        NamedBoard(
            f"tangprimer20k{name}",
            f"tang_primer_20k.TangPrimer20k{dock}Platform",
            "gowin-2a18",
            f"{_LOADER} tangprimer20k",
            baud,
            27,
            packing=_STATUS_PINS,
        )
        for name, dock, baud in (
            ("", "", None),
            ("_lite", "Lite", None),
            ("_dock", "Dock", _BOUFFALO),
        )
    ),
    NamedBoard(
        "tangmega138k_pro_dock",
        None,
        "gowin-138k",
        f"{_LOADER} tangmega138k",
        _BOUFFALO,
        50,
        description=_MEGA_138K,
    ),
)
