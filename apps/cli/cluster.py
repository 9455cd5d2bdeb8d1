"""A batch's jobs on a Dask cluster."""

import asyncio
import importlib
import logging
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

from adaptive.errors import AdaptiveError

from .report import sentence

Job = TypeVar("Job")

_CONNECT_SECONDS = 10
_WORKER_SECONDS = 3  # after which the user hears why nothing happens

log = logging.getLogger(__name__)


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
        try:  # it unpickles each task, and would only say that it could not
            client.run_on_scheduler(importlib.import_module, __name__)
        except Exception as error:
            raise AdaptiveError(
                f"The Dask scheduler at {address} cannot load this package ({sentence(error)}): "
                "install the same version there, as on the workers."
            ) from error
        futures = {client.submit(attempt, job, pure=False): job for job in jobs}
        if futures:  # only now, since some clusters start workers on demand
            try:
                client.wait_for_workers(1, timeout=_WORKER_SECONDS)
            except TimeoutError:
                log.warning("No worker has come to %s yet: start one with `dask worker`, or press Ctrl-C.", address)
        for future in distributed.as_completed(futures):
            try:
                yield futures[future], future.result()
            except (Exception, asyncio.CancelledError) as error:
                yield futures[future], {"status": "failed", "error": f"On the cluster: {sentence(error)}"}
