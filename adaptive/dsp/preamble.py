"""What known symbols show of a channel: the carrier's offset, the best decision delay, and a first equaliser."""

from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ..compiler.arrays import Array

MAX_LATENESS = 128  # symbols by which the channel's strongest path may lag
_SEGMENT = 8  # symbols correlated coherently: the carrier may turn by up to half a cycle in them
_SPARE = 4  # symbols of delay that are tried beyond the span of the taps
_RIDGE = 1e-7  # of each column's energy
_SIGNIFICANT = 4.0  # standard errors


class Fit(NamedTuple):
    """y[n] = exp(-j frequency n) lines[n] . forward + the sum of feedback[k] symbols[n - delay - 1 - k]"""

    delay: int
    frequency: float  # radians a symbol; zero unless the symbols prove otherwise
    weights: Array  # forward, then feedback
    inverse: Array  # of their inputs' correlation matrix
    error: float  # the mean square to expect


def fit_preamble(lines: Array, symbols: Array, spacing: int, feedback: int, delay: int | None, turns: bool) -> Fit:
    """Least squares. lines[n] holds the taps at symbol n, the newest last, and `symbols` has unit power.

    Args:
        spacing: The samples in a symbol.
        delay: The decision delay, if it is not to be found.
        turns: Whether the carrier may have an offset.
    """
    span = -(-lines.shape[1] // spacing)
    lateness, frequency = _strongest_path(lines[:, -spacing:], symbols, turns)
    if delay is None:
        delays = range(max(0, lateness - _SPARE), lateness + span + _SPARE)
        delay = _best_delay(_turned(lines, frequency), symbols, delays, feedback)
    if delay is None:
        delay = lateness + (3 * span // 4 if feedback else span // 2)
    rows, sent = _known_rows(len(lines), symbols, range(delay, delay + feedback + 1))

    def fit(frequency: float) -> tuple[Fit, Array]:
        inputs = np.column_stack([_turned(lines, frequency)[rows], sent[:, 1:]])
        inverse = np.linalg.inv(_correlation(inputs))
        weights = inverse @ (inputs.conj().T @ sent[:, 0])
        spare = len(rows) - len(weights)
        left = np.sum(abs(sent[:, 0] - inputs @ weights) ** 2)
        return Fit(delay, frequency, weights, inverse, left * len(rows) / spare**2 if spare > 1 else 1.0), inputs

    if not turns or len(rows) < 2 * (lines.shape[1] + feedback):
        return fit(0.0)[0]
    for _ in range(2):  # Gauss-Newton steps in the frequency
        found, inputs = fit(frequency)
        slope = -1j * (rows - rows.mean()) * (inputs[:, : lines.shape[1]] @ found.weights[: lines.shape[1]])
        slope -= inputs @ (found.inverse @ (inputs.conj().T @ slope))
        energy = np.vdot(slope, slope).real or np.inf
        frequency += np.vdot(slope, sent[:, 0]).real / energy
    return fit(frequency if frequency**2 > _SIGNIFICANT**2 * found.error / (2 * energy) else 0.0)[0]


def _strongest_path(samples: Array, symbols: Array, turns: bool) -> tuple[int, float]:
    """The lag and frequency at which samples[symbol, phase] correlate best with the symbols."""
    segments = -(-len(symbols) // _SEGMENT)
    length, lags = segments * _SEGMENT, min(MAX_LATENESS + 1, len(samples))
    sent = np.pad(symbols, (0, length - len(symbols))).conj().reshape(segments, _SEGMENT)
    padded = np.pad(samples, ((0, length + lags), (0, 0)))
    windows = sliding_window_view(padded, lags, axis=0)[:length].reshape(segments, _SEGMENT, -1)
    parts = (sent[:, None] @ windows)[:, 0]
    spectra = np.fft.fft(parts, 4 * segments, axis=0) if turns else parts.sum(axis=0, keepdims=True)
    powers = (spectra.real**2 + spectra.imag**2).reshape(len(spectra), -1, lags).sum(axis=1)
    line, lag = np.unravel_index(powers.argmax(), powers.shape)
    return int(lag), float(2 * np.pi * np.fft.fftfreq(len(spectra), _SEGMENT)[line])


def _best_delay(lines: Array, symbols: Array, delays: range, feedback: int) -> int | None:
    """The delay that leaves the least error, or None if there are too few symbols to tell."""
    rows, sent = _known_rows(len(lines), symbols, range(delays.start, delays.stop + feedback))
    if len(rows) < 2 * (lines.shape[1] + feedback):
        return None
    cross = lines[rows].conj().T @ sent
    unexplained = _correlation(sent) - cross.conj().T @ np.linalg.solve(_correlation(lines[rows]), cross)
    # Of what the taps leave of a symbol, feedback removes what it shares with the symbols before.
    blocks = [unexplained[i : i + feedback + 1, i : i + feedback + 1] for i in range(len(delays))]
    return delays[np.linalg.inv(blocks)[:, 0, 0].real.argmax()]


def _known_rows(count: int, symbols: Array, lags: range) -> tuple[Array, Array]:
    """Each n below `count` for which symbols[n - lag] is known at all the lags, and those symbols."""
    rows = np.arange(lags[-1], min(count, len(symbols) + lags[0]))
    return rows, symbols[rows[:, None] - np.array(lags)]


def _turned(lines: Array, frequency: float) -> Array:
    turned: Array = lines * np.exp(-1j * frequency * np.arange(len(lines)))[:, None]
    return turned


def _correlation(columns: Array) -> Array:
    matrix: Array = columns.conj().T @ columns
    energies = matrix.diagonal().real
    matrix += np.diag(np.where(energies > 0, _RIDGE * energies, 1.0))
    return matrix
