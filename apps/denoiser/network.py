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
from adaptive.kernels.jit import inline, subroutine
from adaptive.kernels.simd import Pointer, fma, lanes, load, maximum, move, pointer, store, zeros

from .bands import BANDS
from .elementary import ZERO, sigmoid, tanh
from .features import CUES, INPUTS, LASTING_SNR, SHAPE, SNR

UNITS = 128
REACH = 2  # bands to each side that the correction sees
CONTEXT = (SHAPE, SNR, LASTING_SNR)  # the rows of features that it sees, after the first judgement
FIRST_JUDGEMENT_SCALE = np.float32(0.3)  # brings that to the range of a feature
DETECTORS = 16  # of the correction
_SPAN = 2 * REACH + 1
_PADDED = BANDS + 2 * REACH


class Weights(NamedTuple):
    """Each layer is [inputs + 1, outputs], with its biases in the last row."""

    entry: Array
    memory: Array  # from the entry and the last output, to the input, forget, cell and output gates
    middle: Array
    rule: Array
    detectors: Array  # inputs by [row, band]
    correction: Array


class Network(NamedTuple):
    """The weights, the LSTM's memory, and scratch."""

    weights: Weights
    recurrent: Array  # the entry layer's output, then the LSTM's
    cell: Array
    wide: Array  # the gates, and later the rule
    summed: Array
    hidden: Array
    context: Array  # [row, band], with zeros to each side


@functools.cache
def trained_weights() -> Weights:
    """Read once, and shared by every stream."""
    with resources.files(__package__).joinpath("weights.npz").open("rb") as file, np.load(file) as stored:
        layers = Weights(**{name: aligned_zeros(stored[name].shape, np.float32) for name in Weights._fields})
        for name, layer in layers._asdict().items():
            layer[:] = stored[name]
    return layers


def new_network(weights: Weights) -> Network:
    """A network that has heard nothing."""
    sizes = 2 * UNITS, UNITS, 4 * UNITS, UNITS, UNITS, (1 + len(CONTEXT)) * _PADDED
    return Network(weights, *(aligned_zeros(size, np.float32) for size in sizes))


@subroutine
def estimate_gains(network: Network, features: Pointer, gains: Pointer) -> None:
    """Gains from 0 to 1 for the next frame."""
    weights, entered, recalled = network.weights, pointer(network.recurrent, 0), pointer(network.recurrent, UNITS)
    wide, summed, hidden = pointer(network.wide, 0), pointer(network.summed, 0), pointer(network.hidden, 0)
    _dense(pointer(weights.entry, 0), features, INPUTS, entered, UNITS)
    _rectify(entered)
    _dense(pointer(weights.memory, 0), entered, 2 * UNITS, wide, 4 * UNITS)
    _remember(wide, pointer(network.cell, 0), recalled)
    for i in range(UNITS):
        summed[i] = entered[i] + recalled[i]
    _dense(pointer(weights.middle, 0), summed, UNITS, hidden, UNITS)
    _rectify(hidden)
    _dense(pointer(weights.rule, 0), hidden, UNITS, wide, (1 + CUES) * BANDS)
    for band in range(BANDS):
        judgement = wide[band]
        for cue in range(1, 1 + CUES):
            judgement += wide[cue * BANDS + band] * features[cue * BANDS + band]
        gains[band] = judgement
    _correct(network, features, gains)
    for band in range(BANDS):
        gains[band] = sigmoid(gains[band])


@subroutine
def _dense(layer: Pointer, values: Pointer, inputs: int, out: Pointer, outputs: int) -> None:
    """out = values @ weights + biases, for a multiple of 128 outputs."""
    wide = zeros(out, 8)
    for start in range(0, outputs, lanes(wide)):
        sums = load(layer, inputs * outputs + start, wide)
        for i in range(inputs):
            sums = fma(values[i], load(layer, i * outputs + start, wide), sums)
        store(out, start, sums)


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
    context, rows = pointer(network.context, 0), 1 + len(CONTEXT)
    detectors, correction = pointer(network.weights.detectors, 0), pointer(network.weights.correction, 0)
    for band in range(BANDS):
        context[REACH + band] = FIRST_JUDGEMENT_SCALE * judgements[band]
    for row, start in enumerate(CONTEXT):
        move(pointer(context, (1 + row) * _PADDED + REACH), pointer(features, start), BANDS)
    nothing = zeros(judgements, 6)  # divides BANDS at every register width
    for band in range(0, BANDS, lanes(nothing)):
        corrected = load(judgements, band, nothing) + correction[DETECTORS]
        for detector in range(DETECTORS):
            sums = nothing + detectors[rows * _SPAN * DETECTORS + detector]
            for row in range(rows):
                for offset in range(_SPAN):
                    weight = detectors[(row * _SPAN + offset) * DETECTORS + detector]
                    sums = fma(weight, load(context, row * _PADDED + band + offset, nothing), sums)
            corrected = fma(correction[detector], maximum(sums, ZERO), corrected)
        store(judgements, band, corrected)
