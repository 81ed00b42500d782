"""The manual's recipe for TensorFlow Lite.

The sample is a random 6-8-3 MLP that TensorFlow 2.15 quantised to int8, with its interpreter's
results.
"""

import os
import re
import shlex
import subprocess
import sysconfig
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest

from bnn2pga.errors import InputError
from bnn2pga.readers import Reading, read_model
from tests.readers.onnx.graphs import results

RECORDED = Path(__file__).with_name("recorded")
MANUAL = Path(__file__).parents[3] / "docs" / "keras.md"
RECIPE = re.findall(r"^\$ (.*)", MANUAL.read_text("utf-8"), re.MULTILINE)


def test_the_refusal_gives_the_command_of_the_recipe():
    with pytest.raises(InputError, match=re.escape(RECIPE[0])):
        read_model("model.tflite")


@pytest.mark.slow
@pytest.mark.skipif(not find_spec("tf2onnx"), reason="needs tf2onnx and tensorflow-cpu")
def test_the_recipe(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", sysconfig.get_path("scripts"), prepend=os.pathsep)
    (tmp_path / "model.tflite").write_bytes((RECORDED / "int8.tflite").read_bytes())
    for command in RECIPE:
        subprocess.run(shlex.split(command), cwd=tmp_path, check=True)
    rows, expected = np.load(RECORDED / "int8.npz").values()
    network = read_model(tmp_path / "model.onnx", Reading(output="scores")).network
    np.testing.assert_allclose(results(network, rows), expected, atol=1e-6)
