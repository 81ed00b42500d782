"""`network.npz`: a whole network as NumPy arrays, and a JSON description that refers to them."""

import io
import json
from collections.abc import Callable
from dataclasses import fields, is_dataclass
from math import prod
from pathlib import Path
from tokenize import TokenError
from typing import Any, BinaryIO

import msgspec
import numpy as np
from numpy.typing import NDArray

from bnn2pga import files, limits
from bnn2pga.errors import InputError

from .activations import Table
from .graph import Network, TrainedSize
from .nodes import Edge, Input, Layer, Output, Pool, Window

FORMAT = 3  # each one only adds to the one before, so one reader serves all

_KINDS = {"input": Input, "layer": Layer, "pool": Pool, "output": Output}
_ARRAY_TYPES: dict[str, type] = {
    **dict.fromkeys(("order", "thresholds", "bias", "weights", "picks"), np.int64),
    **dict.fromkeys(("steps", "codes", "row_classes", "column_classes"), np.int64),
    **dict.fromkeys(("scale", "offset", "cuts", "wrap", "written"), np.float64),
    **dict.fromkeys(("is_max", "missing"), np.bool_),
}
_UNITS = {"scale", "offset"}
_PLAIN_TYPES = {"levels": int, "rounds": bool, "is_class": bool}
_ITEM_TYPES: dict[str, tuple[type, ...]] = {
    **dict.fromkeys(("shape", "image", "kernel", "stride", "dilation", "padding"), (int,)),
    "names": (str,),
    "labels": (int, float, str, bool),
}
_WINDOW_AXES = [3, 2, 2, 2, 2]
# What NumPy's header parser, json and the nodes' constructors raise for wrong content.
_DAMAGE = (
    *(ValueError, TypeError, LookupError, AttributeError, ArithmeticError),
    *(SyntaxError, TokenError, RecursionError, MemoryError, msgspec.DecodeError),
)


def save_network(network: Network, file: Path | str | BinaryIO) -> None:
    """Write the network. The same network always gives the same bytes."""
    arrays: dict[str, Any] = {}

    def plain(value: Any) -> Any:
        if is_dataclass(value):
            items = ((field.name, getattr(value, field.name)) for field in fields(value))
            return {key: _shared(key, item) for key, item in items if item is not None}
        if isinstance(value, np.generic):
            return value.item()
        key = f"array{len(arrays)}"
        arrays[key] = _narrowed(value)
        return key

    nodes = [
        {"name": name, "kind": type(network[name]).__name__.lower(), "node": network[name]}
        | {"sources": network.sources(name)}
        for name in network
    ]
    description = np.frombuffer(json.dumps(nodes, default=plain).encode(), np.uint8)
    if network.sizes:
        arrays["sizes"] = np.frombuffer(msgspec.json.encode(network.sizes), np.uint8)
    # Not compressed: deflate's bytes differ from one zlib to another.
    buffer = io.BytesIO()
    np.savez(buffer, format=np.int32(FORMAT), nodes=description, **arrays)
    if isinstance(file, Path | str):
        Path(file).write_bytes(buffer.getbuffer())
    else:
        file.write(buffer.getbuffer())


def _shared(key: str, value: Any) -> Any:
    """One scale or offset stands for all, if they are equal."""
    return value[:1] if key in _UNITS and (value == value[0]).all() else value


def _narrowed(array: NDArray[Any]) -> NDArray[Any]:
    if array.dtype.kind != "i":
        return np.ascontiguousarray(array)
    reach = max(int(array.max(initial=0)), -int(array.min(initial=0)) - 1)
    return np.ascontiguousarray(array, np.min_scalar_type(-reach - 1))


def load_network(path: Path | str) -> Network:
    """Read a saved network, checking every node as it is added."""
    with files.naming(Path(path)):
        members = files.unzip(files.read_bytes(Path(path)))
        if not {"format.npy", "nodes.npy"} <= members.keys():
            raise InputError(
                "it holds no saved network; give the network.npz of an output folder, "
                "or build one from matrices with bnn2pga.network.from_matrices"
            )
        try:
            return _Reader(members).network()
        except _DAMAGE as error:
            raise InputError(
                f"the saved network is damaged ({type(error).__name__}: {error}); "
                "compile or train it again"
            ) from None


class _Reader:
    def __init__(self, members: dict[str, bytes]) -> None:
        self._members = members
        self._room = limits.UNPACKED_BYTES

    def network(self) -> Network:
        if (version := self._array("format", np.int64).item()) not in range(1, FORMAT + 1):
            raise InputError(
                f"it has format version {version}, and this bnn2pga reads up to {FORMAT}; "
                "upgrade bnn2pga"
            )
        network = Network()
        for entry in json.loads(self._array("nodes", np.uint8).tobytes()):
            node = self._build(_KINDS[entry["kind"]], entry["node"])
            sources = {name: self._build(Edge, edge) for name, edge in entry["sources"].items()}
            network.add(_typed(entry["name"], str), node, sources)
        if "sizes.npy" in self._members:
            text = self._array("sizes", np.uint8).tobytes()
            network.sizes = msgspec.json.decode(text, type=tuple[TrainedSize, ...])
        if not network.outputs:
            raise ValueError("no output")
        return network

    def _array(self, key: str, dtype: type) -> NDArray[Any]:
        # Each array is used once, so dropping its bytes keeps the memory down.
        stored = io.BytesIO(self._members.pop(f"{key}.npy"))
        array: NDArray[Any] = np.lib.format.read_array(stored, allow_pickle=False)
        self._room -= array.size * 8
        if self._room < 0:
            raise InputError(
                f"its arrays take over {limits.UNPACKED_BYTES >> 20} MB in memory, the limit; "
                "use a smaller model"
            )
        return array.astype(dtype, casting="safe")

    def _build(self, kind: Callable[..., Any], stored: dict[str, Any]) -> Any:
        values = {key: self._field(key, value) for key, value in stored.items()}
        for key in values.keys() & _UNITS:
            if values[key].shape == (1,):
                values[key] = np.broadcast_to(values[key], prod(values["shape"]))
        return kind(**values)

    def _field(self, key: str, value: Any) -> Any:
        if key in _ARRAY_TYPES:
            array = self._array(value, _ARRAY_TYPES[key])
            return array.reshape(array.shape[0]) if key == "order" else array
        if key in _PLAIN_TYPES:
            return _typed(value, _PLAIN_TYPES[key])
        if key == "categories":
            return tuple(self._field("names", texts) for texts in _typed(value, list))
        if key == "table":
            return self._build(Table, value)
        if key == "window":
            window = self._build(Window, value)
            if [len(axes) for axes in vars(window).values()] != _WINDOW_AXES:
                raise ValueError("a window has the wrong number of axes")
            return window
        return tuple(_typed(item, *_ITEM_TYPES[key]) for item in _typed(value, list))


def _typed(value: Any, *types: type) -> Any:
    if type(value) not in types:
        raise TypeError(f"{type(value).__name__} in place of {types[0].__name__}")
    return value
