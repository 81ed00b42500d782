"""Simulation and proof of the Verilog as it lies on disk."""

from .check import SIMULATORS, check_simulator, verify_design, verify_netlist
from .engines.builtin import Simulator
from .result import Mismatch, Verification
from .testbench import testbench_files

__all__ = [
    "SIMULATORS",
    "Mismatch",
    "Simulator",
    "Verification",
    "check_simulator",
    "testbench_files",
    "verify_design",
    "verify_netlist",
]
