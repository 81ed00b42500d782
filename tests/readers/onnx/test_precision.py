"""--precision and --calibration: float models, rounded on request."""

from itertools import product

import numpy as np
import onnx
import pytest
from sklearn import datasets, linear_model, neural_network, preprocessing

from bnn2pga import limits
from bnn2pga.errors import InputError
from bnn2pga.network import encode
from bnn2pga.readers.onnx.lower import weights as weighing
from tests.cli.user import bnn2pga
from tests.readers.onnx.graphs import Builder, floats, ints, read, results, runtime, signs

ROWS = np.random.default_rng(0).integers(-8, 8, (200, 32)).astype(np.float32)


def normal(*shape, seed=0):
    return np.float32(np.random.default_rng(seed).normal(size=shape) / np.sqrt(shape[0]))


def dense(activation):
    def build(g, x):
        x = g.Flatten(x)
        for seed, size in enumerate((32, 6)):
            x = activation(g, g.Gemm(x, normal(size, 6, seed=seed) / 2, normal(6)))
        return g.Gemm(x, normal(6, 3), normal(3))

    return build


def conv(g, x, seed, weights=normal):
    return g.Conv(x, weights(2, 2, 3, 3, seed=seed) / 3, normal(2, seed=seed), pads=[1] * 4)


def norm(g, x):
    return g.BatchNormalization(x, *floats(4, 2))


def head(g, x):
    return g.MatMul(g.Flatten(g.GlobalAveragePool(x)), normal(2, 3))


def resnet(g, x):
    x = g.Relu(norm(g, conv(g, x, 0)))
    x = g.Relu(g.Add(norm(g, conv(g, g.Relu(conv(g, x, 1)), 2)), conv(g, x, 3)))
    return head(g, g.MaxPool(x, kernel_shape=[2, 2]))


def pool_first(g, x):
    x = conv(g, g.Div(g.Sub(x, 0.1307), 0.3081), 0)
    return head(g, g.Relu(g.MaxPool(x, kernel_shape=[2, 2])))


def real_shortcuts(g, x):
    for seed in range(3):
        x = g.PRelu(g.Add(norm(g, conv(g, g.Sign(x), seed, signs)), x), floats(2, 1, 1) / 4)
    return head(g, x)


MODELS = {
    "relu": dense(lambda g, x: g.Relu(x)),
    "relu6": dense(lambda g, x: g.Clip(x, 0, 6)),
    "leaky": dense(lambda g, x: g.LeakyRelu(x)),
    "tanh": dense(lambda g, x: g.Tanh(x)),
    "gelu": dense(lambda g, x: g.Gelu(x)),
    "linear": dense(lambda g, x: x),
    "resnet": resnet,
    "pool first": pool_first,
    "real shortcuts": real_shortcuts,
    "last relu": lambda g, x: g.Relu(g.Gemm(g.Flatten(x), normal(32, 3), normal(3))),
    "error": lambda g, x: g.ReduceMean(g.Pow(g.Sub(conv(g, x, 0), x), 2), ints(1, 2, 3)),
}


QUICK = [("relu", 7), ("tanh", 7), ("leaky", 16), ("resnet", 16), ("pool first", 11)]


