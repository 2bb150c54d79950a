"""Independent tasks, run here or wherever `joblib.parallel_config` says, with equal results."""

import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import pairwise
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")

RUNS_A_WORKER = 4
"""Few, since each run carries the spectra; several, so that workers finish together."""


def each(task: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
    """Yield `task(item)` in order."""
    return in_runs(partial(map, task), items)


def in_runs(work: Callable[[Iterable[T]], Iterable[R]], items: Iterable[T]) -> Iterator[R]:
    """Yield the results of `work` on runs of neighbouring items, in order.

    No result may depend on where the runs are cut.
    """
    # Whoever chose a back end has imported joblib.
    workers = sys.modules["joblib"].effective_n_jobs(None) if "joblib" in sys.modules else 1
    if workers == 1:
        yield from work(items)
        return
    from joblib import Parallel, delayed

    every = list(items)
    count = max(1, min(len(every), RUNS_A_WORKER * workers))
    cuts = [len(every) * number // count for number in range(count + 1)]
    runs = (delayed(_run)(work, every[start:stop]) for start, stop in pairwise(cuts))
    for results in Parallel(return_as="generator", batch_size=1, pre_dispatch="all")(runs):
        yield from results


def _run(work: Callable[[Iterable[T]], Iterable[R]], items: Sequence[T]) -> list[R]:
    import scipy.linalg  # noqa: F401  # loads its own BLAS, which must be limited too
    from joblib import parallel_config
    from threadpoolctl import threadpool_limits

    # Not restored, since the worker's other threads may be in the middle of a task.
    threadpool_limits(1)
    with parallel_config(backend="sequential"):
        return list(work(items))
