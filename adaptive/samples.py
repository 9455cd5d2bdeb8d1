"""What counts as a signal: the checks and conversions that every entry point shares."""

import numpy as np
from numpy.typing import ArrayLike

from .compiler.arrays import Array
from .errors import AdaptiveError

MAX_CHANNELS = 4096
MAX_MAGNITUDE = 1e15  # the power of a million such samples still fits in float32
MAX_POWER = MAX_MAGNITUDE**2
_FAR_FROM_ZERO = 2.0  # standard deviations
_FEW = 4096  # samples, on which a NumPy call takes longer than its work
_REAL = (np.dtype(np.float32), np.dtype(np.float64))


def as_samples(name: str, values: ArrayLike) -> Array:
    """An array of at least one axis in float32, float64 or their complex forms. Integers become float64."""
    if type(values) is np.ndarray and values.ndim and values.dtype in _REAL:
        return values
    if isinstance(values, bytes | bytearray) or (isinstance(values, memoryview) and values.format == "B"):
        raise AdaptiveError(f"{name} is raw bytes: say what samples they hold, as in np.frombuffer({name}, np.int16).")
    require_unmasked(name, values)
    try:
        array = np.atleast_1d(np.asarray(values))
    except ValueError as error:
        raise AdaptiveError(f"{name} must be an array of numbers whose rows are equally long.") from error
    if array.dtype.kind not in "biufc":
        raise AdaptiveError(f"{name} must hold numbers, not {array.dtype}.")
    if array.dtype.kind == "c":
        return array.astype(np.complex64 if array.itemsize <= 8 else np.complex128, copy=False)
    return array.astype(np.float32 if array.dtype.kind == "f" and array.itemsize <= 4 else np.float64, copy=False)


def require_unmasked(name: str, values: object) -> None:
    """Raise, saying where, if a masked array hides a sample: what lies under the mask is no measurement."""
    if type(values) is not np.ndarray and isinstance(values, np.ndarray) and np.ma.is_masked(values):
        place = np.argwhere(np.atleast_1d(np.ma.getmaskarray(values)))[0]
        raise AdaptiveError(f"{name}[{', '.join(map(str, place))}] is masked: remove that sample, or use `filled`.")


def require_usable(name: str, signal: Array, limit: float = MAX_MAGNITUDE) -> None:
    """Raise, saying where, if a sample is NaN, infinite or absurdly large."""
    if signal.size <= _FEW and np.vdot(signal, signal).real < limit * limit:  # one call in place of two
        return
    sizes = np.abs(signal) if signal.dtype.kind == "c" else signal
    if signal.size and not -limit < sizes.min() <= sizes.max() < limit:
        place = np.unravel_index(np.argmin(np.abs(signal) < limit), signal.shape)
        value = signal[place]
        what = "NaN" if np.isnan(value) else "infinite" if np.isinf(value) else f"{value:g}, beyond {limit:g}"
        raise AdaptiveError(f"{name}[{', '.join(map(str, place))}] is {what}: remove or replace that sample.")


def require_equal_lengths(**signals: Array) -> None:
    """Raise unless the named signals have as many samples as each other."""
    if len({len(signal) for signal in signals.values()}) > 1:
        lengths = " and ".join(f"{name} has {len(signal)}" for name, signal in signals.items())
        raise AdaptiveError(f"The signals must have equal lengths along axis 0, but {lengths} samples.")


def require_channels(name: str, count: int, most: int = MAX_CHANNELS) -> None:
    """Raise unless there is a workable number of channels."""
    if not 1 <= count <= most:
        raise AdaptiveError(f"{name} has {count} channels, and 1 to {most} are supported: time goes along axis 0.")


def real_columns(name: str, values: ArrayLike) -> Array:
    """A real, finite signal as [samples, channels]."""
    signal = as_samples(name, values)
    require_real(name, signal)
    require_usable(name, signal)
    return as_columns(signal)


def signal_columns(name: str, values: ArrayLike) -> Array:
    """A finite signal, real or complex, as [samples, channels]."""
    signal = as_samples(name, values)
    if signal.ndim > 2:
        raise AdaptiveError(f"{name} must be shaped [samples] or [samples, channels].")
    require_channels(name, as_columns(signal).shape[1])
    require_usable(name, signal)
    return as_columns(signal)


def as_columns(signal: Array) -> Array:
    """A view as [samples, channels]."""
    return signal if signal.ndim == 2 else signal[:, None]


def large_offsets(columns: Array) -> Array:
    """The mean of each channel that stays far from zero, as a sensor's does, and zero for the others."""
    means = columns.mean(axis=0, dtype=np.result_type(columns, float))
    offsets: Array = (means * (abs(means) > _FAR_FROM_ZERO * columns.std(axis=0))).astype(columns.dtype)
    return offsets


def require_real(name: str, signal: Array, most_channels: int = MAX_CHANNELS) -> None:
    """Raise unless the signal is real, with time along axis 0 and perhaps channels along axis 1."""
    if signal.ndim > 2 or signal.dtype.kind == "c":
        raise AdaptiveError(f"{name} must be real, and shaped [samples] or [samples, channels].")
    require_channels(name, 1 if signal.ndim == 1 else signal.shape[1], most_channels)
