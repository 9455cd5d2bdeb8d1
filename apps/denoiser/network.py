"""A small recurrent network that turns a frame's features into a gain for each band.

    features -> dense -> LSTM -> dense -> a threshold and slopes for each band, applied to that band's own cues
             -> a correction from each band's neighbours, by weights that all bands share

The weights come from training/train.py, which holds the same network in PyTorch.
"""

import functools
from importlib import resources
from typing import NamedTuple

import numpy as np

from adaptive.kernels.arrays import Array, aligned_zeros
from adaptive.kernels.elementary import ZERO, sigmoid, tanh
from adaptive.kernels.jit import inline, subroutine
from adaptive.kernels.layers import Layer, dense, new_layer
from adaptive.kernels.matrix import multiply
from adaptive.kernels.simd import Pointer, move, pointer

from .bands import BANDS
from .features import CUES, LASTING_SNR, SHAPE, SNR

UNITS = 128
REACH = 2  # bands to each side that the correction sees
CONTEXT = (SHAPE, SNR, LASTING_SNR)  # the rows of features that it sees, after the first judgement
FIRST_JUDGEMENT_SCALE = np.float32(0.3)  # brings that to the range of a feature
DETECTORS = 16  # of the correction
_SPAN = 2 * REACH + 1
_SEEN = (1 + len(CONTEXT)) * _SPAN  # values that a detector weighs


class Weights(NamedTuple):
    """In the file, each is [inputs + 1, outputs], with its biases in the last row."""

    entry: Layer
    memory: Layer  # from the entry and the last output, to the input, forget, cell and output gates
    middle: Layer
    rule: Layer
    detectors: Array  # transposed; its inputs go by [row, neighbour]
    correction: Array


class Network(NamedTuple):
    """The weights, the LSTM's memory, and scratch."""

    weights: Weights
    recurrent: Array  # the entry layer's output, then the LSTM's
    cell: Array
    wide: Array  # the gates, and later the rule
    summed: Array
    hidden: Array
    context: Array  # [_SEEN, band]


@functools.cache
def trained_weights() -> Weights:
    """Read once, and shared by every stream."""
    with resources.files(__package__).joinpath("weights.npz").open("rb") as file, np.load(file) as stored:
        *layers, detectors, correction = (stored[name] for name in Weights._fields)
    entry, memory, middle, rule = map(new_layer, layers)
    return Weights(
        entry, memory, middle, rule, np.array(detectors.T, np.float32, order="C"), correction.astype(np.float32)
    )


def new_network(weights: Weights) -> Network:
    """A network that has heard nothing."""
    sizes = 2 * UNITS, UNITS, 4 * UNITS, UNITS, UNITS, _SEEN * BANDS
    return Network(weights, *(aligned_zeros(size, np.float32) for size in sizes))


@subroutine
def estimate_gains(network: Network, features: Pointer, gains: Pointer) -> None:
    """Gains from 0 to 1 for the next frame."""
    weights, entered, recalled = network.weights, pointer(network.recurrent, 0), pointer(network.recurrent, UNITS)
    wide, summed, hidden = pointer(network.wide, 0), pointer(network.summed, 0), pointer(network.hidden, 0)
    dense(features, weights.entry, entered)
    _rectify(entered)
    dense(entered, weights.memory, wide)
    _remember(wide, pointer(network.cell, 0), recalled)
    for i in range(UNITS):
        summed[i] = entered[i] + recalled[i]
    dense(summed, weights.middle, hidden)
    _rectify(hidden)
    dense(hidden, weights.rule, wide)
    for band in range(BANDS):
        judgement = wide[band]
        for cue in range(1, 1 + CUES):
            judgement += wide[cue * BANDS + band] * features[cue * BANDS + band]
        gains[band] = judgement
    _correct(network, features, gains)
    for band in range(BANDS):
        gains[band] = sigmoid(gains[band])


@inline
def _rectify(values: Pointer) -> None:
    for i in range(UNITS):
        values[i] = max(values[i], ZERO)


@inline
def _remember(gates: Pointer, cell: Pointer, out: Pointer) -> None:
    """The step of an LSTM (Hochreiter and Schmidhuber, 1997)."""
    for i in range(UNITS):
        cell[i] = sigmoid(gates[UNITS + i]) * cell[i] + sigmoid(gates[i]) * tanh(gates[2 * UNITS + i])
    for i in range(UNITS):
        out[i] = sigmoid(gates[3 * UNITS + i]) * tanh(cell[i])


@inline
def _correct(network: Network, features: Pointer, judgements: Pointer) -> None:
    """Add two layers of convolution along the bands."""
    context, detected = pointer(network.context, 0), pointer(network.hidden, 0)
    for band in range(BANDS):
        detected[band] = FIRST_JUDGEMENT_SCALE * judgements[band]
    _spread_row(detected, context)
    for row, start in enumerate(CONTEXT):
        _spread_row(pointer(features, start), pointer(context, (1 + row) * _SPAN * BANDS))
    correction = pointer(network.weights.correction, 0)
    for detector in range(DETECTORS):
        weights = pointer(network.weights.detectors, detector * (_SEEN + 1))
        multiply(weights, context, _SEEN, BANDS, detected)
        weight, bias = correction[detector], weights[_SEEN]
        for band in range(BANDS):
            judgements[band] += weight * max(detected[band] + bias, ZERO)
    for band in range(BANDS):
        judgements[band] += correction[DETECTORS]


@inline
def _spread_row(values: Pointer, rows: Pointer) -> None:
    """A row for each neighbour: rows[offset + REACH, band] = values[band + offset], and zero past the ends."""
    for offset in range(-REACH, REACH + 1):
        target = pointer(rows, (offset + REACH) * BANDS + max(0, -offset))
        move(target, pointer(values, max(0, offset)), BANDS - abs(offset))
