"""A filter's weights as C source, for a device."""

import re
import textwrap
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from ..compiler.arrays import Array
from ..errors import AdaptiveError
from ..kernels.fixed_lms import ONE
from .equaliser import Equaliser
from .iir import IIRFilter
from .volterra import Volterra

_C_TYPES = {"float32": "float", "float64": "double", "q15": "int16_t"}


def write_c_header(
    path: str | PathLike[str], source: Any, *, name: str = "filter", precision: str | None = None
) -> None:
    """Write the weights as constant arrays, with channels and references first and any imaginary part last.

    `NAME_weights[k]` multiplies x[n - k], and `NAME_reversed` is the same in the order that CMSIS-DSP takes.

    Args:
        source: Any filter of the library.
        name: What the identifiers begin with.
        precision: "float32", "float64" or "q15". By default, "q15" for `FixedLMS` and "float32" for the others.
            In Q15 the true weights are those written, times 2 to the power of `NAME_POST_SHIFT`, over 32768.
    """
    from ..signals.atomic import replacing  # its package takes longer to import than a filter does

    if not re.fullmatch(r"[A-Za-z]\w*", name, re.ASCII):
        raise AdaptiveError(f"name must be an identifier of C, such as echo_path, not {name!r}.")
    if not hasattr(source, "weights") or not hasattr(source, "taps"):
        raise AdaptiveError(f"write_c_header takes a path and then a filter, not a {type(source).__name__}.")
    arrays, shift = _arrays(source), getattr(source, "post_shift", None)
    precision = precision or ("float32" if shift is None else "q15")
    if precision not in _C_TYPES:
        raise AdaptiveError(f"precision must be one of {', '.join(_C_TYPES)}, not {precision!r}.")
    arrays = {part: _as_real(values) * (1.0 if shift is None else 2**shift / ONE) for part, values in arrays.items()}
    constants = {"TAPS": source.taps}
    if precision == "q15":
        constants["POST_SHIFT"] = shift = _post_shift(arrays) if shift is None else shift
        arrays = {part: np.round(values * (ONE / 2**shift)).astype(np.int16) for part, values in arrays.items()}
    else:
        arrays = {part: values.astype(precision) for part, values in arrays.items()}
    prefix = name.upper()
    lines = [
        f"/* The weights of a {source.name} filter. */",
        f"#ifndef {prefix}_WEIGHTS_H",
        f"#define {prefix}_WEIGHTS_H",
    ]
    lines += [
        "",
        "#include <stdint.h>",
        "",
        *(f"#define {prefix}_{key} {value}" for key, value in constants.items()),
        "",
    ]
    for part, values in arrays.items():
        sizes = "".join(f"[{size}]" for size in values.shape)
        body = textwrap.fill(
            _initialiser(values)[1:-1], 100, initial_indent="    ", subsequent_indent="    ", break_on_hyphens=False
        )
        lines += [f"static const {_C_TYPES[precision]} {name}_{part}{sizes} = {{", body, "};", ""]
    with replacing(Path(path)) as draft:
        draft.write_text("\n".join([*lines, "#endif", ""]), encoding="ascii")


def _arrays(source: Any) -> dict[str, Array]:
    if isinstance(source, IIRFilter):
        return {"numerator": source.numerator, "denominator": source.denominator}
    weights = source.weights
    arrays = {"weights": weights[: source.taps], "reversed": weights[source.taps - 1 :: -1]}
    if isinstance(source, Volterra):
        arrays["quadratic"] = weights[source.taps :]
    if isinstance(source, Equaliser) and source.feedback:
        arrays["feedback"] = source.feedback_weights
    return arrays


def _as_real(weights: Array) -> Array:
    moved = np.moveaxis(weights, 0, -1)
    return np.stack([moved.real, moved.imag], axis=-1) if moved.dtype.kind == "c" else moved


def _post_shift(arrays: dict[str, Array]) -> int:
    """The fewest halvings after which every weight rounds to an int16."""
    return max(0, int(np.frexp(max(abs(values).max() for values in arrays.values()) * ONE / (ONE - 0.5))[1]))


def _initialiser(values: Any) -> str:
    if values.ndim:
        return "{" + ", ".join(map(_initialiser, values)) + "}"
    return str(values) + ("f" if values.dtype == np.float32 else "")
