"""The pictures that `--plot` draws. Commands import this only when asked, since matplotlib is slow to load."""

import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import matplotlib
import numpy as np
from matplotlib.figure import Figure

from adaptive.compiler.arrays import Array
from adaptive.dsp.spectra import octave_means, power_spectra, short_time_spectra
from adaptive.signals.atomic import replacing

from .cleaning import Stream
from .report import lasting, printable

if TYPE_CHECKING:
    from ..hum import HumFindings
    from ..identification import Identification, Octave

BEFORE, AFTER = "#9aa0a6", "#1a66c2"
_RANGE_DB = 80
_MOST_LINES = 8
_MOST_UNSMOOTHED = 256  # taps
_LOWEST_BIN = 4  # of a long response: its gain is level below
_SMOOTHING = 1 / 6  # octaves

matplotlib.rcParams.update(
    {"text.parse_math": False, "axes.grid": True, "grid.alpha": 0.25, "font.size": 9}
)  # names stay text


def save(figure: Figure, path: Path) -> None:
    with replacing(path) as draft, warnings.catch_warnings(action="ignore"):  # a missing glyph is no fault
        figure.savefig(draft, format=path.suffix.lower().removeprefix("."), dpi=100)


def filtering(stream: Stream, weights: Array | None) -> Figure:
    figure, axes = _panels("Adaptive filter", [["level", "level"], ["spectrum", "weights"]])
    _levels(axes["level"], stream)
    _spectra(axes["spectrum"], stream.before.excerpt, stream.after.excerpt, stream.signal.rate, 2048)
    if weights is not None:
        lines = weights.real.reshape(len(weights), -1)[:, :_MOST_LINES]
        axes["weights"].plot(lines, linewidth=0.8, marker="o" if len(lines) <= _MOST_LINES else "")
    axes["weights"].set(title="Nothing was subtracted at the end" if weights is None else "Final weights", xlabel="tap")
    return figure


