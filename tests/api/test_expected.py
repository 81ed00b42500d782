"""`--expected` against a classifier, and the reader's check in every command."""

import numpy as np
import onnx
import pytest

import bnn2pga
from bnn2pga.errors import CheckError, InputError
from bnn2pga.readers import ReadModel
from bnn2pga.results.reader import ReaderCheck
from tests.readers.onnx.graphs import Builder

ROWS = np.random.default_rng(0).integers(0, 4, (40, 3))
WEIGHTS = np.float32([[1, -2], [-1, 1], [0.5, 1]])
SCORES = ROWS.astype(np.float32) @ WEIGHTS + np.float32([0.25, 0])
SOFTMAX = np.exp(SCORES) / np.exp(SCORES).sum(axis=1, keepdims=True)
ONE_HOT = np.eye(2)[SCORES.argmax(axis=1)]
GIVEN = {"input_range": "0:3", "inputs": ROWS}


@pytest.fixture(scope="module")
def model():
    g = Builder()
    return g.model(g.Add(g.MatMul(g.input(3), WEIGHTS), np.float32([0.25, 0])))


@pytest.fixture(scope="module")
def folder(model, tmp_path_factory):
    return bnn2pga.compile(model, tmp_path_factory.mktemp("class"), input_range="0:3").folder


@pytest.mark.parametrize(
    "expected",
    [SOFTMAX, SOFTMAX.round(3), np.log(SOFTMAX), ONE_HOT, 2 * ONE_HOT - 1, SCORES.argmax(axis=1)],
)
def test_probabilities_count_by_their_largest_entry(model, expected):
    ran = bnn2pga.run(model, expected=expected, **GIVEN)
    assert ran.ok and "Only the classes were compared" in str(ran)
    assert not bnn2pga.run(model, expected=expected[::-1], **GIVEN).ok


@pytest.mark.parametrize("expected", [SCORES, 1 / (1 + np.exp(-SCORES))])
def test_other_scores_must_be_the_models(model, expected):
    ran = bnn2pga.run(model, expected=expected, **GIVEN)
    assert ran.ok and "Only the classes" not in str(ran)
    wrong = bnn2pga.run(model, expected=1000 * expected + 5, **GIVEN).scores
    assert (wrong.differences, wrong.ties) == (len(ROWS), 0)


@pytest.mark.parametrize("role", ["expected", "labels"])
def test_a_folder_that_has_only_the_class_refuses_scores(folder, role):
    before = (folder / "bnn2pga.json").read_bytes()
    with pytest.raises(InputError, match="--output scores"):
        bnn2pga.verify(folder, inputs=ROWS, **{role: SCORES})
    assert (folder / "bnn2pga.json").read_bytes() == before


def test_ties_explain_a_small_difference_and_no_other(tmp_path):
    g = Builder()
    model = g.model(g.Round(g.Div(g.MatMul(g.input(2), np.float32([[0.1], [0.1]])), 0.2)))
    given = {"input_range": "0:3", "inputs": [[0, 1], [2, 1], [2, 2], [3, 2]]}
    assert bnn2pga.run(model, expected=[0, 2, 2, 2], **given).ok
    ran = bnn2pga.run(model, expected=[1, 1, 2, 0], **given)
    assert (ran.scores.differences, ran.scores.ties) == (3, 2) and not ran.ok
    assert "Float ties can explain 2 of these" in str(ran)
    bnn2pga.compile(model, tmp_path, input_range="0:3", interface="comb")
    assert bnn2pga.verify(tmp_path, inputs=given["inputs"], expected=[1, 1, 2, 0]).scores.ties == 2


def test_a_regression_that_became_a_class_is_not_passed(shared):
    case = shared / "cases/other/two_output_regression"
    inputs, values = (np.load(case / "vectors.npz")[key] for key in ("inputs", "expected"))
    assert bnn2pga.run(case / "model.onnx", inputs=inputs, expected=values).ok
    assert not bnn2pga.run(case / "model.onnx", inputs=inputs, expected=1000 * values + 5).ok


@pytest.mark.slow
def test_the_ties_of_an_average_pool_are_named(shared):
    case = shared / "cases/other/ort_qdq_avgpool_ties"
    inputs, values = (np.load(case / "vectors.npz")[key] for key in ("inputs", "expected"))
    right, wrong = (
        bnn2pga.run(case / "model.onnx", output="scores", inputs=inputs, expected=expected).scores
        for expected in (values, values + 5)
    )
    assert right.ties == right.differences > 0 and not wrong.ties


@pytest.mark.parametrize("verb", ["read", "inspect", "run", "compile"])
def test_every_verb_checks_the_reader(model, verb, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    onnx.save(model, "m.onnx")
    failed = ReaderCheck(1, False, "layer 'a' differs", [])
    monkeypatch.setattr(ReadModel, "check", lambda *arguments, **keywords: failed)
    with pytest.raises(CheckError, match=r"m\.onnx: .*layer 'a' differs"):
        getattr(bnn2pga, verb)("m.onnx", input_range="0:3")
    assert [file.name for file in tmp_path.iterdir()] == ["m.onnx"]
