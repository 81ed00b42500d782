"""Output folders as version 0.1.0 wrote them, at commit 9d86df6, still open, verify and prove."""

import zipfile
from pathlib import Path

import pytest

import bnn2pga

VERDICTS = {
    "tree": "proved",
    "comb_xc7": "proved",
    "narrow_ice40": "proved",
    "array": "proved",
    "reloadable": "proved",
    "folded": "partial",  # it lacks the names that the proof follows
}
QUICK = "tree", "folded"


@pytest.mark.parametrize(
    "name", [n if n in QUICK else pytest.param(n, marks=pytest.mark.slow) for n in VERDICTS]
)
def test_a_released_folder(tmp_path, name):
    with zipfile.ZipFile(Path(__file__).with_name("released_folders.zip")) as archive:
        archive.extractall(tmp_path, [n for n in archive.namelist() if n.startswith(f"{name}/")])
    assert bnn2pga.verify(tmp_path / name).ok
    assert bnn2pga.prove(tmp_path / name).proof.verdict == VERDICTS[name]
