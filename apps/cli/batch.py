"""One command over many files: on threads here, or on a Dask cluster that sees the same folders."""

import argparse
import collections
import concurrent.futures
import contextlib
import functools
import os
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from adaptive.errors import AdaptiveError, first_few, require_count
from adaptive.parallel import cores
from adaptive.signals.atomic import BusyError, claim
from adaptive.signals.binary import BINARY_SUFFIXES
from adaptive.signals.inputs import is_recording, parts_of, same_file, split_name
from adaptive.signals.lab import lab_format
from adaptive.signals.recording import NoSignalError

from . import options
from .cluster import on_cluster
from .folders import contents, is_prose
from .progress import cancelled, progress_bar
from .provenance import Provenance
from .report import Report, counted, sentence

Clean = Callable[[argparse.Namespace, str], Report]

_MAX_JOBS = 256
_NAMES_SHOWN = 5
_BUSY_SECONDS = 0.05


class _Job(NamedTuple):
    name: str
    arguments: argparse.Namespace
    was_found: bool  # in a folder, and not named by the user


def add_arguments(parser: argparse.ArgumentParser, metavar: str, what: str) -> None:
    parser.add_argument(
        "inputs", nargs="+", metavar=metavar, help=f"{what}: {options.SIGNAL}; or many files, or folders"
    )
    options.add_files(parser, "the cleaned file or, for many, a folder")
    parser.add_argument("--jobs", type=int, metavar="N", help="files to clean at once (default: one for each core)")
    parser.add_argument("--scheduler", metavar="ADDRESS", help="clean them on this Dask cluster")


def run(clean: Clean, arguments: argparse.Namespace) -> Report:
    """Clean one file, or many. Of many, those already done are skipped, and a bad one does not stop the rest."""
    if not options.is_batch(arguments):
        return clean(arguments, arguments.inputs[0])
    os.environ.setdefault("MNE_LOGGING_LEVEL", "error")  # threads would undo each other's hushing of it
    (jobs, others), attempt = _jobs(arguments), functools.partial(_attempt, clean)
    outcomes: dict[str, dict[str, Any]] = {job.name: {} for job in jobs}
    with progress_bar(counted(len(jobs), "file"), len(jobs)) as advance:
        for job, outcome in (
            on_cluster(attempt, jobs, arguments.scheduler)
            if arguments.scheduler
            else _on_threads(attempt, jobs, arguments.jobs)
        ):
            outcomes[job.name] = outcome
            if outcome["status"] == "passed over":
                others.append(job.name)
                del outcomes[job.name]
            advance(1)
    if not outcomes:
        raise AdaptiveError(f"There are no recordings in {', '.join(arguments.inputs)}.")
    counts = collections.Counter(outcome["status"] for outcome in outcomes.values())
    figures = {status: counts[status] for status in ("done", "skipped", "failed")}
    report = Report(
        [
            f"Cleaned {counted(counts['done'], 'file')} into {arguments.output}; "
            f"{counts['skipped']} already there, {counts['failed']} failed."
        ],
        figures,
    )
    report.figures["files"] = [{"input": name, **outcome} for name, outcome in outcomes.items()]
    report.warnings = [
        f"{name}: {warning}" for name, outcome in outcomes.items() for warning in outcome.get("warnings", [])
    ]
    if others:
        report.figures["passed_over"] = others = sorted(others)
        shown = first_few(others, _NAMES_SHOWN)
        report.warnings.append(f"Passed over {counted(len(others), 'file')} with no recording to read: {shown}.")
    failed = [name for name, outcome in outcomes.items() if outcome["status"] == "failed"]
    report.lines += [f"Failed {name}: {outcomes[name]['error']}" for name in failed]
    report.failure = (
        f"{counted(len(failed), 'file')} failed, first {failed[0]}: mend them and run this again." if failed else None
    )
    return report


