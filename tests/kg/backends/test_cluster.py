"""A Dask cluster of two worker processes gives the local results, to the last bit."""

import json
import os
import threading
import time

import numpy as np
import pytest
from distributed import Client

from spectrail.api.cli import main
from spectrail.chemometrics import Settings, bootstrap, calibrate, compare, permutation_test
from spectrail.chemometrics.parallel import each
from spectrail.errors import InputError, StorageError
from spectrail.workflows import cluster
from spectrail.workflows.cluster import on_cluster
from tests.kg.backends.laboratory import simulated
from tests.kg.backends.services import DaskScheduler, DaskWorker, wait_until

AXIS, SPECTRA, GLUCOSE = simulated(60, channels=400)
OFFSETS = np.random.default_rng(1).normal(0, 3, (60, 1))
# A descending axis makes views, which a worker gets as copies with another layout.
DATA = (SPECTRA + OFFSETS)[:, ::-1].copy(), GLUCOSE, AXIS[::-1], np.arange(60) % 10


@pytest.fixture(scope="module")
def scheduler():
    with DaskScheduler() as scheduler, DaskWorker(scheduler):
        yield scheduler


@pytest.fixture(scope="module")
def second(scheduler):
    with DaskWorker(scheduler) as worker:
        yield worker


@pytest.fixture(scope="module")
def watcher(scheduler, second):
    with Client(scheduler.address, set_as_default=False) as client:
        yield client


def tasks_done(watcher):
    return watcher.run(lambda dask_worker: dask_worker.state.executed_count)


def searched():
    found = calibrate(*DATA, Settings(search=True))
    description, arrays, _ = found.model.to_parts()
    bits = {name: array.tobytes() for name, array in arrays.items()}
    return description, bits, found.rmsecv, found.cv_predicted.tobytes(), found.details


@pytest.mark.parametrize(
    "job",
    [
        searched,
        lambda: compare(*DATA, ["pls", "pcr", "ridge"]),
        lambda: bootstrap(*DATA, repeats=20),
        lambda: permutation_test(*DATA, repeats=20),
    ],
    ids=["search", "comparison", "bootstrap", "permutations"],
)
def test_the_workers_give_the_local_result(job, scheduler, watcher):
    before = sum(tasks_done(watcher).values())
    with on_cluster(scheduler.address):
        remote = job()
    assert sum(tasks_done(watcher).values()) >= before + 3
    assert remote == job()


def test_the_command_trains_the_same_model(lab, scheduler, watcher, capsys):
    before = sum(tasks_done(watcher).values())
    command = "train remote --set calibration --search --json --scheduler"
    assert main([*command.split(), scheduler.address, "-w", str(lab.directory)]) == 0
    assert sum(tasks_done(watcher).values()) > before
    remote = json.loads(capsys.readouterr().out)
    assert remote["model_hash"] == lab.train("local", set="calibration", search=True).model_hash


def test_a_workers_refusal_arrives_as_it_is(scheduler):
    with pytest.raises(InputError, match="at least 2 folds"), on_cluster(scheduler.address):
        list(each(lambda folds: Settings(folds=folds), [5, 1]))


def test_a_worker_with_other_software_is_refused(scheduler, monkeypatch):
    here = os.getpid()
    monkeypatch.setattr(cluster, "_versions", lambda: {"numpy": str(os.getpid() == here)})
    with pytest.raises(InputError, match="same versions"), on_cluster(scheduler.address):
        pass


def test_a_search_outlives_a_killed_worker(scheduler, second, watcher):
    def busy(dask_worker):
        return os.getpid(), dask_worker.state.executing_count

    def kill_at_work():
        wait_until(lambda: (second.process.pid, 1) in watcher.run(busy).values())
        second.kill()
        killed.append(time.monotonic())

    killed, killer = [], threading.Thread(target=kill_at_work)
    with on_cluster(scheduler.address):
        killer.start()
        remote, finished = searched(), time.monotonic()
    killer.join()
    assert killed[0] < finished
    assert len(watcher.nthreads()) == 1
    assert remote == searched()


def test_a_lost_scheduler_is_an_error_and_no_hang(scheduler, watcher):
    watcher.close()
    with pytest.raises(StorageError, match="did not finish"), on_cluster(scheduler.address):
        threading.Timer(0.5, scheduler.kill).start()
        list(each(time.sleep, [5, 5]))
