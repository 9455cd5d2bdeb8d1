"""One epoch of gradient descent on a layered network: the generalised delta rule.

With no hidden layer it is Widrow-Hoff, and with a hard limit on the output it is the perceptron rule.
Hidden units are tanh. A layer's inputs end with the constant that its biases multiply.

    delta(output) = target - output,   delta(hidden) = (1 - a^2) * W^T delta(next),   W += mu * delta * inputs^T
"""

import math
from typing import NamedTuple

import numpy as np

from ..compiler.arrays import Array
from ..compiler.denormals import flush_denormals, restore_denormals
from ..compiler.jit import inline, kernel
from ..compiler.simd import Pointer, pointer, prefetch
from ..dsp.correlate import add_scaled, dot, scale

# Where a layer's weights and inputs begin in their flat arrays; its outputs begin at `start + stride`.
LAYER = np.dtype([(name, "i8") for name in ("inputs", "outputs", "stride", "weights", "start")])
STAGED = 8  # rows that are scaled together
_LINE = 8  # doubles in a cache line


class Network(NamedTuple):
    layers: Array
    weights: Array
    velocity: Array  # like the weights
    activations: Array
    deltas: Array  # like the activations
    staged: Array  # [STAGED, the first layer's stride]: its inputs
    centre: Array  # inputs are (row - centre) * gain
    gain: Array


class Rule(NamedTuple):
    mu: float
    momentum: float
    batch: int
    hard_limit: bool


@kernel
def train(network: Network, rule: Rule, inputs: Array, targets: Array, order: Array, start: int, stop: int) -> float:
    """Learn from places `start`, a multiple of STAGED, to `stop` of this order of the rows.

    Returns the sum of their squared errors, each before it was learned.
    """
    mode, size = flush_denormals(), len(network.weights)
    weights, velocity = pointer(network.weights, 0), pointer(network.velocity, 0)
    direct = rule.batch == 1 and rule.momentum == 0
    loss, left, step = 0.0, 0, rule.mu  # rows left in this batch
    done = start % rule.batch
    if done > 0:  # the last call ended within a batch
        rows = min(rule.batch, len(order) - (start - done))
        left, step = rows - done, rule.mu / rows
    for n in range(start, stop):
        if n % STAGED == 0:
            _stage(network, inputs, targets, order[n : n + 2 * STAGED])
        row, target = pointer(network.staged[n % STAGED], 0), pointer(targets, order[n] * targets.shape[1])
        if direct and len(network.layers) == 1:
            loss += _widrow_hoff(network, rule, row, target)
            continue
        if left == 0 and not direct:
            left = min(rule.batch, len(order) - n)
            step = rule.mu / left
            scale(velocity, size, rule.momentum)
        _forward(network, row)
        loss += _output_deltas(network, target, rule.hard_limit)
        _backward(network, row, step, weights if direct else velocity)
        left -= 1
        if left == 0:
            add_scaled(weights, 1.0, velocity, size)
    restore_denormals(mode)
    return loss


@kernel
def shuffle(order: Array, uniform: Array) -> None:
    """Fisher and Yates, from a random number in [0, 1) for each place."""
    for i in range(len(order) - 1, 0, -1):
        j = int(uniform[i] * (i + 1))
        order[i], order[j] = order[j], order[i]


@kernel
def evaluate(network: Network, inputs: Array, outputs: Array) -> None:
    """The outputs for each row of inputs, before any hard limit."""
    last, row = network.layers[len(network.layers) - 1], pointer(network.staged, 0)
    for n in range(len(inputs)):
        _standardise(network, pointer(inputs, n * inputs.shape[1]), row)
        _forward(network, row)
        for j in range(last.outputs):
            outputs[n, j] = network.activations[last.start + last.stride + j]


@inline
def _stage(network: Network, inputs: Array, targets: Array, upcoming: Array) -> None:
    """Scale the next rows ahead of their turn, and fetch those after them: a shuffle defeats the prefetcher."""
    width = inputs.shape[1]
    for index in range(min(STAGED, len(upcoming))):
        later = upcoming[min(index + STAGED, len(upcoming) - 1)]
        for k in range(0, width + _LINE - 1, _LINE):
            prefetch(inputs, later * width + k)
        prefetch(targets, later * targets.shape[1])
        _standardise(network, pointer(inputs, upcoming[index] * width), pointer(network.staged[index], 0))


@inline
def _standardise(network: Network, row: Pointer, out: Pointer) -> None:
    centre, gain = pointer(network.centre, 0), pointer(network.gain, 0)
    for k in range(len(network.centre)):
        out[k] = (row[k] - centre[k]) * gain[k]


@inline
def _delta(target: float, output: float, hard_limit: bool) -> float:
    return (target - (1.0 if output >= 0 else -1.0)) / 2 if hard_limit else target - output


@inline
def _widrow_hoff(network: Network, rule: Rule, row: Pointer, target: Pointer) -> float:
    """One layer's stochastic step. Nothing goes through memory, since the next row waits for it."""
    layer, loss = network.layers[0], 0.0
    for j in range(layer.outputs):
        weights = pointer(network.weights, j * layer.stride)
        delta = _delta(target[j], dot(weights, row, layer.stride).real, rule.hard_limit)
        add_scaled(weights, rule.mu * delta, row, layer.stride)
        loss += delta**2
    return loss


@inline
def _forward(network: Network, row: Pointer) -> None:
    for index in range(len(network.layers)):
        layer = network.layers[index]
        inputs, outputs = (
            pointer(network.activations, layer.start),
            pointer(network.activations, layer.start + layer.stride),
        )
        for j in range(layer.outputs):
            net = dot(
                pointer(network.weights, layer.weights + j * layer.stride), inputs if index else row, layer.stride
            ).real
            outputs[j] = net if index == len(network.layers) - 1 else math.tanh(net)


@inline
def _output_deltas(network: Network, target: Pointer, hard_limit: bool) -> float:
    last = network.layers[len(network.layers) - 1]
    outputs, deltas = (
        pointer(network.activations, last.start + last.stride),
        pointer(network.deltas, last.start + last.stride),
    )
    loss = 0.0
    for j in range(last.outputs):
        deltas[j] = _delta(target[j], outputs[j], hard_limit)
        loss += deltas[j] ** 2
    return loss


@inline
def _backward(network: Network, row: Pointer, mu: float, changes: Pointer) -> None:
    for index in range(len(network.layers) - 1, -1, -1):
        layer = network.layers[index]
        inputs, earlier = (
            pointer(network.activations, layer.start) if index else row,
            pointer(network.deltas, layer.start),
        )
        deltas = pointer(earlier, layer.stride)
        if index > 0:
            scale(earlier, layer.stride, 0.0)
            for j in range(layer.outputs):
                add_scaled(earlier, deltas[j], pointer(network.weights, layer.weights + j * layer.stride), layer.stride)
            for k in range(layer.inputs):
                earlier[k] *= 1 - inputs[k] ** 2
        for j in range(layer.outputs):
            add_scaled(pointer(changes, layer.weights + j * layer.stride), mu * deltas[j], inputs, layer.stride)
