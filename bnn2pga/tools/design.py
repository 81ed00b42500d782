"""A compiled design, as it lies in its output folder."""

from dataclasses import dataclass
from pathlib import Path

from bnn2pga.errors import InputError
from bnn2pga.network import Network
from bnn2pga.network.store import load_network

from .manifest import Manifest, read_manifest

MANIFEST, NETWORK, CERTIFICATE = "manifest.json", "network.npz", "certificate.json"


@dataclass(frozen=True)
class Design:
    folder: Path
    manifest: Manifest
    network: Network

    @property
    def verilog(self) -> Path:
        return self.folder / f"{self.manifest.stem}.v"

    @property
    def stream_core(self) -> "Design":
        """The module behind the design's bus, as a design of its own in the same files."""
        return Design(self.folder, self.manifest.stream_core, self.network)

    @classmethod
    def open(cls, folder: Path) -> "Design":
        """Read what `compile` wrote to `folder`."""
        require(folder / MANIFEST)
        network = load_network(require(folder / NETWORK))
        design = cls(folder, read_manifest(folder / MANIFEST, network), network)
        require(design.verilog)
        return design


def require(file: Path) -> Path:
    """A file that every output folder holds."""
    if file.is_file():
        return file
    folder = file.parent
    if folder.is_dir():
        problem = f"holds no {file.name}"
    else:
        problem = "is a file, not an output folder" if folder.exists() else "does not exist"
    raise InputError(f"{folder} {problem}; give a folder that `bnn2pga compile MODEL` wrote")
