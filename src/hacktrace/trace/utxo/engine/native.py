"""The walk as machine code. Importing this module loads numba."""

from hacktrace.runtime.compiled import kernel_from
from hacktrace.trace.utxo import policies
from hacktrace.trace.utxo.engine import heap, layout, spending, walk

native_walk = kernel_from(walk.walk, heap, layout, policies, spending, walk)
