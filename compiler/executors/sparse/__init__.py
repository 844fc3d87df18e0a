"""The sparse executor: the weights become a network of sums, which one Numba kernel updates.

`network`, `heads` and `readout` analyse the weights, once for each model. `kernel` runs them,
through `propagation` and `attention`, on a `state`.
"""

from compiler.executors.sparse.executor import SparseExecutor

__all__ = ["SparseExecutor"]
