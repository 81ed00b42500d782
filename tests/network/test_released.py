"""Formats 2 to 5, as commits 4c78620, 9eaa417, 9ecbb12 and 44697ad saved them, load whole.

Beside each network lie rows of inputs, and the outputs and the facts that its commit found.

- `table` has three inputs with cuts, categories, missing values, a wrap and rounding. It has LUT
  neurons, a table with uneven steps, a class and values as outputs, and trained sizes.
- `image` has reordered channels, padding, a stride, dilation, groups, a skip and a pool. Each
  activation is there per element in format 2, and per class of position in format 3.
- `written` comes from a network file, and `labels` has text for its classes.
- Format 4 also has `sparse`, with a sparse edge, and `detector`, with raw inputs and an alarm.
- Format 5 has only `signal`, a filter bank with a sample rate.
"""

import html
import json
import zipfile
from pathlib import Path

import numpy as np
import pytest

import bnn2pga

SHOWN = {
    "table": ["größe", "blue", "missing", "second", "1: 2.5", "many", "87.50%", "75.00%"],
    "written": ["sunshine", "Σ − 4 > 0"],
    "labels": ["0: cat, 1: é, 2: </script>"],
}


@pytest.fixture(params=[2, 3, 4], ids="format{}".format)
def samples(request, tmp_path):
    with zipfile.ZipFile(Path(__file__).with_name("released_networks.zip")) as archive:
        archive.extractall(tmp_path)
    folder = tmp_path / f"format{request.param}"
    with np.load(folder / ("signal.npz" if request.param == 5 else "table.npz")) as arrays:
        assert arrays["format"] == request.param
    return folder


@pytest.mark.parametrize("name", ["table", "image", "written", "labels"])
def test_it_gives_the_results_of_its_commit_also_when_saved_again(samples, name):
    check_results(samples, name)


@pytest.mark.parametrize("samples", [4], indirect=True)
@pytest.mark.parametrize("name", ["sparse", "detector"])
def test_what_came_with_format_4_gives_its_results(samples, name):
    check_results(samples, name)


@pytest.mark.parametrize("samples", [5], indirect=True)
def test_a_signal_keeps_its_sample_rate(samples):
    check_results(samples, "signal")
    assert bnn2pga.load_network(samples / "again.npz").inputs["x"].sample_rate == 5512.5


def check_results(samples, name):
    with np.load(samples / f"{name}_results.npz") as arrays:
        stored = dict(arrays)
    bnn2pga.save_network(bnn2pga.load_network(samples / f"{name}.npz"), samples / "again.npz")
    for model in samples / f"{name}.npz", samples / "again.npz":
        outputs = bnn2pga.run(model, inputs=stored["inputs"]).outputs
        np.testing.assert_array_equal(outputs, stored["outputs"])
        nodes = bnn2pga.inspect(model).as_json()["nodes"]
        for node, facts in zip(nodes, json.loads(stored["facts"].item()), strict=True):
            assert facts.items() <= node.items()


@pytest.mark.parametrize("name", SHOWN)
def test_what_is_only_for_display_reaches_the_report(samples, name):
    folder = bnn2pga.compile(samples / f"{name}.npz", samples / "out", interface="comb").folder
    page = html.unescape((folder / "report.html").read_text("utf-8"))
    assert [text for text in SHOWN[name] if text not in page] == []
