"""The reader against Keras 3 itself, on the files that Keras saves."""

import os

import numpy as np
import pytest

from bnn2pga.readers import Reading, read_model
from tests.readers.onnx.graphs import results

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("no_child")]


@pytest.fixture(scope="module")
def keras():
    os.environ["KERAS_BACKEND"] = "numpy"
    return pytest.importorskip("keras", "3.16")


def saved_files(model, folder):
    model.save(folder / "archive.keras")
    model.save(folder / "legacy.h5")
    (folder / "model.json").write_text(model.to_json())
    model.save_weights(folder / "model.weights.h5")
    return [folder / name for name in ("archive.keras", "legacy.h5", "model.json")]


def assert_read_as_keras_runs(model, rows, paths, input_range="0:3"):
    outputs = model(rows) if len(model.outputs) > 1 else [model(rows)]
    expected = np.hstack([np.reshape(output, (len(rows), -1)) for output in outputs])
    for path in paths:
        network = read_model(path, Reading(input_range=input_range, output="scores")).network
        found = results(network, rows).reshape(expected.shape)
        np.testing.assert_allclose(found, expected, 1e-5, 1e-5, err_msg=path.name)


@pytest.mark.parametrize("seed", range(int(os.environ.get("BNN2PGA_KERAS_SEEDS", 40))))
def test_a_random_model(keras, tmp_path, seed):
    from tests.readers.keras.random_models import RandomModel

    made = RandomModel(seed)
    assert_read_as_keras_runs(made.model, made.rows, saved_files(made.model, tmp_path))
