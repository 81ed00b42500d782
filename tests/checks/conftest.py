import shutil
from functools import cache

import pytest

import bnn2pga
from bnn2pga.tools.design import Design
from tests.checks.designs import ARCHITECTURES, classifier


@pytest.fixture(scope="session")
def _compiled_once(tmp_path_factory):
    @cache
    def folder(kind):
        path = tmp_path_factory.mktemp(kind)
        return bnn2pga.compile(classifier(), path, **ARCHITECTURES[kind]).folder

    return folder


@pytest.fixture
def compiled(_compiled_once, tmp_path):
    """Gives the small classifier in one of `ARCHITECTURES`, in a folder of the test's own."""
    return lambda kind: Design.open(shutil.copytree(_compiled_once(kind), tmp_path / kind))
