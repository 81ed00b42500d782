"""Designs that are compiled once, and copies of them to tamper with."""

import re
import shutil
from dataclasses import replace
from functools import cache

import pytest

from tests.checks.designs import classifier, write_design


@pytest.fixture(scope="session")
def compiled_once(tmp_path_factory):
    @cache
    def compiled(**hardware):
        return write_design(tmp_path_factory.mktemp("design"), classifier(10, 5), **hardware)[0]

    return compiled


@pytest.fixture
def copy_of(compiled_once, tmp_path):
    """`copy_of(old, new, **hardware)`: the classifier, with a pattern's first match replaced."""

    def copy(old="", new="", **hardware):
        design = compiled_once(**hardware)
        shutil.copytree(design.folder, tmp_path / "copy", dirs_exist_ok=True)
        design = replace(design, folder=tmp_path / "copy")
        text, count = re.subn(old, new, design.verilog.read_text(), count=1)
        assert count
        design.verilog.write_text(text)
        return design

    return copy
