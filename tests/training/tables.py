"""Tables to train on, and plain facts about what was trained."""

import itertools

import numpy as np

import bnn2pga


def all_rows(width, levels=2):
    return np.array(list(itertools.product(range(levels), repeat=width)))


def write_table(path, inputs, outputs, names=None):
    """Columns x0, x1, … and y0, y1, …. Returns the outputs' names."""
    outputs = np.reshape(outputs, (len(inputs), -1)) + 0
    ys = [f"y{index}" for index in range(outputs.shape[1])]
    lines = [[*(names or (f"x{index}" for index in range(len(inputs[0])))), *ys]]
    lines += [[*row, *result] for row, result in zip(inputs, outputs, strict=True)]
    path.write_text("\n".join(",".join(map(str, line)) for line in lines))
    return ys


def trained(folder, inputs, outputs, names=None, out=None, **options):
    columns = write_table(table := folder / "table.csv", inputs, outputs, names)
    return bnn2pga.train(
        table, out and folder / out, outputs=columns, **{"method": "exact"} | options
    )


def computes(model, inputs, outputs):
    found = bnn2pga.run(model, inputs=inputs).outputs
    return np.array_equal(found.reshape(len(inputs), -1), np.reshape(outputs, (len(inputs), -1)))


def weights(network):
    """All the weights, flat."""
    edges = (edge for name in network.layers for edge in network.sources(name).values())
    return np.concatenate([edge.weights.ravel() for edge in edges])
