"""The keywords that several verbs take. Each is the command's option of the same name."""

from collections.abc import Mapping
from dataclasses import fields
from pathlib import Path
from typing import Any, TypedDict

from bnn2pga.network import Network
from bnn2pga.readers.tables.rows import Source

Model = str | Path | Network


class ReadingOptions(TypedDict, total=False):
    input_range: str | None
    output: str | None
    round_inputs: bool
    weight_bits: int | None


class HardwareOptions(TypedDict, total=False):
    name: str
    arch: str | None
    target: str
    interface: str
    clock: float | None
    interval: int | None
    stream_width: int | None
    reloadable: bool
    effort: int


class DataOptions(TypedDict, total=False):
    inputs: Source | None
    labels: Source | None
    expected: Source | None
    save: str | Path | None


class CompileOptions(ReadingOptions, HardwareOptions):
    pass


class RunOptions(ReadingOptions, DataOptions):
    pass


class BuildOptions(CompileOptions, DataOptions):
    pass


def grouped(options: Mapping[str, Any], *groups: Any) -> list[Any]:
    """Share keywords among the dataclasses whose fields they are, and make one of each."""
    names = [{item.name for item in fields(group)} for group in groups]
    if unknown := set(options).difference(*names):
        raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
    return [
        group(**{key: options[key] for key in own & options.keys()})
        for group, own in zip(groups, names, strict=True)
    ]