def _jobs(arguments: argparse.Namespace) -> tuple[list[_Job], list[str]]:
    """The work, and the files in the folders that are no recordings."""
    folder: Path = arguments.output
    if arguments.plot or "-" in (*arguments.inputs, str(folder), arguments.reference):
        raise AdaptiveError("A plot or a pipe takes one file at a time.")
    if folder.is_file() or (not folder.exists() and is_recording(folder)):
        raise AdaptiveError(f"Several files need a folder to go to, not {folder}.")
    named: dict[Path, str] = {}
    files, others = _files(arguments.inputs, folder, BINARY_SUFFIXES if arguments.channel_count else ())
    for name, relative in files:
        if named.setdefault(relative, name) != name:
            raise AdaptiveError(
                f"{named[relative]} and {name} would both be written to {folder / relative}: clean them apart."
            )
    sources = {split_name(name)[0].resolve() for name in named.values()}
    place = os.path.abspath if arguments.scheduler else str  # workers start in other folders
    jobs = []
    for relative, name in named.items():
        reference = arguments.reference
        if reference and Path(reference).is_dir():  # each file has one of the same name there
            reference = str(Path(reference, relative))
        if (folder / relative).resolve() in sources or (reference and same_file(folder / relative, Path(reference))):
            raise AdaptiveError(f"{folder / relative} is an input, and is never replaced: choose another folder.")
        reference = place(reference) if reference and split_name(reference)[0].exists() else reference
        jobs.append(
            _Job(
                place(name),
                argparse.Namespace(
                    **vars(arguments) | {"output": Path(place(folder / relative)), "reference": reference}
                ),
                name not in arguments.inputs,
            )
        )
    return jobs, others


def _files(names: list[str], output: Path, binary: tuple[str, ...]) -> tuple[list[tuple[str, Path]], list[str]]:
    """Each input with its place in the output folder, and the other files that the folders hold."""
    files, others = [], []
    for name in names:
        if not (folder := Path(name)).is_dir():
            files.append((name, Path(split_name(name)[0].name)))
            continue
        for path in contents(folder, output):
            if (is_recording(path) or path.suffix.lower() in binary) and not path.is_dir():
                files.append((str(path), path.relative_to(folder)))
            else:
                others.append(str(path))
    parts = {part.resolve() for name, _ in files for part in parts_of(split_name(name)[0])}
    return [
        (name, place.with_suffix(".fif") if lab_format(place) == "XDF" else place)
        for name, place in files
        if Path(name).resolve() not in parts
    ], [name for name in others if Path(name).resolve() not in parts]


def _attempt(clean: Clean, job: _Job) -> dict[str, Any]:
    output: Path = job.arguments.output
    try:
        output.parent.mkdir(parents=True, exist_ok=True)
        while not cancelled.is_set():
            with contextlib.suppress(BusyError), claim(output):
                return _finish(clean, job)
            time.sleep(_BUSY_SECONDS)  # another batch has this file in hand, and may yet fail
        raise KeyboardInterrupt
    except Exception as error:  # whatever is wrong with one file, the others go on
        with contextlib.suppress(OSError):
            if job.was_found and (isinstance(error, NoSignalError) or is_prose(Path(job.name))):
                return {"status": "passed over"}
        return {"status": "failed", "error": sentence(error)}


def _finish(clean: Clean, job: _Job) -> dict[str, Any]:
    provenance = Provenance(clean.__module__.rpartition(".")[2], job.arguments, job.name)
    if job.arguments.output.is_file() and not job.arguments.force:
        provenance.require_finished()
        return {"status": "skipped", "output": job.arguments.output}
    report = clean(job.arguments, job.name)
    provenance.record()
    return {"status": "done", **report.figures, "warnings": report.warnings}


def _on_threads(
    attempt: Callable[[_Job], dict[str, Any]], jobs: list[_Job], threads: int | None
) -> Iterator[tuple[_Job, dict[str, Any]]]:
    threads = cores() if threads is None else threads
    require_count("--jobs", threads, _MAX_JOBS)
    with concurrent.futures.ThreadPoolExecutor(threads) as pool:
        try:
            futures = {pool.submit(attempt, job): job for job in jobs}
            yield from ((futures[future], future.result()) for future in concurrent.futures.as_completed(futures))
        except BaseException:  # not after a clean end, since the signal reaches every batch in the process
            cancelled.set()
            pool.shutdown(cancel_futures=True)
            cancelled.clear()
            raise
