"""A batch's jobs on a Dask cluster."""

import asyncio
import logging
import pickle
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

from adaptive.errors import AdaptiveError

from .report import sentence

Job = TypeVar("Job")

_CONNECT_SECONDS = 10
_WORKER_SECONDS = 3  # after which the user hears why nothing happens

log = logging.getLogger(__name__)


class _Call:
    """Unpickling it makes the call.

    Dask would unpickle a function on the scheduler and as a worker receives it, and a missing package there ends
    either without a word to us. Sent as bytes, it concerns only the task, whose exception comes back.
    """

    def __init__(self, function: Callable[[Any], Any], argument: object) -> None:
        self._call = function, (argument,)

    def __reduce__(self) -> tuple[Any, ...]:
        return self._call


def on_cluster(
    attempt: Callable[[Job], dict[str, Any]], jobs: Sequence[Job], address: str
) -> Iterator[tuple[Job, dict[str, Any]]]:
    """Each job with its outcome, as they end."""
    try:
        import distributed
    except ImportError as error:
        raise AdaptiveError("--scheduler needs Dask: install this package with its `cluster` extra.") from error
    try:
        client = distributed.Client(address, timeout=_CONNECT_SECONDS)
    except (OSError, ValueError) as error:
        raise AdaptiveError(f"Cannot reach a Dask scheduler at {address}: check that it runs there.") from error
    with client:
        futures = {client.submit(pickle.loads, pickle.dumps(_Call(attempt, job)), pure=False): job for job in jobs}
        if futures:  # only now, since some clusters start workers on demand
            try:
                client.wait_for_workers(1, timeout=_WORKER_SECONDS)
            except TimeoutError:
                log.warning("No worker has come to %s yet: start one with `dask worker`, or press Ctrl-C.", address)
        for future in distributed.as_completed(futures):
            try:
                yield futures[future], future.result()
            except (Exception, asyncio.CancelledError) as error:
                yield futures[future], {"status": "failed", "error": f"A worker could not run it: {sentence(error)}"}
