"""What LMS will do, from the second moments of its signals.

surface = ErrorSurface.from_signals(x, d, taps=8)
surface.optimum, surface.least_mse, surface.trace_step_bound, surface.learning_curve(mu, 1000)
"""

from .plots import plot_constellation, plot_error_surface, plot_learning_curve, plot_weight_tracks
from .surface import ErrorSurface

__all__ = ["ErrorSurface", "plot_constellation", "plot_error_surface", "plot_learning_curve", "plot_weight_tracks"]
