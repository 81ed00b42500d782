"""The simulator's inner loop, in WebAssembly.

Yosys brings the runtime, which turns the loop into vector code with no C compiler at hand. Unlike
NumPy it pays nothing per level of logic, and needs no temporary arrays.
"""

from functools import cache

import numpy as np
import wasmtime

from bnn2pga.tools.netlist import Literals, NetlistError

VECTOR_LANES = 128
_VECTOR_BYTES = VECTOR_LANES // 8
_GATE_BYTES = 12
_PAGE_BYTES = 1 << 16

# A gate is the addresses of its select, high and low planes. Bit 0 of high inverts that plane.
_LOOP = """
(module
  (memory (export "memory") 0)
  (func (export "run") (param $gate i32) (param $end i32) (param $out i32)
    (local $select i32) (local $high i32) (local $low i32) (local $invert v128)
    (loop $next
      (local.set $select (i32.load (local.get $gate)))
      (local.set $high (i32.load offset=4 (local.get $gate)))
      (local.set $low (i32.load offset=8 (local.get $gate)))
      (local.set $invert
        (i32x4.splat (i32.sub (i32.const 0) (i32.and (local.get $high) (i32.const 1)))))
      (local.set $high (i32.and (local.get $high) (i32.const -2)))
      {vectors}
      (local.set $out (i32.add (local.get $out) (i32.const {plane_bytes})))
      (local.set $gate (i32.add (local.get $gate) (i32.const 12)))
      (br_if $next (i32.lt_u (local.get $gate) (local.get $end))))))
"""
_VECTOR = """
      (v128.store offset={0} (local.get $out)
        (v128.bitselect
          (v128.xor (v128.load offset={0} (local.get $high)) (local.get $invert))
          (v128.load offset={0} (local.get $low))
          (v128.load offset={0} (local.get $select))))
"""


@cache
def _compiled(plane_bytes: int) -> tuple[wasmtime.Engine, wasmtime.Module]:
    vectors = "".join(map(_VECTOR.format, range(0, plane_bytes, _VECTOR_BYTES)))
    engine = wasmtime.Engine()
    return engine, wasmtime.Module(engine, _LOOP.format(vectors=vectors, plane_bytes=plane_bytes))


class GateLoop:
    """Holds a plane per node in `values`. Of a gate's fan-in, only high may be complemented."""

    def __init__(self, fanin: Literals, lanes: int) -> None:
        self._plane_bytes = lanes // 8
        self._gates = len(fanin) * self._plane_bytes
        size = self._gates + len(fanin) * _GATE_BYTES
        if size >= 1 << 31:
            raise NetlistError(
                f"its {len(fanin):,} gates and registers are too many for the built-in simulator"
            )
        engine, module = _compiled(self._plane_bytes)
        self._store = wasmtime.Store(engine)
        exports = wasmtime.Instance(self._store, module, []).exports(self._store)
        memory, run = exports["memory"], exports["run"]
        assert isinstance(memory, wasmtime.Memory) and isinstance(run, wasmtime.Func)
        self._run = run
        memory.grow(self._store, -(-size // _PAGE_BYTES))
        data = np.frombuffer(memoryview(memory.get_buffer_ptr(self._store, size)), np.uint8)
        self.values = data[: self._gates].view(np.uint64).reshape(len(fanin), -1)
        gates = data[self._gates :].view(np.int32).reshape(-1, 3)
        gates[:] = (fanin >> 1) * self._plane_bytes
        gates[:, 1] |= fanin[:, 1] & 1

    def evaluate(self, start: int, stop: int) -> None:
        """Compute these nodes as gates, in order."""
        if start < stop:
            first, end = (self._gates + node * _GATE_BYTES for node in (start, stop))
            self._run(self._store, first, end, start * self._plane_bytes)
