"""Records a second through one and two API servers, and the share of the single chain in that.

Run: .ci/services && python benchmarks/servers.py [SECONDS]

Simulated probes post spectra of 1,000 channels, each with an idempotency key, to servers on this
machine. A prediction stores three records: the sample, the spectrum and the prediction.
"""

import os
import statistics
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

import numpy as np
import psutil

from spectrail import Workspace

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
from tests.kg.backends.laboratory import Probes, simulated, stock  # noqa: E402
from tests.kg.backends.services import CREDENTIALS, Api, PostgreSQL, wait_until  # noqa: E402

CHANNELS, PROBES = 1000, 8


def served(lab, servers, seconds):
    """Return predictions and records a second, and a server's processor time for a prediction."""
    token, head = lab.create_token("probe", role="analyst").token, lab.records.ledger.head
    with ExitStack() as stack:
        apis = [stack.enter_context(Api(lab.directory)) for _ in range(servers)]
        probes = stack.enter_context(Probes([api.url for api in apis], token, PROBES, CHANNELS))

        def counters():
            busy = sum(sum(psutil.Process(api.process.pid).cpu_times()[:2]) for api in apis)
            return np.array([len(probes.acknowledged), head().seq, busy, time.perf_counter()])

        wait_until(lambda: len(probes.acknowledged) > 50)
        before = counters()
        time.sleep(seconds)
        predictions, records, busy, elapsed = counters() - before
    assert not probes.surprises and not probes.failures
    return predictions / elapsed, records / elapsed, 1000 * busy / predictions


def lock_held(lab, spectra_a_call, calls):
    """Return the median milliseconds for which a call holds the write lock, for each spectrum."""
    ledger, times = lab.records.ledger, []
    transaction = ledger.transaction

    @contextmanager
    def timed():
        with transaction():
            started = time.perf_counter()
            yield
        times.append(time.perf_counter() - started)

    ledger.transaction = timed
    axis, spectra, _ = simulated(spectra_a_call * calls, CHANNELS, seed=spectra_a_call + 1)
    for call, block in enumerate(spectra.reshape(calls, spectra_a_call, -1)):
        key = f"{spectra_a_call}-{call}"
        lab.predict("glucose", block, axis=axis, axis_unit="cm-1", idempotency_key=key)
    del ledger.transaction
    return 1000 * statistics.median(times) / spectra_a_call


def main(seconds):
    os.environ.update(CREDENTIALS)
    print(f"{os.cpu_count()} cores, load {os.getloadavg()[0]:.1f} at the start")
    with PostgreSQL() as postgresql, tempfile.TemporaryDirectory() as folder:
        for name, url in (("SQLite", None), ("PostgreSQL", postgresql.new_database())):
            lab = stock(Workspace.init(Path(folder, name), ledger=url), CHANNELS)
            alone, together = lock_held(lab, 1, 200), lock_held(lab, 100, 5)
            print(
                f"{name}: lock held {alone:.2f} ms a spectrum, {together:.2f} ms in blocks of 100"
            )
            for servers in (1, 2):
                predictions, records, busy = served(lab, servers, seconds)
                print(
                    f"  {servers} serving: {predictions:.0f} predictions/s, "
                    f"{records:.0f} records/s, {busy:.1f} ms of server processor each"
                )
            assert lab.verify().ok


if __name__ == "__main__":
    main(float(sys.argv[1]) if len(sys.argv) > 1 else 10)
