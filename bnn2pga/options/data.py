"""The user's rows, and what to do with their results."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from bnn2pga.errors import InputError

from .declare import Options, option

if TYPE_CHECKING:
    from numpy.typing import ArrayLike


@dataclass(frozen=True, kw_only=True)
class Data(Options):
    """Each of `inputs`, `labels` and `expected` is a file or an array."""

    inputs: "str | Path | ArrayLike | None" = option(
        None, "X", "Rows in the model's own units: .npy, .npz, CSV or .xlsx."
    )
    labels: "str | Path | ArrayLike | None" = option(
        None, "L", "The true results, for the accuracy or the regression's errors."
    )
    expected: "str | Path | ArrayLike | None" = option(
        None, "Y", "Your framework's results; a difference exits 1."
    )
    header: bool | None = option(
        None,
        "",
        "Whether a table's first line names its columns. Needed only where it could be either, as "
        "with 0,1,2,3.",
    )
    save: str | Path | None = option(None, "Y.npy", "Write the results to this file.")

    def __post_init__(self) -> None:
        super().__post_init__()
        sources = {"inputs": self.inputs, "labels": self.labels, "expected": self.expected}
        given = [name for name, x in (sources | {"save": self.save}).items() if x is not None]
        if given and self.inputs is None:
            raise InputError(f"--{given[0]} needs the rows themselves; give them with --inputs")
        if self.save is None:
            return
        save = Path(self.save)
        if save.suffix != ".npy" or save.is_dir():
            raise InputError(f"--save writes a NumPy file, and {save} is none; end it in .npy")
        # A verb's other options, such as --calibration, name files too.
        for name, source in (vars(self) | {"save": None}).items():
            if isinstance(source, str | Path) and Path(source).resolve() == save.resolve():
                raise InputError(f"--save {save} would overwrite --{name}; choose another name")
