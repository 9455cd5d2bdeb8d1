"""The rows and targets that a model takes. The messages hold the phrases by which scikit-learn knows each fault."""

import sys
import warnings

import numpy as np
from numpy.typing import ArrayLike

from ..compiler.arrays import Array
from ..errors import AdaptiveError
from ..samples import as_samples, require_unmasked, require_usable


class NotNumbersError(AdaptiveError, TypeError):
    """An array of objects holds something other than numbers."""


def as_numbers(name: str, values: ArrayLike) -> Array:
    """A real, finite array. One of objects, as a table of mixed columns gives, is converted."""
    if hasattr(values, "toarray"):
        raise AdaptiveError(f"{name} is sparse, which is not supported: pass {name}.toarray().")
    if not isinstance(values, list | tuple) and np.asarray(values).dtype == object:
        try:
            values = np.asanyarray(values).astype(np.float64)
        except (TypeError, ValueError) as error:
            raise NotNumbersError(f"{name} must hold numbers: {error}.") from error
    numbers = as_samples(name, values)
    if numbers.dtype.kind == "c":
        raise AdaptiveError(f"Complex data not supported: give the real and imaginary parts of {name} as columns.")
    require_usable(name, numbers)
    return numbers


def as_rows(X: ArrayLike) -> Array:
    """[samples, features] as the kernels take it."""
    rows = as_numbers("X", X)
    if rows.ndim != 2:
        raise AdaptiveError(f"Reshape your data: X must be shaped [samples, features], not {rows.shape}.")
    if rows.size == 0:
        lacking = "feature" if len(rows) else "sample"
        raise AdaptiveError(f"X has 0 {lacking}(s) (shape={rows.shape}) while a minimum of 1 is required.")
    return np.require(rows, np.float64, ("C_CONTIGUOUS", "ALIGNED", "WRITEABLE"))


def as_targets(y: ArrayLike | None) -> Array:
    """Values or labels, in an array of at least one axis."""
    if y is None:
        raise AdaptiveError("This model requires y to be passed, but the target y is None.")
    require_unmasked("y", y)
    return np.atleast_1d(np.asarray(y))


def as_labels(y: ArrayLike) -> Array:
    """One class label for each sample."""
    labels = as_targets(y)
    if labels.shape[1:] == (1,):
        message = "A column-vector y was passed when a 1d array was expected, and is read as y.ravel()."
        category = getattr(sys.modules.get("sklearn.exceptions"), "DataConversionWarning", UserWarning)
        warnings.warn(message, category, stacklevel=2)
        labels = labels[:, 0]
    if labels.ndim != 1:
        raise AdaptiveError(f"y must be one class label for each sample, not shaped {labels.shape}.")
    if labels.dtype.kind in "fc" and not np.array_equal(as_numbers("y", labels), np.rint(labels)):
        raise AdaptiveError("y must be class labels: for continuous values, use a regressor.")
    return labels
