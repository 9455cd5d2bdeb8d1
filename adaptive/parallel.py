"""Share work among the cores. Kernels release the GIL, so threads do."""

import itertools
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

Outcome = TypeVar("Outcome")

WORTH_A_THREAD = 2**25  # multiply-adds: about half a millisecond, several times the cost of starting one


def cores() -> int:
    """How many cores this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def even_slices(count: int, parts: int) -> list[slice]:
    """range(count), cut into nearly equal parts."""
    return list(itertools.starmap(slice, itertools.pairwise(count * i // parts for i in range(parts + 1))))


def in_parallel(job: Callable[[slice], Outcome], count: int, work: float) -> list[Outcome]:
    """Call `job` on slices that cover range(count), on as many threads as `work` multiply-adds deserve."""
    threads = min(count, int(work // WORTH_A_THREAD), cores()) if work >= 2 * WORTH_A_THREAD else 1
    if threads <= 1:
        return [job(slice(0, count))]
    own, *others = even_slices(count, threads)
    with ThreadPoolExecutor(len(others)) as pool:
        running = pool.map(job, others)
        return [job(own), *running]
