"""`train`: a network from a truth table or a data set."""

import io
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from bnn2pga import progress, training
from bnn2pga.errors import InputError
from bnn2pga.network import Network
from bnn2pga.network.dataset import Dataset, Target
from bnn2pga.network.store import save_network
from bnn2pga.readers.tables.dataset import is_pla, read_dataset
from bnn2pga.readers.tables.sheets import split_source
from bnn2pga.readers.tables.table import listed
from bnn2pga.readers.toml import toml_text
from bnn2pga.tools.files import write_file

from .result import Result, counted, shell_word

_METHODS = ("exact", "perceptron", "backprop", "product")


@dataclass(frozen=True)
class Trained(Result):
    """An accuracy is the share of rows on which the saved network has every output right."""

    network: Network = field(repr=False)
    model: Path | None
    method: str
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    neurons: int
    rows: int | None  # None if the table's cubes cover too many to list
    accuracy: float
    held_out_rows: int
    held_out_accuracy: float | None
    notes: tuple[str, ...]
    steps: tuple[str, ...]

    def lines(self) -> list[str]:
        rows = "the table's rows" if self.rows is None else counted(self.rows, "row")
        score = f"Matches all {'of ' * (self.rows is None)}{rows}."
        if self.accuracy < 1 or self.held_out_rows:
            score = f"Accuracy on {rows} of training: {self.accuracy:.2%}"
        lines = [
            *self.steps,
            f"Inputs: {listed(self.inputs)}. Outputs: {listed(self.outputs)}.",
            *self.notes,
            f"Trained {counted(self.neurons, 'neuron')} with the {self.method} method.",
            score,
        ]
        if self.held_out_accuracy is not None:
            held = counted(self.held_out_rows, "row")
            lines.append(f"Held-out accuracy on {held}: {self.held_out_accuracy:.2%}")
        if self.model:
            lines.append(f"Wrote {self.model}. Next: bnn2pga build {shell_word(self.model)}")
        return lines


def train(
    table: str | Path,
    out: str | Path | None = None,
    *,
    outputs: Sequence[str] = (),
    method: str = "exact",
    seed: int = 0,
    hidden: Sequence[int] | None = None,
    weights: str | None = None,
    epochs: int | None = None,
    hold_out: float | None = None,
    steps: bool = False,
) -> Trained:
    """Train on a CSV, `.xlsx` or PLA table, and write `out`, a `.toml` or `.npz` file.

    `hidden`, `weights` ("ternary" or "binary"), `epochs` and `hold_out` are for the method
    "backprop", and `steps` for "perceptron".
    """
    _check_options(method, seed, hidden, weights, epochs, hold_out, steps)
    model = None if out is None else _checked_model(Path(out), split_source(table)[0])
    with progress.step("Reading the table"):
        dataset = read_dataset(table, [outputs] if isinstance(outputs, str) else outputs)
    as_toml = model is not None and model.suffix.lower() == ".toml"
    notes: tuple[str, ...] = ()
    if as_toml:
        dataset, notes = _as_bits(dataset)
    if not outputs and not is_pla(table):
        notes = ("The last column is the output; --outputs chooses others.", *notes)
    if method == "backprop":
        layers, ternary = hidden or (64,), weights != "binary"
        done = training.train_backprop(
            dataset, layers, ternary=ternary, epochs=epochs, hold_out=hold_out, seed=seed
        )
    elif method == "perceptron":
        done = training.train_perceptron(dataset, steps)
    else:
        done = (training.train_exact if method == "exact" else training.train_product)(
            dataset, seed
        )
    if model:
        write_file(model, toml_text(done.network).encode() if as_toml else _npz(done.network))
    return Trained(
        network=done.network,
        model=model,
        method=method,
        inputs=dataset.inputs,
        outputs=tuple(target.name for target in dataset.targets),
        neurons=_neurons(done.network),
        rows=done.rows,
        accuracy=done.accuracy,
        held_out_rows=done.held_out_rows,
        held_out_accuracy=done.held_out_accuracy,
        notes=notes + done.notes,
        steps=done.steps,
    )


def _check_options(
    method: str,
    seed: int,
    hidden: Sequence[int] | None,
    weights: str | None,
    epochs: int | None,
    hold_out: float | None,
    steps: bool,
) -> None:
    own = {"hidden": hidden, "weights": weights, "epochs": epochs, "hold-out": hold_out}
    stray = [name for name, value in own.items() if value is not None and method != "backprop"]
    checks = [
        (method in _METHODS, f"--method is {method!r}; use one of {', '.join(_METHODS)}"),
        (not stray, f"--{''.join(stray[:1])} is for --method backprop; add that, or leave it out"),
        (not steps or method == "perceptron", "--steps is for --method perceptron; add that"),
        (seed >= 0, "--seed must be 0 or more"),
        (hidden is None or min(hidden, default=0) >= 1, "--hidden takes sizes of 1 or more"),
        (weights in (None, "binary", "ternary"), "--weights must be binary or ternary"),
        (epochs is None or epochs >= 1, "--epochs must be 1 or more"),
        (hold_out is None or 0 <= hold_out < 1, "--hold-out must be at least 0 and below 1"),
    ]
    for holds, problem in checks:
        if not holds:
            raise InputError(problem)


def _checked_model(model: Path, table: Path) -> Path:
    if model.exists() and table.exists() and model.samefile(table):
        raise InputError(f"{model} is the table itself; write the model under another name")
    if model.suffix.lower() not in (".toml", ".npz") or model.is_dir():
        raise InputError(f"{model}: a model is a file ending in .toml or .npz; choose such a name")
    return model


def _as_bits(dataset: Dataset) -> tuple[Dataset, tuple[str, ...]]:
    """The table in 0 and 1, the only values of a network file, and notes on what changed."""
    way_out = "but a network file (.toml) holds only 0 and 1; write the model to an .npz file"
    values, signed = dataset.values.copy(), False
    for name, column in zip(dataset.inputs, values.T, strict=True):
        if not (column == 0).any() and (column == -1).any():
            column[column == -1], signed = 0, True
        if len(rows := np.flatnonzero((column != 0) & (column != 1) & ~np.isnan(column))):
            place = dataset.place(rows[0])
            raise InputError(f"{place}: {name!r} is {column[rows[0]]:g}, {way_out}")
    for target in dataset.targets:
        if not target.is_bit:
            raise InputError(
                f"{dataset.name}: the output {target.name!r} is one of {listed(target.labels)}, "
                f"{way_out}"
            )
        signed |= target.labels[0] == -1
    note = "A network file holds 0 and 1, so the table's -1 is 0 there; an .npz file keeps ±1."
    targets = tuple(Target(target.name) for target in dataset.targets)
    return replace(dataset, values=values, targets=targets), (note,) * signed


def _npz(network: Network) -> bytes:
    save_network(network, file := io.BytesIO())
    return file.getvalue()


def _neurons(network: Network) -> int:
    """A last class's constant score is no neuron."""
    return sum(
        layer.size if layer.bias is None else int(np.not_equal(*network.code_range(name)).sum())
        for name, layer in network.layers.items()
    )
