"""A float32 vector times a matrix."""

from ..compiler.jit import inline, subroutine
from ..compiler.simd import REGISTER_BYTES, Pointer, Vector, fma, lanes, load, pointer, store, zeros

WIDTH = 32  # outputs computed together, at least; a matrix's rows are padded to a multiple
_NARROW, _WIDE = 4 * WIDTH // REGISTER_BYTES, 8  # registers


@subroutine
def multiply(vector: Pointer, matrix: Pointer, inputs: int, outputs: int, out: Pointer) -> None:
    """out = vector @ matrix"""
    wide, narrow = zeros(out, _WIDE), zeros(out, _NARROW)
    done = outputs - outputs % lanes(wide)
    for column in range(0, done, lanes(wide)):
        store(out, column, _column_sums(vector, pointer(matrix, column), range(inputs), outputs, wide))
    for column in range(done, outputs, WIDTH):
        even = odd = narrow  # two sums, so that one need not wait for the other
        for row in range(0, inputs - 1, 2):
            even = fma(vector[row], load(matrix, row * outputs + column, even), even)
            odd = fma(vector[row + 1], load(matrix, (row + 1) * outputs + column, odd), odd)
        rest = _column_sums(vector, pointer(matrix, column), range(inputs - inputs % 2, inputs), outputs, even + odd)
        store(out, column, rest)


@inline
def _column_sums(vector: Pointer, columns: Pointer, rows: range, stride: int, sums: Vector) -> Vector:
    for row in rows:
        sums = fma(vector[row], load(columns, row * stride, sums), sums)
    return sums
