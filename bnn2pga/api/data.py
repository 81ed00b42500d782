"""The user's rows on their way in, and the results on their way out."""

import io
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from bnn2pga.network import Ints, Network, decode
from bnn2pga.options import Data
from bnn2pga.readers import ReadModel
from bnn2pga.readers.tables.arrays import split
from bnn2pga.readers.tables.rows import Rows, read_rows
from bnn2pga.tools.files import write_file

from .scores import Scores, score


class Feed:
    """Hands out the rows' codes in chunks, and keeps what their results will be compared with."""

    def __init__(self, model: ReadModel, data: Data) -> None:
        self._model, self._data = model, data
        self._labels: list[NDArray[Any]] = []
        self._expected: list[NDArray[Any]] = []
        self._changed = 0

    def rows(self) -> Iterator[Rows]:
        data = self._data
        assert data.inputs is not None
        return read_rows(self._model.network, data.inputs, data.labels, data.expected)

    def __iter__(self) -> Iterator[Ints]:
        for rows in self.rows():
            for kept, chunk in ((self._labels, rows.labels), (self._expected, rows.expected)):
                if chunk is not None:
                    kept.append(chunk)
            if self._model.approximate:
                self._changed += self._model.changed_rows(rows.values)
            yield rows.codes

    def finish(self, codes: Ints) -> Scores:
        """Score and save the output `codes` of all the rows."""
        network, save = self._model.network, self._data.save
        if save is not None:
            write_file(Path(save), _npy(network, codes))
        labels, expected = (
            np.concatenate(c) if c else None for c in (self._labels, self._expected)
        )
        changed = self._changed if self._model.approximate else None
        return score(network, codes, labels, expected, changed)


def _npy(network: Network, codes: Ints) -> bytes:
    """The results as a NumPy file, decoded a piece at a time so that they are held only once."""
    first, file = decode(network, codes[:1]), io.BytesIO()
    shape = (len(codes), *first.shape[1:])
    npy.write_array_header_1_0(file, npy.header_data_from_array_1_0(first) | {"shape": shape})
    for piece in split(codes):
        file.write(decode(network, piece).tobytes())
    return file.getvalue()
