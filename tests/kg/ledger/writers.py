"""Four writers on one workspace, killed at random. Run as: writers.py WORKSPACE LOG KILLS

Each writer appends what Spectrail acknowledged to the log. Forking makes a restart cheap.
"""

import os
import random
import signal
import sys
import time
from pathlib import Path

import numpy as np
import scipy.stats  # noqa: F401  (loaded before the forks, so that a writer lives to finish a training)

from spectrail import Workspace
from spectrail.kg.gate.engines import choose_engine

folder, log, kills = sys.argv[1], sys.argv[2], int(sys.argv[3])
AXIS = np.linspace(400.0, 518.0, 60)


def write():
    lab, rng = Workspace.open(folder), np.random.default_rng(os.getpid())
    acknowledged = os.open(log, os.O_WRONLY | os.O_APPEND | os.O_CREAT)
    while True:
        name, values = f"w{time.time_ns()}", rng.normal(size=(10, 60))
        job = rng.choice(["import", "predict", "train"], p=[0.4, 0.4, 0.2])
        if job == "import":
            lab.import_spectra(values, axis=AXIS, batch=name)
            done = f"batch:{name}"
        elif job == "predict":
            done = lab.predict("glucose@1", values, axis=AXIS, batch=name)[-1].iri
        else:
            done = lab.train("glucose", set="cal", preprocess="none", components=1).iri
        os.write(acknowledged, f"{done}\n".encode())


def start():
    if (pid := os.fork()) == 0:
        write()
    return pid


def kill(pid):
    os.kill(pid, signal.SIGKILL)
    assert os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]) == -signal.SIGKILL, "a writer failed"


def warm_up():
    """Load every module now, so that kills land in the work and not in imports."""
    lab = Workspace.open(folder)
    lab.predict(
        "glucose@1", np.random.default_rng(0).normal(size=(10, 60)), axis=AXIS, batch="warm"
    )
    lab.import_spectra(np.eye(10, 60), axis=AXIS, batch="warmer")
    # The fast gate's threads would not survive a fork, so it is only imported.
    assert lab.train and __import__(choose_engine(None))
    lab.records.ledger.close()


warm_up()
Path(log).touch()
random.seed(0)
writers = [start() for _ in range(4)]
try:
    for _ in range(kills):
        time.sleep(random.uniform(0.01, 0.15))
        kill(writers.pop(random.randrange(4)))
        writers.append(start())
    # On a slow machine, let the last writers finish one job of each kind.
    deadline, kinds = time.monotonic() + 60, ("batch:", "/prediction/", "/model/")
    while time.monotonic() < deadline and not all(k in Path(log).read_text() for k in kinds):
        time.sleep(0.1)
finally:
    for writer in writers:
        os.kill(writer, signal.SIGKILL)
