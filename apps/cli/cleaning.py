"""What the commands that clean a file share: open it, stream it through, write it, and say so."""

import argparse
import dataclasses
from collections.abc import Callable, Iterable, Iterator

from adaptive.compiler.arrays import Array
from adaptive.errors import AdaptiveError
from adaptive.signals import Signal, open_signal, side_by_side, write_copy
from adaptive.signals.blocks import Queue
from adaptive.signals.inputs import TABLE_SUFFIXES

from .meter import Meter, reduction_db
from .options import check_outputs, dialect
from .progress import followed, progress_bar
from .report import Report, lasting

Pairs = Iterable[tuple[Array, Array | None]]

_SHORT_REFERENCE = 0.01  # the share of the signal that a reference may lack without a word


def open_inputs(arguments: argparse.Namespace, name: str) -> tuple[Signal, Signal | None]:
    """The signal to clean, and its reference. A reference in the same file is not itself cleaned."""
    signal = open_signal(name, arguments.rate, **dialect(arguments))
    signal.require_even_steps()
    if arguments.reference is None:
        return signal, None
    reference = open_signal(arguments.reference, beside=signal, **dialect(arguments))
    if reference.rate in (None, signal.recording.channels[signal.columns[0]].rate):  # what corrects one corrects both
        reference = dataclasses.replace(reference, given_rate=arguments.rate)
    reference.require_even_steps()
    if reference.recording is not signal.recording:
        return signal, reference
    if not reference.picked and signal.picked:
        reference = dataclasses.replace(reference, columns=[c for c in reference.columns if c not in signal.columns])
    signal = dataclasses.replace(signal, columns=[c for c in signal.columns if c not in reference.columns])
    if not (signal.columns and reference.columns):
        raise AdaptiveError(
            f"{signal.label} is given as its own reference: name another file, or one channel as in -r 2."
        )
    return signal, reference


class Stream:
    """A signal and its reference on their way through a cleaner."""

    def __init__(self, signal: Signal, reference: Signal | None, *, detailed: bool, gaps: bool = False) -> None:
        self.signal, self.reference, self.shift = signal, reference, 0
        self.before, self.after = Meter(detailed=detailed), Meter(detailed=detailed)
        self._other: Queue | None = None
        self._lead = 0
        if reference is None:
            self._own = Queue(signal.blocks(gaps=gaps))
        else:
            self._own, self._other = side_by_side(signal, reference, gaps=gaps)

    def align(self, find_shift: Callable[[Array, Array], int], frames: int) -> None:
        """Delay the reference by what `find_shift(signal, reference)` makes of their first frames."""
        if self._other is not None:
            self.shift = find_shift(self._own.peek(frames), self._other.peek(frames))
            self._other.delay(self.shift)

    def lead(self, frames: int) -> Array:
        """The start of the reference, which from then on runs that far ahead of the signal."""
        assert self._other is not None
        self._lead += frames
        return self._other.take(frames)

    def cleaned(self, clean: Callable[[Pairs], Iterable[Array]], advance: Callable[[int], None]) -> Iterator[Array]:
        blocks = followed(self.before.watch(self._own), advance)
        return self.after.watch(
            clean((block, self._other.take(len(block)) if self._other else None) for block in blocks)
        )

    def write(self, arguments: argparse.Namespace, clean: Callable[[Pairs], Iterable[Array]]) -> Report:
        """Clean the stream into the output. Returns the part of the report that all commands share."""
        with progress_bar(self.signal.label, self.signal.frames) as advance:
            clipped = write_copy(arguments.output, [(self.signal, self.cleaned(clean, advance))])
        report = self.report(arguments, len(self.signal.columns), clipped)
        report.figures["reduction_db"] = reduction_db(self.before, self.after)
        return report

    def report(self, arguments: argparse.Namespace, channels: int, clipped: int) -> Report:
        rate, frames, recording = self.signal.rate, self.after.frames, self.signal.recording
        report = Report.of_output(arguments.output, rate, frames, channels, clipped)
        if not recording.can_rewrite(arguments.output):
            copied = recording.labels if arguments.output.suffix.lower() in TABLE_SUFFIXES else recording.clock
            if lost := recording.columns_but(self.signal.columns, copied):
                report.warnings.append(f"Only a {recording.own_suffix} file would also hold {recording.listing(lost)}.")
        if self._other is not None:
            report.figures["reference_shift"] = self.shift
            if self.shift:
                report.lines.append(
                    f"The reference was {'delayed' if self.shift > 0 else 'advanced'} "
                    f"by {lasting(abs(self.shift), rate)} to match."
                )
            missing = self._other.padded - self._lead
            if missing + min(0, self.shift) > _SHORT_REFERENCE * frames:
                report.warnings.append(
                    f"The reference ended {lasting(missing, rate)} early, and was taken as silent from there."
                )
        return report


def open_stream(arguments: argparse.Namespace, name: str) -> Stream:
    """The stream that a command line names, once its outputs are known to be safe."""
    signal, reference = open_inputs(arguments, name)
    check_outputs(arguments, [signal, reference], getattr(arguments, "save", None))
    return Stream(signal, reference, detailed=arguments.plot is not None)
