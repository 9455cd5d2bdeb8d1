"""Second-order descent of F(W) = c - 2 W . h + W . W R, with a row of W and of h for each output."""

from collections.abc import Iterator

import numpy as np

from ..compiler.arrays import Array

_SETTLED = 1e-24  # of the squared gradient at zero
_EXTRA_SWEEPS = 4  # in exact arithmetic one step for each weight would do


def newton_steps(R: Array, h: Array, weights: Array) -> Iterator[Array]:
    """The one step that reaches the minimum. If R is singular, the shortest such."""
    yield weights + np.linalg.lstsq(R, (h - weights @ R).T)[0].T


def conjugate_gradient_steps(R: Array, h: Array, weights: Array) -> Iterator[Array]:
    """The weights after each exact line search along a direction conjugate to those before."""
    residual = direction = h - weights @ R
    slope = np.sum(residual**2, axis=1)
    floor = _SETTLED * np.maximum(slope, np.sum(h**2, axis=1))
    for _ in range(_EXTRA_SWEEPS * len(R)):
        curved = direction @ R
        curvature = np.sum(direction * curved, axis=1)
        moving = (slope > floor) & (curvature > 0)
        if not moving.any():
            return
        step = np.divide(slope, curvature, out=np.zeros_like(slope), where=moving)[:, None]
        weights, residual = weights + step * direction, residual - step * curved
        previous, slope = slope, np.sum(residual**2, axis=1)
        direction = residual + np.divide(slope, previous, out=np.zeros_like(slope), where=moving)[:, None] * direction
        yield weights
