"""The one matrix product that pooling into bands, spreading back to bins and the network all use."""

import numpy as np

from adaptive.kernels.arrays import Array, aligned_zeros, round_up
from adaptive.kernels.jit import subroutine
from adaptive.kernels.simd import REGISTER_BYTES, Pointer, fma, load, store, zeros

WIDTH = 32  # outputs computed together; a matrix's rows are padded to a multiple
_REGISTERS = 4 * WIDTH // REGISTER_BYTES


def padded(matrix: Array) -> Array:
    """matrix[inputs, outputs] as `multiply` takes it."""
    result = aligned_zeros((len(matrix), round_up(matrix.shape[1], WIDTH)), np.float32)
    result[:, : matrix.shape[1]] = matrix
    return result


@subroutine
def multiply(vector: Pointer, matrix: Pointer, inputs: int, outputs: int, out: Pointer) -> None:
    """out = vector @ matrix"""
    for column in range(0, outputs, WIDTH):
        even = odd = zeros(out, _REGISTERS)  # two sums, so that one need not wait for the other
        for row in range(0, inputs - 1, 2):
            even = fma(vector[row], load(matrix, row * outputs + column, even), even)
            odd = fma(vector[row + 1], load(matrix, (row + 1) * outputs + column, odd), odd)
        if inputs % 2:
            even = fma(vector[inputs - 1], load(matrix, (inputs - 1) * outputs + column, even), even)
        store(out, column, even + odd)
