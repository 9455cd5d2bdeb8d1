"""Pictures of learning. Each draws on the matplotlib axes given, or on a new figure, and returns the axes."""

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from ..errors import AdaptiveError
from .surface import ErrorSurface

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_GRID_POINTS = 200
_CONTOURS = 12
_MOST_LABELS = 8
_MOST_POINTS = 3000


def plot_learning_curve(
    errors: ArrayLike, surface: ErrorSurface, mu: float, *, start: ArrayLike | None = None, axes: "Axes | None" = None
) -> "Axes":
    """The squared errors[samples] of LMS, or their mean over errors[samples, runs], against the theory."""
    axes, powers = _axes(axes), np.abs(np.asarray(errors)) ** 2
    runs = powers.reshape(len(powers), -1)
    axes.semilogy(runs.mean(axis=1), linewidth=0.8, label=f"mean of {runs.shape[1]} run(s)")
    axes.semilogy(surface.learning_curve(mu, len(runs), start), linewidth=2, label="theory")
    if surface.least_mse > 0:
        axes.axhline(surface.least_mse, color="grey", linestyle=":", label="least MSE")
    axes.set(xlabel="sample", ylabel="squared error", title=f"Learning curve, mu = {mu:g}")
    axes.legend()
    return axes


def plot_weight_tracks(
    history: ArrayLike, optimum: ArrayLike | None = None, *, every: int = 1, axes: "Axes | None" = None
) -> "Axes":
    """The real part of history[snapshots, taps], taken `every` so many samples, and of the optimum."""
    axes, tracks = _axes(axes), np.real(np.asarray(history))
    lines = axes.plot(every * np.arange(1, len(tracks) + 1), tracks.reshape(len(tracks), -1), linewidth=1)
    if optimum is not None:
        for line, value in zip(lines, np.real(np.ravel(optimum)), strict=True):
            axes.axhline(value, color=line.get_color(), linestyle=":")
    if len(lines) <= _MOST_LABELS:
        axes.legend(lines, [f"w[{tap}]" for tap in range(len(lines))])
    axes.set(xlabel="sample", ylabel="weight", title="Weight tracks")
    return axes


def plot_error_surface(
    surface: ErrorSurface,
    trajectory: ArrayLike | None = None,
    *,
    taps: tuple[int, int] = (0, 1),
    axes: "Axes | None" = None,
) -> "Axes":
    """Contours over two real weights, with the others at their optimum, and a trajectory[steps, taps] on them."""
    if len(set(taps)) != 2 or not 0 <= min(taps) <= max(taps) < len(surface.h) or np.iscomplexobj(surface.optimum):
        raise AdaptiveError(f"Contours need two different real weights among the surface's {len(surface.h)}.")
    axes, pair = _axes(axes), list(taps)
    centre = surface.optimum[pair]
    path = np.zeros((1, 2)) if trajectory is None else np.asarray(trajectory)[:, pair]
    reach = 1.3 * (np.abs(path - centre).max() or 1.0)
    offsets = np.stack(np.meshgrid(*[np.linspace(-reach, reach, _GRID_POINTS)] * 2), axis=-1)
    excess = np.sum(offsets * (offsets @ surface.R[np.ix_(pair, pair)]), axis=-1)
    levels = surface.least_mse + (excess.max() or 1.0) * np.linspace(0, 1, _CONTOURS + 1)[1:] ** 2
    axes.contour(*(centre + offsets).transpose(2, 0, 1), surface.least_mse + excess, levels, linewidths=0.8)
    if trajectory is not None:
        axes.plot(*path.T, ".-", color="C3", linewidth=0.8, markersize=3, label="trajectory")
    axes.plot(*centre, "k+", markersize=12, label="optimum")
    axes.set(xlabel=f"w[{taps[0]}]", ylabel=f"w[{taps[1]}]", title="Error surface", aspect="equal")
    axes.legend()
    return axes


def plot_constellation(
    received: ArrayLike, equalised: ArrayLike, constellation: ArrayLike | None = None, *, axes: "Axes | None" = None
) -> "Axes":
    """The last samples before an equaliser, scaled to the power of its output, and the last after it."""
    axes = _axes(axes)
    before, after = (np.ravel(signal)[-_MOST_POINTS:].astype(complex) for signal in (received, equalised))
    before *= np.sqrt(np.mean(abs(after) ** 2) / (np.mean(abs(before) ** 2) or 1.0))
    for points, colour, label in (before, "0.75", "before"), (after, "C0", "after"):
        axes.plot(points.real, points.imag, ".", color=colour, markersize=2, label=label)
    if constellation is not None:
        axes.plot(np.real(np.ravel(constellation)), np.imag(np.ravel(constellation)), "+", color="C3", label="sent")
    axes.set(xlabel="in phase", ylabel="quadrature", title="Constellation", aspect="equal")
    axes.legend(loc="upper left", bbox_to_anchor=(1, 1))
    return axes


def _axes(axes: "Axes | None") -> "Axes":
    if axes is not None:
        return axes
    from matplotlib import pyplot

    return pyplot.subplots(layout="constrained")[1]
