"""What nearly every test needs. The signals are made in the package `scenes`."""

from pathlib import Path

import numpy as np

from scenes.levels import db
from scenes.sources import SAMPLES, noise
from scenes.systems import system

__all__ = ["ROOT", "SAMPLES", "db", "in_calls", "noise", "system"]

ROOT = Path(__file__).resolve().parents[1]


def in_calls(adaptive_filter, x, d, cuts):
    """The error of a stream that is cut into calls at the given samples."""
    pieces = zip(np.split(x, cuts), np.split(d, cuts), strict=True)
    return np.concatenate([adaptive_filter.process(*piece).error for piece in pieces])
