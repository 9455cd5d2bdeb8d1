"""One epoch of gradient descent on a layered network: the generalised delta rule.

With no hidden layer it is Widrow-Hoff, and with a hard limit on the output it is the perceptron rule.
Hidden units are tanh. A layer's inputs end with the constant that its biases multiply.

    delta(output) = target - output,   delta(hidden) = (1 - a^2) * W^T delta(next),   W += mu * delta * inputs^T
"""

import math
from typing import NamedTuple

import numpy as np

from .arrays import Array
from .correlate import add_scaled, dot, scale
from .denormals import flush_denormals, restore_denormals
from .jit import inline, kernel
from .simd import Pointer, pointer, prefetch

# Where a layer's weights and inputs begin in their flat arrays; its outputs begin at `start + stride`.
LAYER = np.dtype([(name, "i8") for name in ("inputs", "outputs", "stride", "weights", "start")])
_AHEAD = 8  # rows fetched early, since a shuffled order defeats the hardware's prefetcher
_LINE = 8  # doubles in a cache line


class Network(NamedTuple):
    layers: Array
    weights: Array
    velocity: Array  # like the weights
    activations: Array
    deltas: Array  # like the activations
    centre: Array  # inputs are (row - centre) * gain
    gain: Array


class Rule(NamedTuple):
    mu: float
    momentum: float
    batch: int
    hard_limit: bool


@kernel
def train(network: Network, rule: Rule, inputs: Array, targets: Array, order: Array) -> float:
    """Learn from the rows in this order. Returns their mean squared error, each before it was learned."""
    mode, size = flush_denormals(), len(network.weights)
    weights, velocity = pointer(network.weights, 0), pointer(network.velocity, 0)
    direct = rule.batch == 1 and rule.momentum == 0
    loss = 0.0
    for first in range(0, len(order), rule.batch):
        count = min(rule.batch, len(order) - first)
        if not direct:
            scale(velocity, size, rule.momentum)
        for n in range(first, first + count):
            _fetch(inputs, targets, order[min(n + _AHEAD, len(order) - 1)])
            _forward(network, pointer(inputs, order[n] * inputs.shape[1]))
            loss += _output_deltas(network, pointer(targets, order[n] * targets.shape[1]), rule.hard_limit)
            _backward(network, rule.mu / count, weights if direct else velocity)
        if not direct:
            add_scaled(weights, 1.0, velocity, size)
    restore_denormals(mode)
    return loss / len(order)


@kernel
def evaluate(network: Network, inputs: Array, outputs: Array) -> None:
    """The outputs for each row of inputs, before any hard limit."""
    last = network.layers[len(network.layers) - 1]
    for n in range(len(inputs)):
        _forward(network, pointer(inputs, n * inputs.shape[1]))
        for j in range(last.outputs):
            outputs[n, j] = network.activations[last.start + last.stride + j]


@inline
def _fetch(inputs: Array, targets: Array, row: int) -> None:
    width = inputs.shape[1]
    for k in range(0, width + _LINE - 1, _LINE):
        prefetch(inputs, row * width + k)
    prefetch(targets, row * targets.shape[1])


@inline
def _forward(network: Network, row: Pointer) -> None:
    activations, centre, gain = pointer(network.activations, 0), pointer(network.centre, 0), pointer(network.gain, 0)
    for k in range(len(network.centre)):
        activations[k] = (row[k] - centre[k]) * gain[k]
    for index in range(len(network.layers)):
        layer = network.layers[index]
        for j in range(layer.outputs):
            net = dot(
                pointer(network.weights, layer.weights + j * layer.stride),
                pointer(activations, layer.start),
                layer.stride,
            ).real
            activations[layer.start + layer.stride + j] = net if index == len(network.layers) - 1 else math.tanh(net)


@inline
def _output_deltas(network: Network, target: Pointer, hard_limit: bool) -> float:
    last = network.layers[len(network.layers) - 1]
    outputs, deltas = (
        pointer(network.activations, last.start + last.stride),
        pointer(network.deltas, last.start + last.stride),
    )
    loss = 0.0
    for j in range(last.outputs):
        deltas[j] = (target[j] - (1.0 if outputs[j] >= 0 else -1.0)) / 2 if hard_limit else target[j] - outputs[j]
        loss += deltas[j] ** 2
    return loss


@inline
def _backward(network: Network, mu: float, changes: Pointer) -> None:
    for index in range(len(network.layers) - 1, -1, -1):
        layer = network.layers[index]
        inputs, earlier = pointer(network.activations, layer.start), pointer(network.deltas, layer.start)
        deltas = pointer(earlier, layer.stride)
        if index > 0:
            scale(earlier, layer.stride, 0.0)
            for j in range(layer.outputs):
                add_scaled(earlier, deltas[j], pointer(network.weights, layer.weights + j * layer.stride), layer.stride)
            for k in range(layer.inputs):
                earlier[k] *= 1 - inputs[k] ** 2
        for j in range(layer.outputs):
            add_scaled(pointer(changes, layer.weights + j * layer.stride), mu * deltas[j], inputs, layer.stride)
