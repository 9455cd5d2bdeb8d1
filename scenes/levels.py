"""Gains, levels and ratios."""

import numpy as np


def gain(decibels):
    return 10 ** (decibels / 20)


def unit(signal):
    """At a mean square of one. Silence stays silent."""
    return signal / (np.sqrt(np.mean(signal**2)) + 1e-12)


def at_level(signal, dbfs):
    return signal * gain(dbfs) / np.sqrt(np.mean(signal**2))


def db(numerator, denominator):
    """The ratio of two signals' energies."""
    above, below = (np.sum(abs(np.asarray(signal, np.complex128)) ** 2) + 1e-300 for signal in (numerator, denominator))
    return float(10 * (np.log10(above) - np.log10(below)))
