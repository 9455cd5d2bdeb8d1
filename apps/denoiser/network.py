"""A small recurrent network that turns a frame's features into a gain for each band.

    features -> dense -> LSTM -> dense -> a threshold and slopes for each band, applied to that band's own cues
             -> a correction from each band's neighbours, by weights that all bands share

The weights come from training/train.py, and training/model.py holds the same network in PyTorch.
"""

from typing import NamedTuple

import numpy as np

from adaptive.compiler.arrays import Array, aligned_zeros, round_up
from adaptive.compiler.elementary import ZERO, sigmoid, tanh
from adaptive.compiler.jit import inline, subroutine
from adaptive.compiler.simd import Pointer, pointer
from adaptive.dsp.layers import OUTPUT_MULTIPLE, Layer, Rows, add_shared_layer, dense

from .bands import BANDS
from .features import CUES, LASTING_SNR, SHAPE, SNR

UNITS = 96
REACH = 2  # bands to each side that the correction sees
CONTEXT = (SHAPE, SNR, LASTING_SNR)  # the rows of features that it sees, after the first logits
LOGIT_SCALE = np.float32(0.3)  # brings those to the range of a feature
DETECTORS = 16  # of the correction
SPAN = 2 * REACH + 1
_STRIDE = BANDS + 2 * REACH


class Weights(NamedTuple):
    """In the file, a dense layer is [inputs + 1, outputs], with its biases in the last row."""

    entry: Layer
    memory: Layer  # from the entry and the last output, to the input, forget, cell and output gates
    middle: Layer
    rule: Layer
    correction: Array  # a row for each detector: its weights by [row, neighbour], its bias, and its own weight


class Network(NamedTuple):
    """The weights, the LSTM's memory, and scratch."""

    weights: Weights
    hidden: Array
    recurrent: Array  # the entry layer's output, then the LSTM's
    cell: Array
    wide: Array  # the gates, and later the rule
    summed: Array
    context: Array  # what the correction sees: rows of bands, with zeros past their ends


def new_network(weights: Weights) -> Network:
    """A network that has heard nothing."""
    units = round_up(UNITS, OUTPUT_MULTIPLE)
    sizes = units, 2 * UNITS, UNITS, max(4 * UNITS, (1 + CUES) * BANDS), UNITS, (1 + len(CONTEXT)) * _STRIDE
    return Network(weights, *(aligned_zeros(size, np.float32) for size in sizes))


@subroutine
def estimate_gains(network: Network, features: Pointer, gains: Pointer) -> None:
    """Gains from 0 to 1 for the next frame."""
    weights, entered, recalled = network.weights, pointer(network.recurrent, 0), pointer(network.recurrent, UNITS)
    wide, summed, hidden = pointer(network.wide, 0), pointer(network.summed, 0), pointer(network.hidden, 0)
    dense(features, weights.entry, hidden)
    _rectify(hidden, entered)
    dense(entered, weights.memory, wide)
    _remember(wide, pointer(network.cell, 0), recalled)
    for i in range(UNITS):
        summed[i] = entered[i] + recalled[i]
    dense(summed, weights.middle, hidden)
    _rectify(hidden, hidden)
    dense(hidden, weights.rule, wide)
    for band in range(BANDS):
        logit = wide[band]
        for cue in range(1, 1 + CUES):
            logit += wide[cue * BANDS + band] * features[cue * BANDS + band]
        gains[band] = logit
    _correct(network, features, gains)
    for band in range(BANDS):
        gains[band] = sigmoid(gains[band])


@inline
def _rectify(values: Pointer, out: Pointer) -> None:
    for i in range(UNITS):
        out[i] = max(values[i], ZERO)


@inline
def _remember(gates: Pointer, cell: Pointer, out: Pointer) -> None:
    """The step of an LSTM (Hochreiter and Schmidhuber, 1997)."""
    for i in range(UNITS):
        cell[i] = sigmoid(gates[UNITS + i]) * cell[i] + sigmoid(gates[i]) * tanh(gates[2 * UNITS + i])
    for i in range(UNITS):
        out[i] = sigmoid(gates[3 * UNITS + i]) * tanh(cell[i])


@inline
def _correct(network: Network, features: Pointer, logits: Pointer) -> None:
    """Add two layers of convolution along the bands."""
    own = pointer(network.context, REACH)
    for band in range(BANDS):
        own[band] = LOGIT_SCALE * logits[band]
    for row, start in enumerate(CONTEXT):
        for band in range(BANDS):
            own[(1 + row) * _STRIDE + band] = features[start + band]
    rows = Rows(pointer(network.context, 0), 1 + len(CONTEXT), _STRIDE, SPAN)
    add_shared_layer(network.weights.correction, rows, BANDS, logits)
