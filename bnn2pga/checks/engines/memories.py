"""The built-in simulator's memories: a plane for each stored bit.

Addresses mostly come from counters and are the same in all lanes, so that whole planes move.
Where they are not, each lane is served by itself.
"""

import numpy as np
from numpy.typing import NDArray

from bnn2pga.tools.netlist import Memory
from bnn2pga.tools.netlist.circuit import MemoryPort

from .engine import UNKNOWN
from .planes import ONES, Planes, Tap, random_planes, to_lanes, to_planes

Indices = NDArray[np.intp]
Placed = tuple[Memory, int, MemoryPort]  # a port, with its memory and that memory's first plane


def power_up(
    memories: list[Memory], words: int, rng: np.random.Generator
) -> tuple[Planes, Indices]:
    """All stored bits, and each memory's first. A spare word takes the addresses out of range."""
    parts = [np.pad(m.init, ((0, 1), (0, 0)), constant_values=UNKNOWN).ravel() for m in memories]
    bits = np.concatenate([np.zeros(0, np.uint8), *parts])
    stored = np.zeros((len(bits), words), np.uint64)
    stored[bits == 1] = ONES
    stored[bits == UNKNOWN] = random_planes(rng, int((bits == UNKNOWN).sum()), words)
    return stored, np.cumsum([0, *map(len, parts)])[:-1]


class _Ports:
    """Ports that act at one moment. Their data bits are numbered one port after another."""

    def __init__(self, values: Planes, stored: Planes, placed: list[Placed]) -> None:
        self.values, self.stored = values, stored
        memories, firsts, self.ports = zip(*placed, strict=True)
        sizes = [len(port.address) for port in self.ports]
        self._address = Tap(values, np.concatenate([port.address for port in self.ports]))
        self._starts = np.cumsum([0, *sizes[:-1]])
        # Bits this high only need to put an address out of range.
        self._weights = 1 << np.concatenate([np.minimum(np.arange(n), 40) for n in sizes])[:, None]
        self._first_address = np.array([[memory.first_address] for memory in memories])
        self._depth, self._width = np.array([memory.init.shape for memory in memories]).T[..., None]
        widths = self._width.ravel()
        self.port_of_bit = np.repeat(np.arange(len(placed)), widths)
        self._first_plane = np.concatenate(
            [first + np.arange(width) for first, width in zip(firsts, widths, strict=True)]
        )

    def _offsets(self, address_bits: NDArray[np.integer]) -> Indices:
        word = np.add.reduceat(address_bits * self._weights, self._starts) - self._first_address
        outside = (word < 0) | (word > self._depth)
        offsets: Indices = np.where(outside, self._depth, word) * self._width
        return offsets

    def shared_planes(self) -> tuple[Indices, NDArray[np.bool_]]:
        """Per data bit: its plane in the first lane, and whether any lane has another."""
        address = self._address()
        first = address[:, :1] & np.uint64(1)
        differs = np.logical_or.reduceat((address != first * ONES).any(axis=1), self._starts)
        offsets = self._offsets(first.view(np.int64))[:, 0]
        return self._first_plane + offsets[self.port_of_bit], differs[self.port_of_bit]

    def lane_planes(self, bits: Indices) -> Indices:
        """The plane of these data bits in each lane, as `(bits, lanes)`."""
        offsets = self._offsets(to_lanes(self._address()))
        planes: Indices = self._first_plane[bits, None] + offsets[self.port_of_bit[bits]]
        return planes


class Reads(_Ports):
    def __init__(self, values: Planes, stored: Planes, placed: list[Placed]) -> None:
        super().__init__(values, stored, placed)
        self._nodes = np.concatenate([port.data >> 1 for port in self.ports]).astype(np.intp)

    def __call__(self) -> None:
        planes, differs = self.shared_planes()
        self.values[self._nodes] = self.stored.take(planes, axis=0)
        if differs.any():
            bits = np.flatnonzero(differs)
            planes = self.lane_planes(bits)
            lanes = np.arange(planes.shape[1])
            found = self.stored.view(np.uint8)[planes, lanes >> 3] >> (lanes & 7).astype(np.uint8)
            self.values[self._nodes[bits]] = to_planes(found & 1)


class Writes(_Ports):
    def __init__(self, values: Planes, stored: Planes, placed: list[Placed]) -> None:
        super().__init__(values, stored, placed)
        self._data = Tap(values, np.concatenate([port.data for port in self.ports]))
        self._enable = Tap(values, np.concatenate([port.enable for port in self.ports]))

    def __call__(self) -> None:
        enable = self._enable()
        if not len(bits := np.flatnonzero(enable.any(axis=1))):
            return
        enable, data = enable[bits], self._data()[bits]
        planes, differs = self.shared_planes()
        if not differs[bits].any() and (enable == ONES).all():
            self.stored[planes[bits]] = data
            return
        bit, lane = np.nonzero(to_lanes(enable))
        touched, index = np.unique(self.lane_planes(bits)[bit, lane], return_inverse=True)
        contents = to_lanes(self.stored[touched])
        contents[index, lane] = to_lanes(data)[bit, lane]
        self.stored[touched] = to_planes(contents)
