"""`adaptive predict`."""

import argparse
import dataclasses
from collections.abc import Iterator

import numpy as np

from adaptive.compiler.arrays import Array
from adaptive.errors import AdaptiveError, first_few, require_count
from adaptive.signals import Signal, open_signal, write_signal
from adaptive.signals.inputs import TABLE_SUFFIXES

from ..prediction import Predictor
from ..prediction.predictor import MAX_FORECAST
from . import algorithm, options
from .progress import followed, progress_bar
from .report import Report, counted

_FORECAST_SHOWN = 8
_PLOTTED_SAMPLES = 500
_TAPS = 16  # of a named filter: spare ones slow a gradient filter down


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("series", metavar="SERIES", help=options.SIGNAL)
    options.add_files(parser, "a table of the values, predictions and residuals, or the predictions as audio or .npy")
    parser.add_argument("--column", metavar="NAME", help="what to predict, by name or number (default: every signal)")
    parser.add_argument("--horizon", type=int, default=1, metavar="H", help="how many samples ahead (default: 1)")
    parser.add_argument(
        "--forecast", type=int, metavar="N", help="samples to add past the end (default: H for a table, else 0)"
    )
    parser.add_argument(
        "--max-order", type=int, default=64, metavar="N", help="the most past samples to weigh (default: 64)"
    )
    parser.add_argument(
        "--interval", type=float, default=90, metavar="PERCENT", help="the forecast's band (default: 90; 0 for none)"
    )
    parser.add_argument("--residual", action="store_true", help="write what cannot be predicted, to audio or .npy")
    algorithm.add_arguments(parser, f"the past samples that it weighs (default: {_TAPS})")


def run(arguments: argparse.Namespace) -> Report:
    signal = open_signal(arguments.series, arguments.rate, **options.dialect(arguments))
    signal = signal.pick(arguments.column) if arguments.column else signal
    options.check_outputs(arguments, [signal])
    as_table = arguments.output.suffix.lower() in TABLE_SUFFIXES
    steps = arguments.horizon * as_table if arguments.forecast is None else arguments.forecast
    predictor = _predictor(arguments)
    require_count("--forecast", steps, MAX_FORECAST, least=0)
    if not 0 <= arguments.interval < 100 or 0 < arguments.interval < 1:
        raise AdaptiveError(f"--interval is a percentage below 100, as in 90, not {arguments.interval:g}.")
    has_band = bool(steps and arguments.interval)
    if arguments.residual and steps and not as_table:
        raise AdaptiveError("The future has no residual: leave out --forecast or --residual.")
    count, frames, bridged = len(signal.columns), 0, 0
    ages = np.zeros((1, count), int)  # rows since each signal's first value
    recent, future = np.zeros((0, 2 * count)), np.zeros((0, count))
    bounds: tuple[Array, ...] = ()

    def rows(blocks: Iterator[Array]) -> Iterator[Array]:
        nonlocal recent, future, frames, bridged, ages, bounds
        for block in blocks:
            predicted, missing = predictor.process(block), np.isnan(block)
            frames, bridged = frames + len(block), bridged + int(missing.sum())
            known = predicted
            if (ages[-1] <= arguments.horizon).any():
                ages = ages[-1] + np.cumsum(np.logical_or.accumulate(~missing) | (ages[-1] > 0), axis=0)
                known = np.where(ages > arguments.horizon, predicted, np.nan)
            recent = np.vstack([recent, np.hstack([block, known])[-_PLOTTED_SAMPLES:]])[-_PLOTTED_SAMPLES:]
            if as_table:
                yield np.hstack([block, block - known, known, np.full((len(block), 2 * count * has_band), np.nan)])
            else:
                yield np.where(missing, 0, block - predicted) if arguments.residual else predicted
        future = predictor.forecast(steps)
        if has_band and not np.iscomplexobj(future):
            bounds = predictor.interval(steps, arguments.interval / 100)
        yield np.hstack([np.full((steps, 2 * count), np.nan), future, *bounds]) if as_table else future

    with progress_bar(signal.label, signal.frames) as advance:
        names = _headings(signal, has_band) if as_table else signal.names
        length = signal.frames and signal.frames + steps
        clipped = write_signal(
            arguments.output,
            names,
            rows(followed(signal.blocks(gaps=True), advance)),
            signal.rate,
            length,
            signal.recording,
        )

    scores, recording = predictor.scores(), signal.recording
    report = Report.of_output(arguments.output, signal.rate, frames, count, clipped)
    report.figures |= dataclasses.asdict(scores)
    report.figures |= {"horizon": arguments.horizon, "forecast": future[:, 0] if count == 1 else future}
    if bounds:
        lower, upper = (bound[:, 0] if count == 1 else bound for bound in bounds)
        report.figures |= {"interval": arguments.interval, "lower": lower, "upper": upper}
    report.figures |= {"missing": bridged, "algorithm": predictor.filter.name if predictor.filter else "lattices"}
    report.lines.append(
        f"Prediction gain {scores.gain_db:.1f} dB, {counted(arguments.horizon, 'step')} ahead at order "
        f"{', '.join(map(str, scores.orders))}; repeating the last value gains {scores.repeat_gain_db:.1f} dB."
    )
    if predictor.filter:
        report.lines.append(f"Adapted by {predictor.filter!r}.")
    if bridged:
        report.lines.append(f"Bridged {counted(bridged, 'missing value')} by prediction.")
    for index, name in enumerate(signal.names[:_FORECAST_SHOWN] if steps else []):
        values = (f"{value:.5g}" for value in future[:, index])
        report.lines.append(f"Next in {name}: {first_few(values, _FORECAST_SHOWN)}")
        if bounds:
            low, high = (bound[0, index] for bound in bounds)
            report.lines.append(f"The first has a {arguments.interval:g}% chance to lie from {low:.5g} to {high:.5g}.")
    if recording.uneven and not arguments.rate:
        report.warnings.append(f"{signal.label} {recording.uneven}, so each row was taken as one step.")
    others = recording.columns_but(signal.columns, recording.clock)
    if others and not signal.picked:
        report.lines.append(f"Not predicted, unless named with --column: {recording.listing(others)}.")
    if arguments.plot:
        from . import plots

        curve = predictor.learning_curve() if predictor.filter else None
        band = (arguments.interval, bounds[0][:, 0], bounds[1][:, 0]) if bounds else None
        plots.save(
            plots.prediction(signal.names[0], recent[:, 0], recent[:, count], future[:, 0], frames, curve, band),
            arguments.plot,
        )
    return report


def _predictor(arguments: argparse.Namespace) -> Predictor:
    if algorithm.is_named(arguments):
        return Predictor(horizon=arguments.horizon, filter=algorithm.build(arguments, _TAPS))
    order = arguments.max_order if arguments.taps is None else arguments.taps
    return Predictor(horizon=arguments.horizon, max_order=order)


def _headings(signal: Signal, has_band: bool) -> list[str]:
    parts = ("residual", "prediction", *(("lower", "upper") if has_band else ()))
    several = len(signal.columns) > 1
    return [
        *signal.names,
        *(f"{part} of {name}" if several else part for part in parts for name in signal.names),
    ]
