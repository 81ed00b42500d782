"""The parameters of `train`."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from pathlib import Path

from bnn2pga.errors import InputError

from .declare import Options, flag_of, option

# Each method, with the options that only it takes.
METHODS = {
    "exact": (),
    "perceptron": ("steps",),
    "backprop": ("hidden", "weights", "epochs", "hold_out"),
    "product": (),
}


@dataclass(frozen=True)
class TrainOptions(Options):
    """Make a network from a table: CSV, .xlsx or Espresso PLA.

    Example:
    bnn2pga train examples/xor.csv -o xor.toml
    bnn2pga train digits.csv -o digits.npz --method backprop --hidden 64
    """

    table: str | Path
    out: str | Path | None = option(
        None,
        "MODEL",
        "The file to write: .npz for any network, or .toml for one of 0 and 1.",
        short="-o",
        required=True,
    )
    _: KW_ONLY
    outputs: Sequence[str] = option(
        (), "COLUMN,...", "The output columns, by name or by position from 1. Default: the last."
    )
    header: bool | None = option(
        None, "", "Whether the first line names the columns, where it could be a row."
    )
    method: str = option(
        "exact", "", "exact matches every row; backprop suits measured data.", choices=METHODS
    )
    seed: int = option(0, "S", "The same seed gives the same model.")
    hidden: Sequence[int] | None = option(None, "N,...", "backprop: layer sizes. Default: 64.")
    weights: str | None = option(
        None, "", "backprop: ternary (default) allows 0 beside ±1.", choices=("ternary", "binary")
    )
    epochs: int | None = option(None, "N", "backprop: passes over the rows.")
    hold_out: float | None = option(
        None, "SHARE", "backprop: the share of rows kept for testing. Default: 0.2."
    )
    steps: bool = option(False, "", "perceptron: show each change of the weights.")

    def __post_init__(self) -> None:
        super().__post_init__()
        for method, names in METHODS.items():
            for name in names:
                given = vars(self)[name]
                if method != self.method and given is not None and given is not False:
                    raise InputError(
                        f"{flag_of(name)} is for --method {method}; add that, or leave it out"
                    )
        hidden, epochs, hold_out = self.hidden, self.epochs, self.hold_out
        for holds, problem in (
            (self.seed >= 0, "--seed must be 0 or more"),
            (hidden is None or min(hidden, default=0) >= 1, "--hidden takes sizes of 1 or more"),
            (epochs is None or epochs >= 1, "--epochs must be 1 or more"),
            (hold_out is None or 0 <= hold_out < 1, "--hold-out must be at least 0 and below 1"),
        ):
            if not holds:
                raise InputError(problem)
