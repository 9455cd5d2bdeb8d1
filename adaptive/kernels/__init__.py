"""The adaptive recursions: numba loops over plain arrays, which neither check nor allocate."""
