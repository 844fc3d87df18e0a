"""Three ways to run the same weights: `dense` (JAX), `sparse` (Numba) and `plain` (NumPy)."""