def before_and_after(stream: Stream, title: str) -> Figure:
    figure, axes = _panels(title, [["level", "reduction"], ["before", "after"]])
    _levels(axes["level"], stream)
    rate, (frames, old), (_, new) = stream.signal.known_rate(), stream.before.levels(), stream.after.levels()
    width = min(len(old), max(1, len(old) // 50))
    smoothed = [np.convolve(10 ** (level / 10), np.ones(width), "same") for level in (old, new)]
    axes["reduction"].plot(frames / rate, 10 * np.log10(smoothed[0] / smoothed[1]), color=AFTER)
    axes["reduction"].set(title="Reduction", xlabel="time (s)", ylabel="dB")
    signals = {"before": stream.before.excerpt[:, :1], "after": stream.after.excerpt[:, :1]}
    size = min(len(signals["before"]), 1 << round(np.log2(0.032 * rate)))
    levels = {
        name: _decibels(np.abs(short_time_spectra(signal, size, 1000)[..., 0].T) ** 2)
        for name, signal in signals.items()
    }
    top, extent = levels["before"].max(), (0, len(signals["before"]) / rate, 0, rate / 2000)
    for name, level in levels.items():
        axes[name].imshow(
            level, origin="lower", aspect="auto", extent=extent, vmin=top - _RANGE_DB, vmax=top, cmap="magma"
        )
        axes[name].set(title=name.capitalize(), xlabel="time (s)", ylabel="kHz")
        axes[name].grid(visible=False)
    return figure


def hum(stream: Stream, findings: "HumFindings") -> Figure:
    title = f"{findings.mains} Hz mains hum" if findings.mains else "No mains hum was found"
    figure, axes = _panels(title, [["spectrum", "track"], ["signal", "signal"]])
    rate, channel = stream.signal.known_rate(), int(findings.before.argmax())
    before, after = stream.before.excerpt[:, [channel]], stream.after.excerpt[:, [channel]]
    name = printable(stream.signal.names[channel])
    _spectra(axes["spectrum"], _bridged(before), _bridged(after), rate, round(4 * rate))
    axes["spectrum"].set(title=f"Spectrum of {name}", xlim=(0, min(rate / 2, 1000)))
    axes["track"].plot(findings.track_seconds, findings.track_hertz, color=AFTER)
    axes["track"].set(title="Mains frequency", xlabel="time (s)", ylabel="Hz")
    axes["track"].ticklabel_format(useOffset=False)
    frames = np.arange(len(before))[max(0, len(before) // 2 - round(rate)) :][: round(2 * rate)]
    _pair(axes["signal"], frames / rate, before[frames], after[frames])
    axes["signal"].set(title=f"A stretch of {name}", xlabel="time (s)")
    return figure


def identification(
    result: "Identification",
    curve: tuple[Array, Array],
    inputs: Sequence[str],
    rate: float | None,
    room: Sequence["Octave"],
) -> Figure:
    extra = [["room", "clarity"]] if room else [["poles", "step"]] if len(result.poles) else []
    figure, axes = _panels(
        f"System identification: fit {result.fit:.1f}%", [["impulse", "gain"], *extra, ["coherence", "curve"]]
    )
    figure.set_figheight(6 + 2 * len(extra))
    scale, unit = _frequency_unit(rate)
    response = result.response[:, :_MOST_LINES]
    times, is_complex = np.arange(len(response)) / (rate or 1), np.iscomplexobj(response)
    lines = axes["impulse"].plot(
        times, abs(response) if is_complex else response, ".-" if len(response) < 100 else "-", linewidth=0.7
    )
    time_unit = "time (s)" if rate else "samples"
    axes["impulse"].set(title=f"Impulse response, delay {lasting(result.delay, rate)}", xlabel=time_unit)
    if len(lines) > 1:
        axes["impulse"].legend(lines, [printable(name) for name in inputs[:_MOST_LINES]])
    _gain(axes["gain"], result, rate)
    if room:
        _room(axes["room"], axes["clarity"], room)
    elif extra:
        _poles(axes["poles"], result)
        axes["step"].plot(times, np.cumsum(response, axis=0).real, linewidth=1)
        axes["step"].set(title="Step response", xlabel=time_unit)
    _frequency_axis(axes["coherence"], axes["gain"].get_xscale(), axes["gain"].get_xlim())
    frequencies = scale * result.spectra.frequencies
    axes["coherence"].plot(frequencies, result.spectra.coherence, color=AFTER, linewidth=0.6)
    axes["coherence"].fill_between(
        frequencies, 0, 1.02, where=~result.spectra.excited.all(axis=1), color=BEFORE, alpha=0.3, linewidth=0
    )
    axes["coherence"].set(title="Coherence; grey where the input is too weak", xlabel=unit, ylim=(0, 1.02))
    axes["curve"].plot(curve[0], _decibels(curve[1]), ".-" if len(curve[0]) < 50 else "-", color=AFTER)
    axes["curve"].set(title="Learning curve: error on new samples", xlabel="samples", ylabel="dB re output")
    return figure


def _gain(axes: Any, result: "Identification", rate: float | None) -> None:
    """A complex response has negative frequencies, and keeps a linear axis."""
    scale, unit = _frequency_unit(rate)
    found = result.frequency_response(rate=scale)
    is_real, frequencies = np.isrealobj(result.response), found.frequencies
    is_smoothed = is_real and not len(result.poles) and len(result.response) > _MOST_UNSMOOTHED
    gains = [gain[:, :_MOST_LINES] ** 2 for gain in (abs(found.values), *found.gain_bounds)]
    if is_smoothed:
        centres = frequencies[np.unique(np.geomspace(1, len(frequencies) - 1, 600).astype(int))]
        gains = [octave_means(frequencies, power, centres, _SMOOTHING) for power in gains]
        frequencies = centres
    lines = axes.plot(frequencies, _decibels(gains[0]), linewidth=1)
    low, high = axes.get_ylim()
    for line, lower, upper in zip(lines, gains[1].T, gains[2].T, strict=True):
        axes.fill_between(
            frequencies, _decibels(lower), _decibels(upper), color=line.get_color(), alpha=0.2, linewidth=0
        )
    title = "Frequency response" + (", 1/6 octave" if is_smoothed else "")
    title += "" if np.isnan(found.radius).all() else ", 95% bounds"
    axes.set(title=title, xlabel=unit, ylabel="dB", ylim=(max(low, high - _RANGE_DB - 20) - 1, high + 1))
    if is_real:
        _frequency_axis(
            axes, "log", (found.frequencies[_LOWEST_BIN if len(result.response) > _MOST_UNSMOOTHED else 1], scale / 2)
        )


def _frequency_axis(axes: Any, scale: str, limits: tuple[float, float]) -> None:
    axes.set(xscale=scale, xlim=limits)
    axes.xaxis.set_major_formatter("{x:g}")  # the default needs mathematical text
    axes.xaxis.set_minor_formatter("")


def _room(decay: Any, clarity: Any, room: Sequence["Octave"]) -> None:
    centres, t30, edt, c50 = np.array(room).T
    decay.plot(t30, "o-", color=AFTER, label="T30")
    decay.plot(edt, "s--", color=BEFORE, label="EDT")
    decay.set(title="Reverberation time", ylabel="s", ylim=(0, None))
    decay.legend()
    clarity.plot(c50, "o-", color=AFTER)
    clarity.set(title="Clarity, C50", ylabel="dB")
    for axes in decay, clarity:
        axes.set_xticks(range(len(room)), [f"{centre:g}" for centre in centres])
        axes.set(xlabel="octave (Hz)")


def _poles(axes: Any, result: "Identification") -> None:
    circle = np.exp(2j * np.pi * np.linspace(0, 1, 200))
    axes.plot(circle.real, circle.imag, color=BEFORE, linewidth=0.7)
    axes.plot(result.poles.real, result.poles.imag, "x", color="C3")
    if result.response.shape[1] == 1:
        zeros = result.zeros[abs(result.zeros) < 2]
        axes.plot(zeros.real, zeros.imag, "o", color=AFTER, fillstyle="none")
    axes.set(title="Poles (x) and zeros (o)", aspect="equal", adjustable="datalim")


def prediction(
    name: str,
    values: Array,
    predicted: Array,
    forecast: Array,
    frames: int,
    curve: tuple[Array, Array] | None,
    band: tuple[float, Array, Array] | None,
) -> Figure:
    panels = [["series"], ["series"], ["residual"], *([["curve"]] if curve else [])]
    figure, axes = _panels(f"Prediction of {printable(name)}", panels)
    if curve:
        axes["curve"].plot(curve[0], _decibels(curve[1]), color=AFTER)
        axes["curve"].set(title="Learning curve", xlabel="samples", ylabel="dB re variance")
    values, predicted, forecast = values.real, predicted.real, forecast.real
    past = np.arange(frames - len(values), frames)
    _pair(axes["series"], past, values, predicted, ("value", "prediction"))
    if len(forecast):
        axes["series"].plot(
            frames + np.arange(len(forecast)), forecast, ".-", color="C3", markersize=3, label="forecast"
        )
        if band:
            percent, *bounds = band
            edges = frames + np.repeat(np.arange(len(forecast)), 2) + np.tile([-0.4, 0.4], len(forecast))
            axes["series"].fill_between(
                edges, *np.repeat(bounds, 2, axis=1), color="C3", alpha=0.2, linewidth=0, label=f"{percent:g}% interval"
            )
        axes["series"].legend(loc="upper left")
    axes["residual"].sharex(axes["series"])
    _pair(
        axes["residual"],
        past,
        np.diff(values, prepend=np.nan),
        values - predicted,
        ("change from the last value", "residual"),
    )
    axes["residual"].set(xlabel="sample")
    return figure


def learning_curves(curves: dict[str, tuple[Array, Array]]) -> Figure:
    """Four of them, by title: samples, and the error there in dB."""
    figure, axes = _panels("Learning curves of NLMS", np.reshape(list(curves), (2, 2)).tolist())
    for title, (samples, error_db) in curves.items():
        axes[title].axhline(0, color=BEFORE, linewidth=1)
        axes[title].plot(samples, error_db, color=AFTER)
        axes[title].set(title=title, xlabel="sample", ylabel="error over primary (dB)")
    return figure


def _panels(title: str, mosaic: Any) -> tuple[Figure, dict[str, Any]]:
    figure = Figure(figsize=(10, 6), layout="constrained")
    figure.suptitle(title)
    return figure, figure.subplot_mosaic(mosaic)


def _pair(axes: Any, x: Array, before: Array, after: Array, labels: tuple[str, str] = ("before", "after")) -> None:
    axes.plot(x, before, color=BEFORE, linewidth=1, label=labels[0])
    axes.plot(x, after, color=AFTER, linewidth=1, label=labels[1])
    axes.legend(loc="upper right")


def _levels(axes: Any, stream: Stream) -> None:
    rate, (frames, before), (_, after) = stream.signal.rate, stream.before.levels(), stream.after.levels()
    _pair(axes, frames / (rate or 1), before, after)
    axes.set(title="Level", xlabel="time (s)" if rate else "sample", ylabel="dB")


def _spectra(axes: Any, before: Array, after: Array, rate: float | None, size: int) -> None:
    (frequencies, old), (_, new) = (power_spectra(signal[:, :_MOST_LINES], size) for signal in (before, after))
    scale, unit = _frequency_unit(rate)
    _pair(axes, scale * frequencies, _decibels(old.mean(axis=1) / scale), _decibels(new.mean(axis=1) / scale))
    axes.set(title="Spectrum", xlabel=unit, ylabel="dB")


def _frequency_unit(rate: float | None) -> tuple[float, str]:
    return (rate, "Hz") if rate and rate >= 1 else (1.0, "cycles per sample")


def _decibels(power: Array) -> Array:
    levels: Array = 10 * np.log10(np.maximum(power, 1e-14 * power.max() + 1e-300))
    return levels


def _bridged(column: Array) -> Array:
    """Straight lines across gaps, which a spectrum cannot have."""
    known = np.flatnonzero(np.isfinite(column))
    return np.interp(np.arange(len(column)), known, column[known, 0])[:, None] if len(known) else np.zeros_like(column)
