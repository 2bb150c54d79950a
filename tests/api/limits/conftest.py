import gzip
from pathlib import Path

import pytest
from fastapi.testclient import TestClient

from spectrail import Workspace
from spectrail.api.server import create_app

STORED = Path(__file__).parents[2] / "stored" / "format-1.sqlite.gz"


@pytest.fixture(scope="session")
def lab(tmp_path_factory):
    """The stored workspace of simulated data. Refusals add no result, so tests share it."""
    folder = tmp_path_factory.mktemp("lab")
    (folder / "ledger.sqlite").write_bytes(gzip.decompress(STORED.read_bytes()))
    return Workspace.open(folder, user="analyst")


@pytest.fixture(scope="session")
def client(lab):
    token = lab.create_token("tester", role="analyst").token
    return TestClient(create_app(lab), headers={"Authorization": f"Bearer {token}"})


@pytest.fixture
def refusal(lab, client):
    """Posts a request that must be refused with no result stored, and returns the reason."""

    def post(path, **request):
        before = lab.records.ledger.head().seq
        response = client.post(path, **request)
        assert response.status_code in (413, 422), response.text[:500]
        # Training records its gate report before it fits.
        stored = {record.kind for record in lab.records.since(before)}
        assert stored <= {"gate", "shapes", "software"}
        return response.json()["detail"]

    return post
