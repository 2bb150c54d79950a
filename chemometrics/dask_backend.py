"""A joblib back end that sends tasks to a Dask client."""

import secrets
from typing import Any

from joblib import ParallelBackendBase


class DaskBackend(ParallelBackendBase):  # type: ignore[misc]
    """joblib's own Dask back end never reports a task that the scheduler has given up."""

    supports_retrieve_callback = True

    def __init__(self, client: Any) -> None:
        super().__init__(nesting_level=0)
        self._client = client
        # joblib takes one job to mean this process.
        self._jobs = max(2, int(sum(client.nthreads().values())))

    def effective_n_jobs(self, n_jobs: int) -> int:
        return self._jobs

    def submit(self, func: Any, callback: Any = None) -> Any:
        future = self._client.submit(func, key=f"spectrail-{secrets.token_hex(8)}")
        future.add_done_callback(callback)
        return future

    def retrieve_result_callback(self, future: Any) -> Any:
        return future.result()
