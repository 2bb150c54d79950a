"""Running searches, comparisons and bootstraps on a Dask cluster, through joblib."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import version
from typing import Any

from spectrail.errors import InputError, StorageError
from spectrail.messages import option

CONNECT_SECONDS = 10

_PACKAGES = ("spectrail", "numpy", "scipy", "scikit-learn", "ikpls")


@contextmanager
def on_cluster(scheduler: str | None) -> Iterator[None]:
    """Send this thread's independent fits to a Dask scheduler's workers. None keeps them here.

    >>> with on_cluster("tls://dask.example.org:8786"):
    ...     workspace.train("glucose", set="calibration", search=True)
    """
    if scheduler is None:
        yield
        return
    try:
        import distributed
    except ImportError:
        raise InputError(
            f"{option('scheduler')} needs Dask. Install Spectrail with its `dask` extra."
        ) from None
    from joblib import parallel_config

    from spectrail.chemometrics.dask_backend import DaskBackend

    connect: Any = distributed.Client
    try:
        client = connect(scheduler, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, TypeError, RuntimeError) as error:
        raise InputError(
            f"No Dask scheduler answers at {scheduler} ({error}). "
            "Start one with `dask scheduler`, and give its address, like tcp://10.0.0.5:8786."
        ) from None
    with client:
        _check_workers(client, scheduler)
        try:
            with parallel_config(backend=DaskBackend(client), n_jobs=-1):
                yield
        except (distributed.KilledWorker, distributed.CancelledError, ConnectionError) as error:
            raise StorageError(
                f"The cluster at {scheduler} did not finish ({type(error).__name__}). "
                f"Look at its logs, or leave out {option('scheduler')}."
            ) from None


def _versions() -> dict[str, str]:
    return {package: version(package) for package in _PACKAGES}


def _check_workers(client: Any, scheduler: str) -> None:
    """A record names this machine's software, so the workers must run the same."""
    try:
        client.wait_for_workers(1, timeout=CONNECT_SECONDS)
        found = client.run(_versions)
    except TimeoutError:
        raise InputError(
            f"The scheduler at {scheduler} has no workers. Start some: `dask worker {scheduler}`."
        ) from None
    except ImportError:
        raise InputError(f"A worker of {scheduler} lacks Spectrail. Install it on each.") from None
    for worker, theirs in found.items():
        for package, ours in _versions().items():
            if theirs[package] != ours:
                raise InputError(
                    f"The worker {worker} has {package} {theirs[package]}, and this machine has "
                    f"{ours}, so results could differ. Install the same versions on both."
                )
