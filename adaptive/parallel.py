"""Threads: sharing work among the cores, and keeping two callers out of one state. Kernels release the GIL."""

import _thread
import functools
import inspect
import itertools
import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Self, TypeVar, cast

Outcome = TypeVar("Outcome")
Method = TypeVar("Method", bound=Callable[..., Any])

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


class Lock(_thread.RLock):  # type: ignore[misc]
    """A re-entrant lock that does not stop its owner from being copied or pickled: the copy gets a new one."""

    def __reduce__(self) -> tuple[type[Self], tuple[()]]:
        return type(self), ()


def one_at_a_time(method: Method) -> Method:
    """Make a method wait while another thread is in any method of the same object that is marked so.

    Kernels check no index, so two in one state would corrupt memory. A generator takes a turn for each item.
    """

    def call(self: Any, *arguments: Any, **keywords: Any) -> Any:
        with _lock_of(self):
            return method(self, *arguments, **keywords)

    def generate(self: Any, *arguments: Any, **keywords: Any) -> Iterator[Any]:
        items, end = method(self, *arguments, **keywords), object()

        def advance() -> Any:
            with _lock_of(self):
                return next(items, end)

        yield from itertools.takewhile(lambda item: item is not end, (advance() for _ in itertools.count()))

    return cast(Method, functools.wraps(method)(generate if inspect.isgeneratorfunction(method) else call))


def _lock_of(owner: Any) -> Lock:
    lock: Lock = getattr(owner, "_lock", None) or vars(owner).setdefault("_lock", Lock())
    return lock
