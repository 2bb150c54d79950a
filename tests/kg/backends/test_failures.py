"""Servers that are killed and connections that break, with nothing lost or doubled."""

import json
import select
import socket
import socketserver
import threading
from contextlib import suppress

import httpx
import pytest
from prometheus_client.parser import text_string_to_metric_families

from spectrail import Workspace
from spectrail.errors import StorageError
from spectrail.kg.ledger import chain as ledger_module
from spectrail.kg.records.derived import Prediction
from spectrail.kg.records.facts import Batch, Spectrum
from spectrail.workflows.admin.migrating import migrate
from tests.kg.backends.laboratory import Probes
from tests.kg.backends.services import PASSWORD, Api, wait_until

PREDICTIONS = "SELECT (COUNT(*) AS ?n) { ?p a st:Prediction }"


def more(probes, count=25):
    target = len(probes.acknowledged) + count
    wait_until(lambda: len(probes.acknowledged) >= target or probes.surprises)


def figures(client):
    families = text_string_to_metric_families(client.get("/metrics").text)
    return {(s.name, *s.labels.values()): s.value for family in families for s in family.samples}


def test_two_servers_outlive_a_kill_a_database_crash_and_an_index_outage(
    lab, postgresql, oxigraph, tmp_path
):
    url = postgresql.new_database()
    migrate(lab, ledger=url, sparql=oxigraph.url)
    site = Workspace.init(tmp_path / "site", ledger=url, sparql=oxigraph.url)
    token = lab.create_token("probe", role="analyst").token
    with (
        Api(lab.directory) as doomed,
        Api(site.directory, SPECTRAIL_LOG="info") as survivor,
        httpx.Client(base_url=survivor.url, headers={"Authorization": f"Bearer {token}"}) as client,
    ):
        with Probes([doomed.url, survivor.url], token, count=6) as probes:
            more(probes, 50)
            doomed.kill()
            more(probes)

            postgresql.kill()
            assert httpx.get(f"{survivor.url}/ready").status_code == 503
            postgresql.start()
            more(probes)

            oxigraph.kill()
            more(probes)
            assert httpx.get(f"{survivor.url}/ready").status_code == 200
            assert client.get("/sparql", params={"query": PREDICTIONS}).status_code == 503
            assert figures(client)["spectrail_up", "index"] == 0
            oxigraph.start()

        # No query asks for it: the server catches the index up by itself.
        head = lab.records.ledger.head().seq
        wait_until(lambda: lab.index.position(lab.records) == head)
        seen, log = figures(client), survivor.log
        assert httpx.get(f"{survivor.url}/metrics").status_code == 401

    assert (probes.surprises, probes.failures > 0) == ([], True)
    stored = [prediction.id for prediction in lab.records.every(Prediction)]
    assert sorted(stored) == sorted(probes.acknowledged.values())
    assert len(lab.records.every(Spectrum)) == 24 + len(stored)
    assert lab.query(PREDICTIONS)["results"]["bindings"][0]["n"]["value"] == str(len(stored))
    assert lab.verify().problems == []

    assert seen["spectrail_entries", "ledger"] == seen["spectrail_entries", "index"] == head
    lines = [json.loads(line) for line in log.splitlines() if not line.startswith("Serving at")]
    posts = [line for line in lines if line.get("status") == 201 and line["user"] == "probe"]
    route = "/models/{name}/predictions"
    assert seen["spectrail_requests_total", "POST", route, "201"] == len(posts) >= 75
    files = [path.read_bytes() for path in site.directory.rglob("*") if path.is_file()]
    bodies = [entry.body for entry in lab.records.ledger.entries()]
    for secret in (PASSWORD, token):
        assert not any(secret.encode() in text for text in (log.encode(), *files, *bodies))


class Relay(socketserver.BaseRequestHandler):
    """Passes bytes to PostgreSQL and back, and breaks the line at the next commit when told."""

    def handle(self):
        line = self.server
        if line.down:
            return
        with suppress(OSError), socket.create_connection(("127.0.0.1", line.target)) as database:
            while data := (side := select.select([self.request, database], [], [])[0][0]).recv(
                9999
            ):
                if line.plan and b"COMMIT\0" in data and side is self.request:
                    delivered, line.down, line.plan = *line.plan, None
                    if delivered:
                        database.sendall(data)
                        database.recv(9999)
                    return
                (database if side is self.request else self.request).sendall(data)


@pytest.fixture
def relayed(postgresql, tmp_path):
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Relay) as line:
        line.daemon_threads, line.target, line.plan, line.down = True, postgresql.port, None, False
        threading.Thread(target=line.serve_forever, args=(0.02,), daemon=True).start()
        url = postgresql.new_database().replace(f":{line.target}/", f":{line.server_address[1]}/")
        yield line, Workspace.init(tmp_path, ledger=url)
        line.shutdown()


def add_batch(workspace):
    with workspace.writing() as writer:
        writer.append(Batch(id="B1"))


def test_a_commit_whose_answer_is_lost_is_acknowledged_once(relayed):
    line, workspace = relayed
    line.plan = True, False
    add_batch(workspace)
    assert (line.plan, len(workspace.records.every(Batch))) == (None, 1)


def test_a_commit_that_never_arrives_is_an_error_and_can_be_repeated(relayed):
    line, workspace = relayed
    line.plan = False, False
    with pytest.raises(StorageError, match="Nothing was stored"):
        add_batch(workspace)
    assert workspace.records.every(Batch) == []
    add_batch(workspace)
    assert workspace.verify().entries == 2


def test_a_commit_that_stays_in_doubt_says_so(relayed, monkeypatch):
    line, workspace = relayed
    line.plan = True, True
    monkeypatch.setattr(ledger_module, "CONFIRM_SECONDS", 0.3)
    with pytest.raises(StorageError, match="may or may not be stored"):
        add_batch(workspace)


def test_a_transaction_never_goes_on_over_a_new_connection(postgresql, tmp_path):
    url = postgresql.new_database()
    workspace = Workspace.init(tmp_path, ledger=url)
    with pytest.raises(StorageError, match="Nothing was stored"), workspace.writing() as writer:
        writer.add(Batch(id="before"))
        with postgresql.admin() as admin:
            admin.execute(
                "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE datname = %s",
                [url.rpartition("/")[2]],
            )
        with suppress(StorageError):
            writer.add(Batch(id="after"))
    assert workspace.verify().entries == 1
