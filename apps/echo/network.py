"""The small recurrent network that estimates how much of each band is the near talker.

    all bands' features -> dense -> GRU -> a few numbers of context for each band
    a band's own features and context -> dense, the same in every band -> its gain

training/echo.py makes its weights. Each matrix but the last is [inputs and then the bias, outputs].
"""

from typing import NamedTuple

import numpy as np

from adaptive.compiler.arrays import Array, aligned_zeros, round_up
from adaptive.compiler.elementary import ONE, ZERO, sigmoid, tanh
from adaptive.compiler.jit import inline
from adaptive.compiler.simd import Pointer, pointer
from adaptive.dsp.layers import OUTPUT_MULTIPLE, Layer, Rows, add_shared_layer, dense

from .bands import BANDS
from .features import FEATURES

SUMMARY, MEMORY, CONTEXT, HIDDEN = 64, 96, 4, 16  # units
OVERSHOOT = 1.02  # of the gain before it is limited, so that it can reach exactly one

# Where each layer's outputs lie among the activations.
_CONTEXT = FEATURES * BANDS  # straight after the features: together they are the rows of the bands' layer
_SUMMARY = _CONTEXT + CONTEXT * BANDS
_MEMORY = _SUMMARY + SUMMARY
_DRIVEN = _MEMORY + MEMORY
_RECALLED = _DRIVEN + round_up(3 * MEMORY, OUTPUT_MULTIPLE)
_ACTIVATIONS = _RECALLED + round_up(3 * MEMORY, OUTPUT_MULTIPLE)


class Weights(NamedTuple):
    summary: Layer
    driven: Layer  # the GRU's reset, update and candidate gates, from its input
    recalled: Layer  # and from its state
    context: Layer
    hidden: Array  # a row for each unit: its weights, its bias, and its own weight in the gain


def new_activations() -> Array:
    """The network's state and scratch. The features go at the start."""
    return aligned_zeros(_ACTIVATIONS, np.float32)


@inline
def infer_gains(weights: Weights, activations: Pointer, gains: Pointer) -> None:
    """Take one step from the features, and write each band's gain."""
    summary, memory = pointer(activations, _SUMMARY), pointer(activations, _MEMORY)
    driven, recalled = pointer(activations, _DRIVEN), pointer(activations, _RECALLED)
    dense(activations, weights.summary, summary)
    for i in range(SUMMARY):
        summary[i] = max(summary[i], ZERO)
    dense(summary, weights.driven, driven)
    dense(memory, weights.recalled, recalled)
    for i in range(2 * MEMORY):
        driven[i] = sigmoid(driven[i] + recalled[i])
    for i in range(MEMORY):
        candidate = tanh(driven[2 * MEMORY + i] + driven[i] * recalled[2 * MEMORY + i])
        memory[i] = candidate + driven[MEMORY + i] * (memory[i] - candidate)
    dense(memory, weights.context, pointer(activations, _CONTEXT))
    for band in range(BANDS):
        gains[band] = activations[_CONTEXT + band]  # the first row of context is also added straight to the gain
    add_shared_layer(weights.hidden, Rows(pointer(activations, BANDS), FEATURES - 1 + CONTEXT, BANDS, 1), BANDS, gains)
    for band in range(BANDS):
        gains[band] = min(np.float32(OVERSHOOT) * sigmoid(gains[band]), ONE)
