"""ADALINE, the perceptron and the backpropagation network."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from ..compiler.arrays import Array
from ..errors import AdaptiveError, require_count
from .network import MAX_WEIGHTS, first_inputs, matrices
from .quadratic import conjugate_gradient_steps, newton_steps
from .tasks import Classifier, Regressor
from .trainer import Trainer

_SOLVERS = {"newton": newton_steps, "conjugate": conjugate_gradient_steps}


@dataclass(eq=False, kw_only=True)
class _OneLayer(Trainer):
    """outputs = X @ coef_.T + intercept_, in the units of the data. `coef` and `intercept` are where they start."""

    coef: ArrayLike | None = None
    intercept: ArrayLike | None = None

    def _initialise(self) -> None:
        if self.coef is None and self.intercept is None:
            return
        (weights,), (centre, spread) = matrices(self._network), self._target_standards
        try:
            coef = np.broadcast_to(0.0 if self.coef is None else self.coef, weights[:, :-1].shape)
            intercept = np.broadcast_to(0.0 if self.intercept is None else self.intercept, len(weights))
        except ValueError as error:
            raise AdaptiveError(
                f"coef must have the shape {weights[:, :-1].shape}, and intercept a value for each row."
            ) from error
        weights[:, :-1] = coef / self._network.gain / spread[:, None]
        weights[:, -1] = (intercept + coef @ self._network.centre - centre) / spread * self.bias

    @property
    def coef_(self) -> Array:
        coef: Array = matrices(self._network)[0][:, :-1] * self._network.gain * self._target_standards[1][:, None]
        return coef[0] if self._flat else coef

    @property
    def intercept_(self) -> Array:
        centre, spread = self._target_standards
        intercept: Array = matrices(self._network)[0][:, -1] * spread + centre - self.coef_ @ self._network.centre
        return intercept


@dataclass(eq=False, kw_only=True)
class _Adaline(_OneLayer):
    solver: Literal["descent", "newton", "conjugate"] = "descent"

    def _descend(self, rows: Array, targets: Array) -> None:
        if self.solver == "descent":
            return super()._descend(rows, targets)
        if self.solver not in _SOLVERS:
            raise AdaptiveError(f"solver must be 'descent', 'newton' or 'conjugate', not {self.solver!r}.")
        inputs, (weights,) = first_inputs(self._network, rows), matrices(self._network)
        R, h = inputs.T @ inputs / len(rows), targets.T @ inputs / len(rows)
        for step in _SOLVERS[self.solver](R, h, weights.copy()):
            weights[:] = step
            self.loss_curve_.append(max(0.0, self._idle_loss + float(np.sum(step * (step @ R - 2 * h)))))
            if self.n_iter_ == self.epochs:
                break
        return None


@dataclass(eq=False, kw_only=True)
class AdalineRegressor(_Adaline, Regressor):
    """Widrow and Hoff's adaptive linear element. It takes the settings of `Trainer`, and:

    Args:
        solver: How `fit` descends: "descent", one "newton" step, or "conjugate" gradients.
        coef: Starting weights, [features] or [outputs, features].
        intercept: Starting biases.
    """


@dataclass(eq=False, kw_only=True)
class AdalineClassifier(_Adaline, Classifier):
    """ADALINE taught -1 and 1. Unlike the perceptron, it settles even if no line separates the classes."""


@dataclass(eq=False, kw_only=True)
class Perceptron(_OneLayer, Classifier):
    """Rosenblatt's rule: w += mu * x for a wrongly rejected sample, and w -= mu * x for a wrongly accepted one.

    `fit` stops at the first epoch without a mistake, which comes only if the classes are separable.
    """

    mu: float | None = 1.0
    epochs: int | None = 1000
    tolerance: float | None = 0.0

    _HARD_LIMIT = True


@dataclass(eq=False, kw_only=True)
class _Backprop(Trainer):
    hidden: tuple[int, ...] = (16,)
    momentum: float = 0.5

    def _hidden(self) -> tuple[int, ...]:
        widths = tuple(np.atleast_1d(self.hidden).tolist())
        for width in widths:
            require_count("The width of a hidden layer", width, MAX_WEIGHTS)
        return widths

    def _initialise(self) -> None:
        for weights in matrices(self._network):  # each unit starts on the bend of its tanh
            weights[:] = self._random.standard_normal(weights.shape) / np.sqrt(weights.shape[1])

    @property
    def layers_(self) -> list[Array]:
        """Each layer's weights on the scaled data, [outputs, inputs + 1], with the biases last. They are views."""
        return matrices(self._network)


@dataclass(eq=False, kw_only=True)
class BackpropRegressor(_Backprop, Regressor):
    """Layers of tanh units and a linear output, trained by backpropagation. It takes the settings of `Trainer`, and:

    Args:
        hidden: The width of each hidden layer.
    """


@dataclass(eq=False, kw_only=True)
class BackpropClassifier(_Backprop, Classifier):
    """`BackpropRegressor`, taught -1 and 1."""
