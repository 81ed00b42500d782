"""Test accuracy for the logic cells on xc7: `train --cells`, beside quantised boosted trees.

SHARED holds `data/NAME.npz` and `bench/area.py`, which counts the cells of both sides. Each model
of bnn2pga's is compiled, simulated on the test rows and proved. Models and figures are kept in
FOLDER, and a second run measures only what is missing there.
"""

import argparse
import json
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np

import bnn2pga
from bnn2pga.tools.run import workspace

TARGET = "xc7"


@dataclass(frozen=True)
class Case:
    data: str
    cells: int
    neurons: str = "table"

    @property
    def name(self) -> str:
        return f"{self.data}-{self.cells}" + ("" if self.neurons == "table" else f"-{self.neurons}")


CASES = [
    Case("mnist", 300),
    Case("mnist", 1100),
    Case("mnist", 4000),
    Case("mnist", 1100, "threshold"),
    Case("satimage", 600),
    Case("drybean", 300),
    Case("letter", 2000),
    Case("magic", 200),
]


def run_json(*words) -> dict:
    done = subprocess.run(list(map(str, words)), stdout=subprocess.PIPE, text=True, check=True)
    return json.loads(done.stdout.splitlines()[-1])


def count_cells(shared: Path, verilog: Path) -> int:
    return run_json(sys.executable, shared / "bench/area.py", verilog, "--family", TARGET)["cells"]


def ours(case: Case, args: argparse.Namespace) -> dict:
    path, model = args.shared / f"data/{case.data}.npz", args.folder / f"{case.name}.npz"
    if not model.exists():
        start = time.process_time()
        bnn2pga.train(path, model, cells=case.cells, target=TARGET, neurons=case.neurons)
        print(f"{case.name}: trained in {time.process_time() - start:.0f} CPU-seconds", flush=True)
    data = np.load(path)
    with workspace() as folder:
        compiled = bnn2pga.compile(model, folder / "out", target=TARGET, interface="comb")
        verified = bnn2pga.verify(compiled.folder, inputs=data["x_test"], labels=data["y_test"])
        proved = bnn2pga.prove(compiled.folder)
        if not (verified.ok and proved.proved):
            raise SystemExit(f"{case.name}:\n{verified}\n{proved}")
        cells = count_cells(args.shared, compiled.verilog)
    return {"cells": cells, "accuracy": verified.scores.accuracy}


def boosted(case: Case, args: argparse.Namespace) -> dict:
    """The trees' size is only estimated, so they may be larger than ours, but not much smaller."""
    most = max(other.cells for other in CASES if other.data == case.data)
    script, aim = Path(__file__).with_name("boosted.py"), case.cells
    for _ in range(2):
        with workspace() as folder:
            found = run_json(
                *(args.peer, script, args.shared / f"data/{case.data}.npz", folder, "--cells", aim),
                *("--most", 1.3 * most, "--search", args.folder / f"{case.data}-search.json"),
            )
            found["cells"] = count_cells(args.shared, folder)
        if found["cells"] > 0.85 * case.cells:
            break
        aim = 1.05 * case.cells * found["estimate"] / found["cells"]
    return found


def stored(folder: Path, case: Case, side: str) -> dict | None:
    path = folder / f"{case.name}-{side}.json"
    return json.loads(path.read_text()) if path.exists() else None


def table(folder: Path) -> str:
    lines = [
        "| Data | `--cells` | Accuracy | Cells | Boosted trees | Their cells |",
        "|---" * 6 + "|",
    ]
    for case in CASES:
        row = [f"`{case.data}`" + (", threshold neurons" * (case.neurons != "table"))]
        row.append(f"{case.cells:,}")
        for side in ("ours", "boosted"):
            found = stored(folder, case, side)
            row += [f"{found['accuracy']:.2%}", f"{found['cells']:,}"] if found else ["–", "–"]
        lines.append(f"| {' | '.join(row)} |")
    return "\n".join(lines)


def plot(folder: Path, path: Path) -> None:
    import matplotlib.pyplot as plt

    plt.rcParams.update({"svg.hashsalt": "bnn2pga", "svg.fonttype": "none"})
    figure, (curve, others) = plt.subplots(1, 2, figsize=(9, 3.6), layout="constrained")
    tables = [case for case in CASES if case.data != "mnist"]
    for side, label, shift in (("ours", "bnn2pga", -0.17), ("boosted", "boosted trees", 0.17)):
        found = {c: x for c in CASES if c.neurons == "table" and (x := stored(folder, c, side))}
        points = [(x["cells"], 100 * x["accuracy"]) for c, x in found.items() if c not in tables]
        (line,) = curve.plot(*np.reshape(points, (-1, 2)).T, "o-", label=label)
        for point in points:
            curve.annotate(f"{point[1]:.1f}", point, (5, -11), textcoords="offset points")
        for row, own in ((row, found[c]) for row, c in enumerate(tables) if c in found):
            point = 100 * own["accuracy"], row + shift
            others.plot(*point, "o", color=line.get_color())
            text = f"{point[0]:.1f} in {own['cells']:,}"
            others.annotate(text, point, (6, -3), textcoords="offset points")
    ticks = sorted({case.cells for case in CASES if case not in tables})
    curve.set(title="MNIST", xscale="log", xlabel="LUTs on xc7", ylabel="test accuracy (%)")
    curve.set_xticks(ticks, [f"{tick:,}" for tick in ticks])
    curve.minorticks_off()
    curve.margins(0.12)
    curve.legend(loc="lower right")
    others.set(title="Tables", xlabel="test accuracy (%), with the LUTs")
    others.set_yticks(range(len(tables)), [case.data for case in tables])
    others.set_xlim(right=others.get_xlim()[1] + 3.5)
    others.invert_yaxis()
    figure.savefig(path, metadata={"Date": None, "Creator": None})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shared", type=Path, metavar="SHARED")
    parser.add_argument("folder", type=Path, metavar="FOLDER")
    parser.add_argument("--peer", help="a Python with qxgb and alkaid, for the boosted trees")
    parser.add_argument("--cases", nargs="*", choices=[case.name for case in CASES])
    parser.add_argument("--sides", nargs="+", choices=("ours", "boosted"))
    parser.add_argument("--plot", type=Path, help="an .svg file to write")
    args = parser.parse_args()
    args.folder.mkdir(parents=True, exist_ok=True)
    for case in (case for case in CASES if args.cases is None or case.name in args.cases):
        sides = {"ours": ours} | ({"boosted": boosted} if args.peer else {})
        for side, measure in sides.items():
            is_wanted = side in (args.sides or sides) and (
                side == "ours" or case.neurons == "table"
            )
            if is_wanted and not stored(args.folder, case, side):
                found = measure(case, args)
                (args.folder / f"{case.name}-{side}.json").write_text(json.dumps(found))
    print(table(args.folder))
    if args.plot:
        plot(args.folder, args.plot)


if __name__ == "__main__":
    main()
