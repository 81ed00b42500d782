"""Models that Larq, QKeras, qkeras-v3 and HGQ2 saved, against their results. See `record.py`."""

import zipfile
from pathlib import Path

import numpy as np
import pytest

from bnn2pga.readers import Reading, read_model
from bnn2pga.readers.keras import to_onnx
from tests.readers.onnx.graphs import results

RECORDED = Path(__file__).with_name("recorded")
MODELS = [
    f"{archive.stem}/{member.stem}"
    for archive in sorted(RECORDED.glob("*.zip"))
    for member in zipfile.Path(archive).iterdir()
    if member.suffix == ".npz"
]


@pytest.mark.usefixtures("no_child")
@pytest.mark.parametrize("model", MODELS)
def test_a_recorded_model(tmp_path, model):
    library, name = model.split("/")
    with zipfile.ZipFile(RECORDED / f"{library}.zip") as archive:
        keras, legacy, vectors = (
            archive.extract(name + suffix, tmp_path) for suffix in (".keras", ".h5", ".npz")
        )
    rows, expected = np.load(vectors).values()
    assert len(np.unique(expected, axis=0)) > 8

    found = read_model(keras, Reading(output="scores"))
    np.testing.assert_allclose(results(found.network, rows), expected, 1e-5, 1e-5)
    assert found.check().passed
    assert to_onnx(legacy) == to_onnx(keras)
