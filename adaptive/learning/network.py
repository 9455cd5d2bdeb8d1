"""Building the flat arrays of a network, and reading its layers back."""

import itertools
from collections.abc import Sequence

import numpy as np

from ..compiler.arrays import Array, aligned_zeros, round_up
from ..errors import require_count
from ..kernels.descent import LAYER, STAGED, Network

MAX_WEIGHTS = 2**27
_REGISTER = 8  # doubles in the widest register


def new_network(widths: Sequence[int], centre: Array, gain: Array, *, bias: bool) -> Network:
    """A network of zero weights, with so many inputs, hidden units and outputs."""
    layers, weights, start = np.zeros(len(widths) - 1, LAYER), 0, 0
    for index, (inputs, outputs) in enumerate(itertools.pairwise(widths)):
        stride = round_up(inputs + 1, _REGISTER)
        layers[index] = inputs, outputs, stride, weights, start
        weights, start = weights + outputs * stride, start + stride
    require_count("The number of weights", weights, MAX_WEIGHTS)
    activations, deltas = (aligned_zeros(start + widths[-1], np.float64) for _ in range(2))
    activations[layers["start"] + layers["inputs"]] = bias
    staged = aligned_zeros((STAGED, int(layers["stride"][0])), np.float64)
    staged[:, widths[0]] = bias
    return Network(
        layers,
        aligned_zeros(weights, np.float64),
        aligned_zeros(weights, np.float64),
        activations,
        deltas,
        staged,
        centre,
        gain,
    )


def own_copy(network: Network) -> Network:
    """The network in aligned memory that kernels may write: an unpickled one can be a read-only map of a file."""
    copy = Network(*(aligned_zeros(array.shape, array.dtype) for array in network))
    for target, source in zip(copy, network, strict=True):
        target[...] = source
    return copy


def matrices(network: Network) -> list[Array]:
    """A view of each layer's weights, [outputs, inputs + 1], with the biases last."""
    return [
        network.weights[first : first + outputs * stride].reshape(outputs, stride)[:, : inputs + 1]
        for inputs, outputs, stride, first, _ in network.layers.tolist()
    ]


def first_inputs(network: Network, rows: Array) -> Array:
    """The rows as the first layer sees them: scaled, and ending with the biases' constant."""
    constant = np.full(len(rows), network.activations[rows.shape[1]])
    return np.column_stack([(rows - network.centre) * network.gain, constant])
