"""The methods other than lut, measured through the `bnn2pga` command. Not for Windows."""

import argparse
import itertools
import json
import resource
import subprocess
import sys
import time
import tomllib
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import bnn2pga

COMMAND = Path(sys.executable).with_name("bnn2pga")


def command(*words: object) -> tuple[dict, float]:
    """A command's JSON, and its CPU time."""
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    done = subprocess.run([COMMAND, *map(str, words), "--json"], stdout=subprocess.PIPE, check=True)
    return json.loads(done.stdout), sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before


def all_rows(width: int) -> np.ndarray:
    return np.array(list(itertools.product((0, 1), repeat=width)))


def write_table(path: Path, inputs: np.ndarray, output: np.ndarray) -> Path:
    header = ",".join([*(f"x{index}" for index in range(inputs.shape[1])), "y"])
    np.savetxt(path, np.column_stack([inputs, output]), "%d", ",", header=header, comments="")
    return path


def pla_table(path: Path) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """All rows, their ones and their don't-cares, read without bnn2pga. Type `fd` only."""
    lines = [line.replace("|", " ").split() for line in path.read_text().splitlines()]
    cubes = [words for words in lines if words and words[0][0] in "01-"]
    rows = all_rows(len(cubes[0][0]))
    ones, free = np.zeros((2, len(rows), len(cubes[0][1])), bool)
    for inputs, outputs in cubes:
        fixed = [index for index, symbol in enumerate(inputs) if symbol != "-"]
        inside = (rows[:, fixed] == [int(inputs[index]) for index in fixed]).all(axis=1)
        ones[inside] |= np.array([symbol == "1" for symbol in outputs])
        free[inside] |= np.array([symbol == "-" for symbol in outputs])
    return rows, ones, free & ~ones


def pla(scratch: Path, folder: Path) -> None:
    print("| Table | Inputs | Outputs | Neurons | Wrong bits | CPU |\n|---|--:|--:|--:|--:|--:|")
    for path in sorted(folder.glob("*.pla")):
        trained, seconds = command("train", path, "-o", model := scratch / "model.toml")
        rows, ones, free = pla_table(path)
        wrong = ((bnn2pga.run(model, inputs=rows).outputs != ones) & ~free).sum()
        sizes = f"{rows.shape[1]} | {ones.shape[1]} | {trained['neurons']}"
        print(f"| `{path.stem}` | {sizes} | {wrong} | {seconds:.1f} s |", flush=True)


def weights(scratch: Path) -> None:
    """Random functions of one neuron, against a search through all smaller weights."""
    rng, rows, least = np.random.default_rng(0), all_rows(5), 0
    candidates = np.array(list(itertools.product(range(-5, 6), repeat=5)))  # enough for 5 inputs
    sums = candidates @ rows.T
    for _ in range(20):
        hidden = rows @ rng.normal(size=5)
        fires = hidden > np.sort(hidden)[rng.integers(31)]
        table = write_table(scratch / "table.csv", rows, fires)
        command("train", table, "-o", model := scratch / "model.toml")
        (neuron,) = tomllib.loads(model.read_text())["neurons"].values()
        fitting = candidates[sums[:, fires].min(axis=1) > sums[:, ~fires].max(axis=1)]
        least += sum(map(abs, neuron["weights"].values())) == np.abs(fitting).sum(axis=1).min()
    print(f"{least} of 20 functions of 5 inputs got the least sum of |weight|.")


def digits(scratch: Path) -> None:
    from sklearn.datasets import load_digits

    images, labels = load_digits(return_X_y=True)
    print("| Unseen rows | Weights | Lowest | Mean | Highest | CPU |\n|---|---|--:|--:|--:|--:|")
    for split, kind in ("random", "ternary"), ("random", "binary"), ("last", "ternary"):
        scores, times = [], []
        for seed in range(5):
            shuffled = np.random.default_rng(seed).permutation(len(labels))
            seen, unseen = np.split(shuffled if split == "random" else np.sort(shuffled), [-360])
            table = write_table(scratch / "seen.csv", images[seen], labels[seen])
            options = "--method", "backprop", "--hidden", 64, "--weights", kind, "--seed", seed
            times.append(command("train", table, "-o", model := scratch / "m.npz", *options)[1])
            ran = bnn2pga.run(model, inputs=images[unseen], labels=labels[unseen])
            scores.append(ran.scores.accuracy)
        spread = " | ".join(f"{pick(scores):.1%}" for pick in (min, np.mean, max))
        print(f"| {split} 360 | {kind} | {spread} | {max(times):.1f} s |", flush=True)


def parity(scratch: Path) -> None:
    """Seed 0 runs through the command, and the others in this process, to save start-up time."""
    print("| Width | Seeds right | Neurons | CPU per seed |\n|--:|--:|--:|--:|")
    for width in range(2, 17):
        rows = all_rows(width)
        table = write_table(scratch / "table.csv", rows, odd := rows.sum(axis=1) % 2)
        first, _ = command("train", table, "-o", model := scratch / "m.toml", "--method", "product")
        start = time.process_time()
        others = [bnn2pga.train(table, method="product", seed=s).network for s in range(1, 20)]
        seconds = (time.process_time() - start) / len(others)
        right = sum(bnn2pga.run(n, inputs=rows, expected=odd).ok for n in (model, *others))
        print(f"| {width} | {right} of 20 | {first['neurons']} | {seconds:.2f} s |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parts = parser.add_subparsers(required=True)
    for part in pla, weights, digits, parity:
        own = parts.add_parser(part.__name__)
        own.set_defaults(part=part)
        if part is pla:
            own.add_argument("folder", type=Path, help="holds the .pla files")
    arguments = vars(parser.parse_args())
    with TemporaryDirectory() as scratch:
        arguments.pop("part")(Path(scratch), **arguments)


if __name__ == "__main__":
    main()
