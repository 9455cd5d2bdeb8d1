"""One command over many files: on threads here, or on a Dask cluster that sees the same folders."""

import argparse
import collections
import concurrent.futures
import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from adaptive.errors import AdaptiveError, first_few, require_count
from adaptive.parallel import cores
from adaptive.signals.atomic import remove_drafts
from adaptive.signals.inputs import is_recording, same_file, split_name

from . import options
from .progress import cancelled, progress_bar
from .report import Report, counted, sentence

Clean = Callable[[argparse.Namespace, str], Report]

_MAX_JOBS = 256
_NAMES_SHOWN = 5
_CONNECT_SECONDS = 10


class _Job(NamedTuple):
    name: str
    arguments: argparse.Namespace


def add_arguments(parser: argparse.ArgumentParser, metavar: str, what: str) -> None:
    parser.add_argument(
        "inputs", nargs="+", metavar=metavar, help=f"{what}: {options.SIGNAL}; or many files, or folders"
    )
    options.add_files(parser, "the cleaned file or, for many, a folder")
    parser.add_argument("--jobs", type=int, metavar="N", help="files to clean at once (default: one for each core)")
    parser.add_argument("--scheduler", metavar="ADDRESS", help="clean them on this Dask cluster")


def run(clean: Clean, arguments: argparse.Namespace) -> Report:
    """Clean one file, or many. Of many, those already done are skipped, and a bad one does not stop the rest."""
    first, *more = arguments.inputs
    if not (more or Path(first).is_dir() or arguments.to_folder or arguments.output.is_dir() or arguments.scheduler):
        return clean(arguments, first)
    jobs, others = _jobs(arguments)
    waiting = [job for job in jobs if arguments.force or not job.arguments.output.is_file()]
    outcomes = {job.name: {"status": "skipped", "output": job.arguments.output} for job in jobs}
    with progress_bar(counted(len(waiting), "file"), len(waiting)) as advance:
        for name, outcome in (_on_cluster if arguments.scheduler else _on_threads)(clean, waiting, arguments):
            outcomes[name] = outcome
            advance(1)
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
        report.figures["passed_over"] = others
        shown = first_few(others, _NAMES_SHOWN)
        report.warnings.append(f"Passed over {counted(len(others), 'file')} of a kind that is not read: {shown}.")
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
    files, others = _files(arguments.inputs, folder)
    for name, relative in files:
        if named.setdefault(relative, name) != name:
            raise AdaptiveError(
                f"{named[relative]} and {name} would both be written to {folder / relative}: clean them apart."
            )
    if not named:
        raise AdaptiveError(f"There are no recordings in {', '.join(arguments.inputs)}.")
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
            )
        )
    return jobs, others


def _files(names: list[str], output: Path) -> tuple[list[tuple[str, Path]], list[str]]:
    """Each input with its place in the output folder, and the other files that the folders hold."""
    files, others = [], []
    for name in names:
        if not (folder := Path(name)).is_dir():
            files.append((name, Path(split_name(name)[0].name)))
            continue
        for path in _contents(folder, output):
            if is_recording(path):
                files.append((str(path), path.relative_to(folder)))
            else:
                others.append(str(path))
    return files, others


def _contents(folder: Path, output: Path) -> Iterator[Path]:
    """The files at every depth, but for hidden ones and earlier results."""
    output = output.resolve()
    holds_output = not folder.resolve().is_relative_to(output)
    for path in sorted(folder.rglob("*")):
        is_hidden = any(part.startswith(".") for part in path.relative_to(folder).parts)
        if path.is_file() and not is_hidden and not (holds_output and path.resolve().is_relative_to(output)):
            yield path


def _attempt(clean: Clean, job: _Job) -> dict[str, Any]:
    try:
        job.arguments.output.parent.mkdir(parents=True, exist_ok=True)
        remove_drafts(job.arguments.output)
        report = clean(job.arguments, job.name)
    except Exception as error:  # whatever is wrong with one file, the others go on
        return {"status": "failed", "error": sentence(error)}
    return {"status": "done", **report.figures, "warnings": report.warnings}


def _on_threads(clean: Clean, jobs: list[_Job], arguments: argparse.Namespace) -> Iterator[tuple[str, dict[str, Any]]]:
    threads = cores() if arguments.jobs is None else arguments.jobs
    require_count("--jobs", threads, _MAX_JOBS)
    pool = concurrent.futures.ThreadPoolExecutor(threads)
    try:
        names = {pool.submit(_attempt, clean, job): job.name for job in jobs}
        yield from ((names[future], future.result()) for future in concurrent.futures.as_completed(names))
    finally:
        cancelled.set()
        pool.shutdown(cancel_futures=True)
        cancelled.clear()


def _on_cluster(clean: Clean, jobs: list[_Job], arguments: argparse.Namespace) -> Iterator[tuple[str, dict[str, Any]]]:
    try:
        import distributed
    except ImportError as error:
        raise AdaptiveError("--scheduler needs Dask: install this package with its `cluster` extra.") from error
    try:
        client = distributed.Client(arguments.scheduler, timeout=_CONNECT_SECONDS)
    except (OSError, ValueError) as error:
        raise AdaptiveError(
            f"Cannot reach a Dask scheduler at {arguments.scheduler}: check that it runs there."
        ) from error
    with client:
        for job in jobs:  # a worker may die just after it has written a file, and its successor must not balk at that
            job.arguments.force = True
        names = {client.submit(_attempt, clean, job, pure=False): job.name for job in jobs}
        for future in distributed.as_completed(names):
            lost = {"status": "failed", "error": "The cluster lost this file, or it killed several workers."}
            yield names[future], future.result() if future.status == "finished" else lost
