"""How many threads a kernel or a matrix product gets."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from functools import cache
from threading import Lock
from typing import Any

from joblib import effective_n_jobs
from threadpoolctl import ThreadpoolController

from pyquant._ext.threads import thread_limit

WORK_PER_THREAD = 1_000_000  # arithmetic operations that repay waking a thread
BRIEF_PRODUCT = (1e4, 1e7)  # multiplications that BLAS may share out, though one core is soon done

_limiting = Lock()  # the limit is the process's, and overlapping ones would restore it wrongly
_allowed: ContextVar[int | None] = ContextVar("allowed", default=None)


def thread_count(n_jobs: int | None, work: float) -> int:
    """At most `n_jobs`; without it, what `limited_to`, OMP_NUM_THREADS or threadpoolctl allows."""
    if work < 2 * WORK_PER_THREAD:
        return 1
    n_jobs = _allowed.get() if n_jobs is None else n_jobs
    allowed = thread_limit() if n_jobs is None else effective_n_jobs(n_jobs)
    return max(1, min(allowed, int(work // WORK_PER_THREAD)))


@contextmanager
def limited_to(n_jobs: int | None) -> Iterator[None]:
    """Carry a model's `n_jobs` to its stored parts, which hold no options."""
    token = _allowed.set(_allowed.get() if n_jobs is None else n_jobs)
    try:
        yield
    finally:
        _allowed.reset(token)


def blas_threads_for(work: float) -> AbstractContextManager[None]:
    """Keep a brief product on one thread.

    OpenBLAS's threads spin for about 0.1 s once woken, and take cores from the kernel that follows.
    """
    return one_blas_thread() if BRIEF_PRODUCT[0] < work < BRIEF_PRODUCT[1] else nullcontext()


@contextmanager
def one_blas_thread() -> Iterator[None]:
    if not _limiting.acquire(blocking=False):
        yield
        return
    before = [(library, library.num_threads) for library in _blas_libraries()]
    try:
        for library, _ in before:
            library.set_num_threads(1)
        yield
    finally:
        for library, count in before:
            library.set_num_threads(count)
        _limiting.release()


@cache
def _blas_libraries() -> list[Any]:
    """Set directly, since threadpoolctl's `limit` takes as long as a small product."""
    return ThreadpoolController().select(user_api="blas").lib_controllers
