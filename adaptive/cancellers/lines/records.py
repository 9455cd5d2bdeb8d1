"""The records that hold a canceller's state, and how they are declared."""

from typing import Any

import numpy as np

from ...compiler.fields import LANES

Record = Any  # one element of a structured array, inside compiled code

REAL = (np.float32, LANES)  # a number for each of eight harmonics
PHASOR = (np.complex64, LANES)  # a complex amplitude for each


def record(**fields: Any) -> np.dtype[np.void]:
    """A structured type with these fields, in order."""
    return np.dtype(list(fields.items()), align=True)
