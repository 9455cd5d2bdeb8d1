"""Audio as programs hand it over: 16-bit bytes, int16 arrays or floats."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from adaptive.compiler.arrays import Array
from adaptive.errors import AdaptiveError
from adaptive.samples import as_samples, require_real, require_unmasked, require_usable

Bytes = bytes | bytearray | memoryview
_FULL_SCALE = 32768


class Encoding(NamedTuple):
    """How a frame came, so that it can go back in kind."""

    dtype: np.dtype[Any]
    shape: tuple[int, ...] = ()  # without the axis of time
    is_bytes: bool = False

    def encode(self, samples: Array) -> Array | bytes:
        """Integers are rounded and saturated."""
        if self.dtype.kind == "i":
            samples = np.minimum(np.maximum(np.rint(samples * _FULL_SCALE), -_FULL_SCALE), _FULL_SCALE - 1)
        samples = samples.astype(self.dtype, copy=False)
        return samples.tobytes() if self.is_bytes else samples.reshape(len(samples), *self.shape)


def decode(name: str, frame: ArrayLike | Bytes) -> tuple[Array, Encoding]:
    """A copy as float32 with a full scale of one, and how it came."""
    if is_bytes := isinstance(frame, Bytes) and memoryview(frame).itemsize == 1:
        if len(raw := bytes(frame)) % 2:
            raise AdaptiveError(f"{name} has {len(raw)} bytes, but a 16-bit sample takes two: pass whole samples.")
        frame = np.frombuffer(raw, "<i2")
    require_unmasked(name, frame)
    array = np.atleast_1d(frame) if isinstance(frame, np.ndarray | memoryview) else as_samples(name, frame)
    require_real(name, array)
    if array.size != len(array):
        raise AdaptiveError(f"{name} has {array.shape[1]} channels: mix them down to one, with time along axis 0.")
    encoding = Encoding(array.dtype, array.shape[1:], is_bytes)
    if array.dtype.kind == "i" and array.itemsize == 2:
        return array.ravel() * np.float32(1 / _FULL_SCALE), encoding
    if array.dtype.kind != "f":
        raise AdaptiveError(f"{name} holds {array.dtype}, whose full scale is unknown: pass bytes, int16 or floats.")
    require_usable(name, as_samples(name, array))
    return array.ravel().astype(np.float32), encoding
