"""Crashes, full disks and crowds, all bounded and on loopback."""

import itertools
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import pytest

from spectrail import Workspace

LOAD_SECONDS = float(os.environ.get("LOAD_SECONDS", 15))
RUNAWAY = "SELECT (COUNT(*) AS ?n) { ?a ?b ?c . ?d ?e ?f . ?g ?h ?i . ?j ?k ?l }"


def python(*arguments, cwd):
    environment = os.environ | {"OMP_NUM_THREADS": "1"}
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, cwd=cwd, env=environment)


def test_two_hundred_kills_lose_nothing_and_leave_no_part(trained, tmp_path):
    log = tmp_path / "acknowledged"
    result = python(
        Path(__file__).with_name("writers.py"), trained.directory, log, 200, cwd=tmp_path
    )
    assert (result.returncode, result.stderr) == (0, "")
    acknowledged = [trained.records.resolve(name) for name in log.read_text().split()]
    assert {record.kind for record in acknowledged} == {"batch", "prediction", "model"}
    spectra = Counter(spectrum["batch"] for spectrum in trained.list("spectra"))
    assert {count for batch, count in spectra.items() if batch.startswith("w")} == {10}
    assert spectra.keys() == {batch["id"] for batch in trained.list("batches")}
    assert set(Counter(card.spectrum.batch for card in trained.list("predictions")).values()) == {
        10
    }
    assert len(trained.list("triggers")) == 4 * len(trained.list("models"))
    assert trained.verify().ok


@pytest.mark.parametrize(
    "trouble",
    [
        "resource.setrlimit(resource.RLIMIT_FSIZE, (40_000, 40_000))",
        "os.chmod('lab/ledger.sqlite', 0o444); os.chmod('lab', 0o555);"
        "os.getuid() or os.setuid(65534)",
    ],
    ids=["full", "read-only"],
)
def test_a_disk_that_takes_nothing_gives_a_clear_error(trained, table, trouble):
    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o755)
        Path(folder, "lab").mkdir()
        head = trained.backup(Path(folder, "lab", "ledger.sqlite")).head
        shutil.copy(table([{"id": f"new{n}"} for n in range(200)]), Path(folder, "new.csv"))
        program = (
            "import os, resource, sys; from spectrail.api.cli import main;"
            # A first import loads every module while they can still be read.
            "main('init warm'.split()); main('import spectra new.csv -w warm'.split());"
            f"{trouble}; sys.exit(main('import spectra new.csv -w lab'.split()))"
        )
        result = python("-c", program, cwd=folder)
        Path(folder, "lab").chmod(0o755)
        assert result.returncode == 2, result.stderr
        assert "Nothing was stored. Check that the disk has room" in result.stderr
        after = Workspace.open(Path(folder, "lab")).verify()
        assert (after.ok, after.head) == (True, head)


@pytest.fixture
def served(trained, tmp_path):
    token = trained.create_token("plant", role="analyst").token
    command = [sys.executable, "-m", "spectrail", "serve", "--port", "0", "--time-limit", "8"]
    with subprocess.Popen(
        command, cwd=trained.directory, stderr=subprocess.PIPE, text=True
    ) as server:
        try:
            url = next(word for word in server.stderr.readline().split() if word.startswith("http"))
            assert url.startswith("http://127.0.0.1:")
            headers = {"Authorization": f"Bearer {token}"}
            with httpx.Client(
                base_url=url, headers=headers, timeout=120, trust_env=False
            ) as client:
                yield client
        finally:
            server.kill()


def test_a_crowd_a_runaway_query_and_a_notebook_share_one_workspace(served, trained, toy):
    deadline = time.monotonic() + LOAD_SECONDS

    def predict(key, number):
        body = {"axis": toy.axis.tolist(), "values": toy.scan(3, number).tolist()}
        answer = served.post(
            "/models/glucose/predictions", json=body, headers={"Idempotency-Key": key}
        )
        return answer.raise_for_status().json()

    def client(name):
        made = set()
        for number in itertools.count():
            # Pairs of clients send the same requests, as a retry does.
            card = predict(f"{name // 2}-{number}", number)
            made.add(card["id"])
            assert served.get(f"/predictions/{card['id']}").json()["estimate"] == card["estimate"]
            if (number + name) % 16 == 0:
                query = {"query": f"ASK {{ <{card['iri']}> st:spectrum ?s }}"}
                assert served.get("/sparql", params=query).raise_for_status().json()["boolean"]
            if time.monotonic() > deadline:
                break
        return made

    with ThreadPoolExecutor(33) as pool:
        runaway = pool.submit(served.get, "/sparql", params={"query": RUNAWAY})
        clients = [pool.submit(client, name) for name in range(32)]
        own = trained.predict("glucose", toy.scan(2), axis=toy.axis)
        assert served.get(f"/predictions/{own.id}").is_success
        assert not runaway.done()
        made = set().union(*(future.result() for future in clients))
    assert "time limit" in runaway.result().json()["detail"]
    assert {card.id for card in trained.list("predictions")} == made | {own.id}
    assert trained.verify().ok