@pytest.mark.parametrize(
    "case, bits",
    [
        pytest.param(*pair, marks=() if pair in QUICK else pytest.mark.slow)
        for pair in product(MODELS, (7, 11, 16))
    ],
)
def test_a_float_model_is_rounded(case, bits):
    calibration, tolerance = ROWS if bits < 16 else None, 0.1 if bits < 8 else 0.01
    g = Builder(20)
    model = g.model(MODELS[case](g, g.input(2, 4, 4)))
    with pytest.raises(InputError, match="--precision N"):
        read(model, "-8:7", output="scores")
    found = read(model, "-8:7", output="scores", precision=bits, calibration=calibration)
    theirs = runtime(model, ROWS)[0]
    errors = np.abs(results(found.network, ROWS) - theirs).reshape(len(ROWS), -1).max(axis=1)
    assert np.quantile(errors, 0.95) < tolerance * np.ptp(theirs)
    np.testing.assert_allclose(found.changes(ROWS), errors, atol=1e-3 * np.ptp(theirs))
    assert found.approximate and any("were rounded to" in note for note in found.notes)
    assert found.check().passed and found.check().rows and found.check(3 * ROWS // 4).passed


def test_a_large_padded_image_keeps_its_thresholds_by_channel(monkeypatch):
    monkeypatch.setattr(limits, "THRESHOLDS", 1000)
    g = Builder()
    model = g.model(head(g, g.Relu(conv(g, g.input(2, 4, 4), 0))))
    found = read(model, "-8:7", output="scores", precision=8)
    assert found.changes(ROWS).max() < 0.03 * np.ptp(runtime(model, ROWS)[0])


def test_what_is_quantised_stays_exact():
    g = Builder()
    x = g.Sign(g.MatMul(g.Flatten(g.input(2, 4, 4)), signs(32, 8) * 1000 + 1, name="exact"))
    found = read(g.model(x), "-8:7", precision=2)
    assert not found.approximate and "changes nothing" in found.notes[0]
    found = read(g.model(g.MatMul(x, normal(8, 3), name="float")), "-8:7", precision=2)
    assert found.notes[1:] == ["The weights of node 'float' (MatMul) were rounded to 2 bits."]
    assert np.abs(found.network.sources("exact")["x"].weights).max() == 1001


def test_the_check_sees_a_fault_in_a_rounded_layer(monkeypatch):
    right = weighing.Weighing._edge
    monkeypatch.setattr(
        weighing.Weighing, "_edge", lambda *a: right(*a[:2], a[2] + (abs(a[2]) == 7))
    )
    g = Builder()
    model = g.model(g.MatMul(g.input(32), normal(32, 3)))
    assert not read(model, "-8:7", precision=4).check().passed


def test_each_column_gets_its_own_range_and_each_channel_of_an_image():
    rows = ROWS * np.float32(1.37) ** np.arange(32)
    for image in (False, True):
        g = Builder()
        x = g.input(2, 4, 4)
        y = conv(g, x, 0) if image else g.MatMul(g.Flatten(x), normal(32, 3))
        network = read(g.model(y), precision=6, calibration=rows).network
        assert len(set(network.inputs["x"].scale)) == (2 if image else 32)
        assert encode(network, rows).max() == 63


def test_the_range_never_comes_from_the_rows_that_are_measured(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    g = Builder()
    onnx.save(g.model(g.MatMul(g.input(32), normal(32, 3))), "model.onnx")
    np.savetxt("x.csv", ROWS * 1.37 ** np.arange(32), delimiter=",")
    typed = ["run", "model.onnx", "--inputs=x.csv", "--precision=8"]
    assert "--calibration ROWS" in " ".join(bnn2pga(*typed, status=2).err.split())
    assert "input 'x' was rounded" in bnn2pga(*typed, "--calibration=x.csv").out
    assert "--precision" in bnn2pga(*typed[:3], "--calibration=x.csv", status=2).err


def assert_within_a_point(model, rows, labels, input_range=None, **options):
    theirs = runtime(model, rows)[0].argmax(axis=1)
    ours = results(read(model, input_range, precision=8, **options).network, rows)
    assert (theirs == labels).mean() > 0.9
    assert (ours == labels).mean() >= (theirs == labels).mean() - 0.01


def test_a_scaled_logistic_regression_keeps_its_accuracy():
    x, y = datasets.load_breast_cancer(return_X_y=True)
    scaler = preprocessing.StandardScaler().fit(x[::2])
    fit = linear_model.LogisticRegression().fit(scaler.transform(x[::2]), y[::2])
    g = Builder()
    scaled = g.Scaler(g.input(30), offset=scaler.mean_.tolist(), scale=(1 / scaler.scale_).tolist())
    _, probabilities = g.LinearClassifier(
        scaled, outputs=2, classlabels_ints=[0, 1], post_transform="LOGISTIC",
        coefficients=np.r_[-fit.coef_, fit.coef_].ravel().tolist(),
        intercepts=np.r_[-fit.intercept_, fit.intercept_].tolist(),
    )  # fmt: skip
    assert_within_a_point(g.model(probabilities), x[1::2], y[1::2], calibration=x[::2])


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("convolutions", [0, 2])
def test_float_networks_on_the_digits_keep_their_accuracy(convolutions):
    """The convolutions are random features, on which the dense layers are trained."""
    x, y = datasets.load_digits(return_X_y=True)
    g = Builder()
    top = g.Div(g.input(1, 8, 8), 16)
    for depth in (1, 12)[:convolutions]:
        top = g.Relu(g.Conv(top, normal(12, depth, 3, 3), normal(12) / 4, pads=[1] * 4))
    top = g.Flatten(g.MaxPool(top, kernel_shape=[2, 2], strides=[2, 2]) if convolutions else top)
    features = runtime(g.model(top), x[::2])[0]
    fit = neural_network.MLPClassifier((32,), random_state=0).fit(features, y[::2])
    top = g.Relu(g.Gemm(top, fit.coefs_[0], fit.intercepts_[0]))
    model = g.model(g.Softmax(g.Gemm(top, fit.coefs_[1], fit.intercepts_[1])))
    assert_within_a_point(model, x[1::2], y[1::2], calibration=x[::2])
    assert_within_a_point(model, x[1::2], y[1::2], "0:16")
