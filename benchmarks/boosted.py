"""Quantised boosted trees by qxgb, tuned to a number of cells, as Verilog by alkaid.

`accuracy.py` runs this with the Python of an environment that has qxgb, alkaid and scikit-learn:

    python boosted.py DATA.npz FOLDER --cells N --search FILE --most M

The search draws settings at random, and follows each one round by round on held-out rows until its
estimated cells pass `--most`. It is kept in `FILE`, since it serves every size. The best setting
within `--cells` is trained on all rows. Its accuracy on the test rows is printed as JSON.
"""

import argparse
import json
from pathlib import Path

import numpy as np
from alkaid.codegen import RTLModel
from alkaid.converter import trace_model
from alkaid.trace import FVArray, trace
from qxgb import QXGBClassifier
from xgboost import DMatrix
from xgboost.callback import TrainingCallback

CHOICES = {
    "max_depth": [3, 4, 5],
    "bits": [4, 5],
    "eta": [0.8, 1.0],
    "scale": [1.5, 2.0, 3.0],
    "gamma": [0, 2, 8],
}
IMAGE_CHOICES = {"max_depth": [4, 5], "bits": [1], "gamma": [0, 2]}
TRIALS, IMAGE_TRIALS = 10, 3
SEARCH_ROWS = 20_000
MOST_ROUNDS = 60


def coded(train, other, bits):
    """Both sets of rows as codes, by the quantiles of `train`. Pixels are cut at 3/8."""
    if train.ndim > 2:
        cut = 0.375 * train.max()
        return [(rows.reshape(len(rows), -1) > cut).astype(np.float32) for rows in (train, other)]
    shares = np.arange(1, 1 << bits) / (1 << bits)
    cuts = [np.unique(np.quantile(column, shares)) for column in train.T]
    return [1.0 * np.transpose([*map(np.searchsorted, cuts, rows.T)]) for rows in (train, other)]


def fit(x, y, rounds, setting, **more):
    own = {name: value for name, value in setting.items() if name != "bits"}
    classes = {"objective": "multi:softmax", "num_class": int(y.max()) + 1}
    model = QXGBClassifier(bias=-1, n_estimators=rounds, n_jobs=1, **own, **classes, **more)
    return model.fit(x, y, verbose=False)


def estimated_cells(booster, setting):
    """A rough count: the trees' multiplexers, their comparators, the adders and the argmax."""
    model = json.loads(booster.save_raw("json"))["learner"]["gradient_booster"]["model"]
    cells, comparators = 15 * len(set(model["tree_info"])), set()

    def leaves(tree, node):
        nonlocal cells
        condition, left = tree["split_conditions"][node], tree["left_children"][node]
        if left < 0:
            return {round(condition * setting["scale"])}
        values = leaves(tree, left) | leaves(tree, tree["right_children"][node])
        if len(values) > 1:
            comparators.add((tree["split_indices"][node], condition))
            cells += 0.45 * (len(values) - 1).bit_length()
        return values

    for tree in model["trees"]:
        width = max(leaves(tree, 0)).bit_length()
        cells += width
    return cells + len(comparators) * (setting["bits"] > 1)


class Follower(TrainingCallback):
    """Notes the cells and the held-out accuracy after each round."""

    def __init__(self, x, y, setting, most):
        self.rows, self.y, self.setting, self.most, self.points = DMatrix(x), y, setting, most, []

    def after_iteration(self, model, epoch, evals_log):
        cells = estimated_cells(model, self.setting)
        held_out = float(np.mean(model.predict(self.rows) == self.y))
        self.points.append(
            {"setting": self.setting, "rounds": epoch + 1, "estimate": cells, "held_out": held_out}
        )
        return cells > self.most


def search(x, y, most):
    rng, points = np.random.default_rng(0), []
    held, used = np.split(rng.permutation(len(y)), [min(len(y) // 5, 10_000)])
    used = used[:SEARCH_ROWS]
    choices, trials = (CHOICES | IMAGE_CHOICES, IMAGE_TRIALS) if x.ndim > 2 else (CHOICES, TRIALS)
    for _ in range(trials):
        setting = {name: values[rng.integers(len(values))] for name, values in choices.items()}
        train, other = coded(x[used], x[held], setting["bits"])
        follower = Follower(other, y[held], setting, most)
        fit(train, y[used], MOST_ROUNDS, setting, callbacks=[follower])
        points += follower.points
    return points


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    parser.add_argument("folder")
    parser.add_argument("--cells", type=float, required=True)
    parser.add_argument("--most", type=float, required=True)
    parser.add_argument("--search", type=Path, required=True)
    args = parser.parse_args()
    data = np.load(args.data)
    x, y = data["x_train"], data["y_train"].astype(int)
    if not args.search.exists():
        args.search.write_text(json.dumps(search(x, y, args.most)))
    points = json.loads(args.search.read_text())
    limit = max(args.cells, min(point["estimate"] for point in points))
    best = max((p for p in points if p["estimate"] <= limit), key=lambda p: p["held_out"])

    bits = best["setting"]["bits"]
    train, test = coded(x, data["x_test"], bits)
    booster = fit(train, y, best["rounds"], best["setting"]).ibooster()
    inputs = FVArray.new(train.shape[1]).quantize(0, bits, 0).as_new()
    logic = trace(inputs, np.argmax(trace_model(booster, inputs=inputs, mode="mux")[1]))
    RTLModel(logic, args.folder, "top").write()
    got = logic.predict(test.astype(np.float64), n_threads=1).ravel()
    print(json.dumps(best | {"accuracy": float(np.mean(got == data["y_test"]))}))


if __name__ == "__main__":
    main()
