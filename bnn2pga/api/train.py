"""`train`: a network from a truth table or a data set."""

import io
import stat
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from bnn2pga import progress, training
from bnn2pga.errors import InputError
from bnn2pga.network import Network
from bnn2pga.network.dataset import Dataset, Target
from bnn2pga.network.store import load_network, save_network
from bnn2pga.options import verb
from bnn2pga.options.train import TrainOptions
from bnn2pga.readers.tables.dataset import is_pla, read_dataset
from bnn2pga.readers.tables.sheets import split_source
from bnn2pga.readers.tables.table import listed
from bnn2pga.readers.toml import read_toml, toml_text
from bnn2pga.tools.files import write_file

from .result import Result, counted, shell_word

_READERS = {".toml": read_toml, ".npz": load_network}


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


@verb(TrainOptions)
def train(options: TrainOptions) -> Trained:
    """Train on a CSV, `.xlsx` or PLA table, and write `out`, a `.toml` or `.npz` file."""
    table, method, seed, outputs = options.table, options.method, options.seed, options.outputs
    model = None if options.out is None else _checked_model(Path(options.out), table)
    with progress.step("Reading the table"):
        names = [outputs] if isinstance(outputs, str) else outputs
        dataset = read_dataset(table, names, options.header)
    as_toml = model is not None and model.suffix.lower() == ".toml"
    notes: tuple[str, ...] = ()
    if as_toml:
        dataset, notes = _as_bits(dataset)
    if not outputs and not is_pla(table):
        notes = ("The last column is the output; --outputs chooses others.", *notes)
    if method == "backprop":
        layers, ternary = options.hidden or (64,), options.weights != "binary"
        epochs, hold_out = options.epochs, options.hold_out
        done = training.train_backprop(
            dataset, layers, ternary=ternary, epochs=epochs, hold_out=hold_out, seed=seed
        )
    elif method == "perceptron":
        done = training.train_perceptron(dataset, options.steps)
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


def _checked_model(model: Path, table: str | Path) -> Path:
    """The path, if it is free or holds a model that may be replaced."""
    source = split_source(table)[0]
    if model.exists() and source.exists() and model.samefile(source):
        raise InputError(f"{model} is the table itself; write the model under another name")
    if model.suffix.lower() not in _READERS or model.is_dir():
        raise InputError(f"{model}: a model is a file ending in .toml or .npz; choose such a name")
    if model.is_file() and not model.stat().st_mode & stat.S_IWUSR:
        raise InputError(f"{model} is read-only; choose another name, or make it writable")
    if model.is_file() and model.stat().st_size:
        try:
            _READERS[model.suffix.lower()](model)
        except InputError:
            raise InputError(
                f"{model} exists and is not a model, so it is kept; choose another name"
            ) from None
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
