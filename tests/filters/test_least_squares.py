"""RLS as a regression on raw measurements."""

import numpy as np
import pytest
from scipy.signal import lfilter

from adaptive import RLS
from scenes.levels import db
from scenes.sources import noise


@pytest.mark.parametrize(("drive_unit", "output_unit"), [(1, 1), (1e-3, 1), (1e3, 1e-1)])
def test_by_default_it_is_least_squares_whatever_the_columns_units_and_offsets(drive_unit, output_unit):
    rng = np.random.default_rng(0)
    u = 0.4 + 0.1 * noise(rng, 4000)
    y = 100 + lfilter([1], [1, -1.1, 0.3], -2 * (u - 0.4) + 0.1 * noise(rng, len(u)))
    u, y = drive_unit * u, output_unit * y
    rows, rls = np.column_stack([y[1:-1], y[:-2], u[2:], u[1:-1], np.ones(len(u) - 2)]), RLS(1, forgetting=1)
    rls.process(rows, y[2:])
    best, units = np.linalg.lstsq(rows, y[2:], rcond=None)[0], abs(rows).mean(axis=0)
    assert db(best * units, (rls.weights.ravel() - best) * units) > 40
