"""What a saved name, argument or array stands for, where Keras's files leave room for mistakes."""

import json

import h5py
import numpy as np
import pytest

from bnn2pga.errors import InputError
from bnn2pga.readers import Reading, read_model
from tests.readers.keras.files import dense, functional, layer, save, sequential, source
from tests.readers.onnx.graphs import results

pytestmark = pytest.mark.usefixtures("no_child")

A, B = np.random.default_rng(0).integers(-2, 3, (2, 3, 3))
ROWS = np.random.default_rng(1).integers(0, 4, (30, 3))


def scores(path, rows=ROWS):
    return results(read_model(path, Reading(input_range="0:3", output="scores")).network, rows)


def with_operation(path, kind, *constants, **settings):
    """A model of one `keras.ops` call on a 3×3 input."""
    operation = layer(kind, **settings)
    model = functional([source(3, 3), operation], [operation.on(("x", 0))])
    described = model.described(3)
    entry = described["config"]["layers"][1]
    del entry["config"]["trainable"]
    entry["inbound_nodes"][0]["args"] += constants
    if path.suffix == ".keras":
        entry["module"] = "keras.src.ops.numpy"
    return save(model, path, 3, described)


@pytest.mark.parametrize("name", ["m.keras", "m.h5"])
def test_operations_and_their_constants(tmp_path, name):
    rows, mean = ROWS.reshape(10, 3, 3), [[1.0], [2.0], [0.0]]
    path = with_operation(tmp_path / name, "Average", axis=1)
    np.testing.assert_allclose(scores(path, rows), rows.mean(axis=1), 1e-6)
    for constant in mean, {"class_name": "__numpy__", "config": {"value": mean}}:
        path = with_operation(tmp_path / name, "Subtract", constant)
        np.testing.assert_array_equal(scores(path, rows), rows - mean)


@pytest.mark.parametrize(
    "activation",
    [
        "ste_sign",
        "Custom>relu",
        {"module": None, "class_name": "function", "config": "ste_sign"},
        {"module": "builtins", "class_name": "function", "config": "hard_tanh"},
        {"module": "mine.layers", "class_name": "SteSign", "config": {}},
    ],
)
def test_the_users_own_function_is_refused(tmp_path, activation):
    path = save(sequential(source(3), dense(A, activation=activation)), tmp_path / "m.keras", 3)
    with pytest.raises(InputError, match=r"layer 'dense': .* code of your own is never run"):
        scores(path)


@pytest.mark.parametrize("identity", [{"module": "mine"}, {"class_name": "Custom>Dense"}])
def test_the_users_own_layer_is_refused(tmp_path, identity):
    described = (model := sequential(source(3), dense(A))).described(3)
    described["config"]["layers"][1] |= identity
    with pytest.raises(InputError, match=r"'Dense' from '(mine|Custom)' is not supported"):
        scores(save(model, tmp_path / "m.h5", 3, described))


def test_a_frozen_model_with_a_trainable_layer(tmp_path):
    base = sequential(source(3), dense(A, name="a", trainable=False), dense(B), name="base")
    base.config["trainable"] = False
    path = save(sequential(source(3), base), tmp_path / "m.h5", 3)
    np.testing.assert_array_equal(scores(path), ROWS @ A @ B)


def test_a_frozen_variable_is_found_by_its_name(tmp_path):
    stored = {"beta": A[0], "gamma": [1, 2, 4], "moving_mean": B[0], "moving_variance": [1, 1, 1]}
    path = save(sequential(source(3), layer("BatchNormalization", epsilon=0)), tmp_path / "m.h5", 3)
    with h5py.File(path, "a") as file:
        group = file["model_weights/batchnormalization"]
        group.attrs["weight_names"] = list(stored)
        group.update({name: np.float32(array) for name, array in stored.items()})
    np.testing.assert_array_equal(scores(path), (ROWS - B[0]) * [1, 2, 4] + A[0])


def test_a_layer_that_two_models_share_is_stored_once(tmp_path):
    inner = sequential(source(3), dense(A), name="inner")
    again = layer("Dense", units=3, use_bias=False)
    path = save(sequential(source(3), inner, again), tmp_path / "m.keras", 3)
    np.testing.assert_array_equal(scores(path), ROWS @ A @ A)


def test_automatic_scales_under_channels_first_are_refused(tmp_path):
    def path(quantiser):
        flatten = layer("Flatten", data_format="channels_first")
        model = sequential(source(3), flatten, dense(A, "QDense", kernel_quantizer=quantiser))
        return save(model, tmp_path / "m.h5")

    with pytest.raises(InputError, match=r"image_data_format.*fixed alpha"):
        scores(path("binary()"))
    np.testing.assert_array_equal(scores(path("binary(alpha=1)")), ROWS @ np.where(A < 0, -1, 1))


def test_json_with_its_weights_beside_it(tmp_path):
    model = sequential(source(3), dense(A))
    (path := tmp_path / "m.json").write_text(
        json.dumps(model.described(2) | {"keras_version": "2.4.0"})
    )
    with pytest.raises(InputError, match=r"m\.json: .* name their file m_weights\.h5"):
        scores(path)
    with h5py.File(save(model, tmp_path / "m.h5")) as whole:
        with h5py.File(tmp_path / "m_weights.h5", "w") as weights:
            whole.copy("model_weights/dense", weights)
    with pytest.raises(InputError, match="could be its weights"):
        scores(path)
    (tmp_path / "m.h5").unlink()
    np.testing.assert_array_equal(scores(path), ROWS @ A)
