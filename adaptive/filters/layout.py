"""How the shapes that users pass map onto a kernel's [channels, references, frames]."""

import math
from typing import Any, Final, NamedTuple

import numpy as np

from ..compiler.arrays import Array
from ..errors import AdaptiveError, require_count
from ..kernels.signals import transpose
from ..parallel import in_parallel
from ..samples import MAX_CHANNELS, require_channels

_TRANSPOSE_WORK = 64  # a transposed sample takes as long as this many multiply-adds
_PLAIN: Final = ("C_CONTIGUOUS", "ALIGNED", "WRITEABLE", "ENSUREARRAY")  # anything else would compile anew


class Layout(NamedTuple):
    """The channels, references and precision of a stream."""

    channel_axis: tuple[int, ...]  # empty where the user's arrays have no such axis
    reference_axis: tuple[int, ...]
    dtype: np.dtype[Any]

    @classmethod
    def of(cls, x: Array, d: Array, dtype: np.dtype[Any]) -> "Layout":
        """Read the layout off the shapes of a reference and a primary."""
        require_channels("x", math.prod(x.shape[1:2]))
        require_channels("x", math.prod(x.shape[2:]))
        require_channels("d", math.prod(d.shape[1:]))
        if d.ndim == 1 and x.ndim <= 2:
            return cls((), x.shape[1:], dtype)
        if d.ndim == 2 and x.ndim <= 3 and x.shape[1:2] in ((), (1,), d.shape[1:]):
            return cls(d.shape[1:], x.shape[2:], dtype)
        raise AdaptiveError(
            f"x of shape {x.shape} does not fit d of shape {d.shape}: for d[n] give x[n] or x[n, references], "
            "and for d[n, channels] give x[n], x[n, channels] or x[n, channels or 1, references]."
        )

    @classmethod
    def of_sample(cls, shape: tuple[int, ...], dtype: np.dtype[Any]) -> "Layout":
        """Read the layout off one sample of the input: a number, [references] or [channels, references]."""
        return cls.of(np.empty((0, *shape)), np.empty((0, *shape[:-1][:1])), dtype)

    @classmethod
    def from_dict(cls, saved: dict[str, Any]) -> "Layout":
        """The inverse of `as_dict`, for what may have come from a file."""
        axes = tuple(saved["channel_axis"]), tuple(saved["reference_axis"])
        for count in *axes[0], *axes[1]:
            require_count("The number of channels or references", count, MAX_CHANNELS)
        if max(map(len, axes)) > 1 or saved["dtype"] not in ("float32", "float64", "complex64", "complex128"):
            raise AdaptiveError("The stream's shape or precision is none that a filter takes.")
        return cls(*axes, np.dtype(saved["dtype"]))

    def as_dict(self) -> dict[str, Any]:
        return {**self._asdict(), "dtype": self.dtype.name}

    @property
    def channels(self) -> int:
        return math.prod(self.channel_axis)

    @property
    def references(self) -> int:
        return math.prod(self.reference_axis)

    @property
    def real(self) -> np.dtype[Any]:
        """The real type of the same precision."""
        return np.finfo(self.dtype).dtype

    @property
    def double(self) -> np.dtype[Any]:
        """The same kind of number in double precision."""
        return np.promote_types(self.dtype, np.float64)

    def admitting(self, values: Array) -> "Layout":
        """The same, but complex if the values are."""
        return self._replace(dtype=np.result_type(self.dtype, np.complex64)) if values.dtype.kind == "c" else self

    def spread(self, name: str, sample: Array, is_input: bool) -> Array:
        """One sample as [channels, references] if it is of the input, which channels may share, or else [channels]."""
        width = self.references if is_input else 1
        shapes = {(self.channels, width), (1, width), (width,)} if is_input else set()
        if sample.shape not in shapes and (sample.shape, width) != ((self.channels,), 1):
            raise AdaptiveError(
                f"{name} of shape {sample.shape} is not one sample of {self.channels} channel(s) "
                f"with {self.references} reference(s) each: for a whole signal, use process."
            )
        return np.broadcast_to(sample.reshape(-1, width), (self.channels, width))

    def show(self, weights: Array) -> Array:
        """[..., channels, references, taps] as users see them: [..., taps, channels, references]."""
        moved = np.moveaxis(weights, -1, -3)
        return moved.reshape(moved.shape[:-2] + self.channel_axis + self.reference_axis)

    def take(self, weights: Array) -> Array:
        """The inverse of `show`. One set of taps stands for every channel and reference."""
        if weights.ndim == 1:
            return np.broadcast_to(weights, (self.channels, self.references, len(weights)))
        expected = (len(weights), *self.channel_axis, *self.reference_axis)
        if weights.shape != expected:
            raise AdaptiveError(f"These signals need weights of shape {expected}, not {weights.shape}.")
        return np.moveaxis(weights.reshape(-1, self.channels, self.references), 0, -1)


def time_last(signal: Array, dtype: np.dtype[Any]) -> Array:
    """A signal as contiguous [columns, frames], copied only if need be."""
    columns = signal.reshape(len(signal), math.prod(signal.shape[1:]))
    if columns.flags.f_contiguous or not columns.flags.c_contiguous:
        return np.require(columns.T, dtype, _PLAIN)
    source, target = np.require(columns, dtype, _PLAIN), np.empty(columns.shape[::-1], dtype)
    in_parallel(
        lambda part: transpose(source, target, part.start, part.stop), len(source), source.size * _TRANSPOSE_WORK
    )
    return target
