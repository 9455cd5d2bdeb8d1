"""The layers of the small networks: dense ones in integers, and one that all frequency bands share.

A dense layer's time goes on reading its weights, so they are kept in 8 bits, with a scale for each output. The inputs
are rounded to 14 bits at every call. Sums of integers are exact, so every machine gives the same ones.
"""

from collections.abc import Mapping
from importlib import resources
from typing import NamedTuple, TypeVar, cast, get_type_hints

import numpy as np

from ..compiler.arrays import Array, aligned_zeros, round_up
from ..compiler.elementary import HALF, TINY, ZERO
from ..compiler.jit import inline, subroutine
from ..compiler.simd import REGISTER_BYTES, Pointer, Vector, fma, lanes, load, maximum, pointer, store, zeros
from ..compiler.simd_integers import add_pair_products, as_singles, integer_zeros, local_shorts

OUTPUT_MULTIPLE = 64  # a layer may write zeros past its outputs, up to a multiple of this
_REGISTERS = 4  # of outputs computed together
_TILE = _REGISTERS * REGISTER_BYTES // 4
_MOST_WEIGHT, _MOST_INPUT = 127, np.float32(8191)
_MOST_INPUTS = 2048  # so that no sum passes 32 bits


class Rows(NamedTuple):
    """Values by band. A band's inputs are `span` neighbouring values from each row."""

    first: Pointer
    height: int
    stride: int
    span: int


class Layer(NamedTuple):
    weights: Array  # [tile, pair of inputs, output in the tile, 2]
    scales: Array
    biases: Array


_Weights = TypeVar("_Weights")
_trained: dict[type, object] = {}


def as_weights(kind: type[_Weights], matrices: Mapping[str, Array]) -> _Weights:
    """Fill a named tuple from the matrices that training makes. Its fields are dense `Layer`s, or plain arrays."""
    return kind(
        *(
            new_layer(matrices[name]) if field is Layer else np.array(matrices[name], np.float32, order="C")
            for name, field in get_type_hints(kind).items()
        )
    )


def trained_weights(kind: type[_Weights]) -> _Weights:
    """From the weights.npz beside the module of `kind`. They are read once, and shared by every stream."""
    if kind not in _trained:
        with resources.files(kind.__module__.rpartition(".")[0]).joinpath("weights.npz").open("rb") as file:
            _trained[kind] = as_weights(kind, np.load(file))
    return cast(_Weights, _trained[kind])


def new_layer(matrix: Array) -> Layer:
    """From matrix[inputs + 1, outputs], whose last row holds the biases. The inputs must come in fours."""
    inputs, outputs = len(matrix) - 1, round_up(matrix.shape[1], _TILE)
    assert inputs % 4 == 0
    assert inputs <= _MOST_INPUTS
    wide = np.pad(matrix.astype(np.float32), ((0, 0), (0, outputs - matrix.shape[1])))
    scales, biases = aligned_zeros((2, outputs), np.float32)
    scales[:], biases[:] = np.abs(wide[:-1]).max(axis=0) / _MOST_WEIGHT + TINY, wide[-1]
    weights = aligned_zeros((outputs // _TILE, inputs // 2, _TILE, 2), np.int8)
    weights[:] = np.rint(wide[:-1] / scales).reshape(-1, 2, len(weights), _TILE).transpose(2, 0, 3, 1)
    return Layer(weights, scales, biases)


@subroutine
def dense(inputs: Pointer, layer: Layer, out: Pointer) -> None:
    """out = inputs @ matrix[:-1] + matrix[-1]"""
    tiles, pairs, _, _ = layer.weights.shape
    rounded, shape = local_shorts(_MOST_INPUTS), zeros(out, _REGISTERS)
    peak = TINY * _MOST_INPUT
    for i in range(2 * pairs):
        peak = max(peak, abs(inputs[i]))
    unit = peak / _MOST_INPUT
    for i in range(2 * pairs):
        rounded[i] = np.int16(np.floor(inputs[i] / unit + HALF))
    for tile in range(tiles):
        weights, first = pointer(layer.weights, tile * 2 * pairs * _TILE), tile * _TILE
        sums = others = integer_zeros(shape)  # two, so that one need not wait for the other
        for i in range(0, 2 * pairs, 4):
            sums = add_pair_products(pointer(rounded, i), pointer(weights, i * _TILE), sums)
            others = add_pair_products(pointer(rounded, i + 2), pointer(weights, (i + 2) * _TILE), others)
        products = unit * (as_singles(sums) + as_singles(others))
        store(out, first, products * load(layer.scales, first, shape) + load(layer.biases, first, shape))


@inline
def add_shared_layer(units: Array, rows: Rows, bands: int, out: Pointer) -> None:
    """out[band] += the sum over the units of weight * max(unit's weights . the band's inputs + bias, 0)

    A unit is a row of float32: its weights, its bias and its own weight. Units come in fours, and bands in 32s.
    """
    inputs, width, blank = rows.height * rows.span, units.shape[1], zeros(out, 2)
    for band in range(0, bands, lanes(blank)):
        summed = load(out, band, blank)
        for unit in range(0, len(units), 4):  # four at once, so that each load serves them all
            weights = pointer(units, unit * width)
            a = b = c = d = blank
            for row in range(rows.height):
                for offset in range(rows.span):
                    values, i = load(rows.first, row * rows.stride + band + offset, blank), row * rows.span + offset
                    a, b = fma(weights[i], values, a), fma(weights[width + i], values, b)
                    c, d = fma(weights[2 * width + i], values, c), fma(weights[3 * width + i], values, d)
            for index, sums in enumerate((a, b, c, d)):
                summed = _add_unit(pointer(weights, index * width + inputs), sums, summed)
        store(out, band, summed)


@inline
def _add_unit(bias_and_weight: Pointer, sums: Vector, total: Vector) -> Vector:
    return fma(bias_and_weight[1], maximum(sums + bias_and_weight[0], ZERO), total)
