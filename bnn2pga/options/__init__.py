"""Every option, declared once as a field of a dataclass.

The field gives the command's option and its help, the keyword of the Python function, and the check
of its value. `--help` reads this package, so it imports nothing slow.
"""

from .board import BoardOptions, SerialOptions
from .data import Data
from .declare import Options, option, verb
from .hardware import Hardware
from .reading import Reading

__all__ = [
    "BoardOptions",
    "Data",
    "Hardware",
    "Options",
    "Reading",
    "SerialOptions",
    "option",
    "verb",
]
