"""The decorators, their cache and the vector type: the only code that knows LLVM or numba's insides."""
