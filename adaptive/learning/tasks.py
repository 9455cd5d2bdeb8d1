"""Regression and classification: what the output units are taught, and what is made of them."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from ..compiler.arrays import Array
from ..errors import AdaptiveError
from ..parallel import one_at_a_time
from ..samples import real_columns, require_equal_lengths
from .inputs import as_labels, as_numbers
from .trainer import Trainer


@dataclass(eq=False, kw_only=True)
class Regressor(Trainer):
    """Targets are y[samples] or y[samples, outputs]."""

    def _encode(self, y: ArrayLike, *, first: bool) -> Array:
        columns = real_columns("y", as_numbers("y", y)).astype(np.float64)
        if first:
            self._flat, self._target_standards = np.ndim(y) < 2, self._standards(columns)
        centre, spread = self._target_standards
        if columns.shape[1] != len(centre):
            raise AdaptiveError(f"y has {columns.shape[1]} outputs, and this model learned {len(centre)}.")
        targets: Array = (columns - centre) / spread
        return targets

    def _decode(self, outputs: Array) -> Array:
        centre, spread = self._target_standards
        values: Array = outputs * spread + centre
        return values[:, 0] if self._flat else values

    def score(self, X: ArrayLike, y: ArrayLike) -> float:
        """R^2, averaged over the outputs."""
        truth, predicted = real_columns("y", as_numbers("y", y)), real_columns("y", self.predict(X))
        require_equal_lengths(X=predicted, y=truth)
        error, variance = np.mean((truth - predicted) ** 2, axis=0), truth.var(axis=0)
        return float(np.mean(1 - np.divide(error, variance, out=np.sign(error), where=variance > 0)))

    def __sklearn_tags__(self) -> Any:
        from .scikit import regressor_tags

        return regressor_tags()


@dataclass(eq=False, kw_only=True)
class Classifier(Trainer):
    """Labels are y[samples]. Two classes share one unit, taught -1 and 1; more have a unit each."""

    @one_at_a_time
    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        labels = as_labels(y)
        self._announced = np.unique(labels)
        return super().fit(X, labels)

    @one_at_a_time
    def partial_fit(self, X: ArrayLike, y: ArrayLike, classes: ArrayLike | None = None) -> Self:
        """Make one pass over these rows. If the first call lacks some classes, name them all in `classes`."""
        labels = as_labels(y)
        if not hasattr(self, "_network"):
            self._announced = np.unique(labels if classes is None else np.asarray(classes))
        elif classes is not None and not np.array_equal(np.unique(np.asarray(classes)), self.classes_):
            raise AdaptiveError("`classes` must be the same as at the first call.")
        return super().partial_fit(X, labels)

    @one_at_a_time
    def decision_function(self, X: ArrayLike) -> Array:
        """The output units: [samples] for two classes, else [samples, classes]."""
        outputs = self._outputs(X)
        return outputs[:, 0] if len(self.classes_) == 2 else outputs

    def _encode(self, y: ArrayLike, *, first: bool) -> Array:
        labels, classes = np.asarray(y), self._announced if first else self.classes_
        if len(classes) < 2 or not np.isin(labels, classes).all():
            raise AdaptiveError("y must hold more than one class, all known from the first call or its `classes`.")
        self.classes_: Array = classes
        return np.where(labels[:, None] == classes[len(classes) == 2 :], 1.0, -1.0)

    def _decode(self, outputs: Array) -> Array:
        labels: Array = self.classes_[
            (outputs[:, 0] >= 0).astype(int) if outputs.shape[1] == 1 else outputs.argmax(axis=1)
        ]
        return labels

    def score(self, X: ArrayLike, y: ArrayLike) -> float:
        """The share of samples that are classified correctly."""
        predicted, labels = self.predict(X), as_labels(y)
        require_equal_lengths(X=predicted, y=labels)
        return float(np.mean(predicted == labels))

    def __sklearn_tags__(self) -> Any:
        from .scikit import classifier_tags

        return classifier_tags()
