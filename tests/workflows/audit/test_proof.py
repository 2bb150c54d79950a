import hashlib
import json
import zipfile

import apsw
import numpy as np
import pandas as pd
import pytest
import rdflib
from hypothesis import given, strategies as st
from hypothesis.extra.numpy import arrays
from pyoxigraph import NamedNode, Quad, Store

from spectrail import Workspace
from spectrail.errors import ConflictError, IntegrityError, StorageError
from spectrail.kg.ledger.chain import chain_hash
from spectrail.kg.ledger.packing import packed, unpacked
from spectrail.kg.records.derived import Model, Parameters
from spectrail.workflows.audit.replaying import REPLAYS


def database(workspace):
    return apsw.Connection(str(workspace.directory / "ledger.sqlite"))


def flipped(data, at):
    return data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :]


def forge(workspace, kind, old, new):
    """Edit an entry and chain all again, as someone with the files could."""
    db, previous = database(workspace), b""
    db.execute("UPDATE entries SET body = replace(body, ?, ?) WHERE kind = ?", (old, new, kind))
    assert db.changes()
    with db:
        for seq, body in db.execute("SELECT seq, body FROM entries ORDER BY seq").fetchall():
            previous = chain_hash(previous, body.encode())
            db.execute("UPDATE entries SET hash = ? WHERE seq = ?", (previous, seq))


@given(arrays(float, st.integers(1, 300)))
def test_packing_loses_nothing(array):
    assert unpacked(packed(array.tobytes()), array.nbytes) == array.tobytes()


def test_one_changed_byte_anywhere_is_found_and_placed(trained):
    trained.predict("glucose", where="id=B5-0")
    db, rng = database(trained), np.random.default_rng(0)
    for seq, body in db.execute(
        "SELECT MAX(seq), CAST(body AS BLOB) FROM entries GROUP BY kind"
    ).fetchall():
        update = "UPDATE entries SET body = CAST(? AS TEXT) WHERE seq = ?"
        db.execute(update, (flipped(body, rng.integers(len(body))), seq))
        assert trained.verify().problems[0].startswith(f"Entry {seq} ")
        db.execute(update, (body, seq))
    for hash, data in db.execute("SELECT hash, data FROM blobs").fetchall():
        update = "UPDATE blobs SET data = ? WHERE hash = ?"
        db.execute(update, (flipped(data, rng.integers(len(data))), hash))
        problem = trained.verify().problems[0]
        assert problem.startswith("Entry ")
        assert hash.hex()[:12] in problem
        db.execute(update, (data, hash))
    assert trained.verify().ok


@pytest.mark.parametrize(
    ("sql", "problem"),
    [
        ("DELETE FROM entries WHERE seq = 20", "entry 20 is missing"),
        (
            "UPDATE entries SET seq = -seq WHERE seq IN (20, 21);"
            "UPDATE entries SET seq = 41 + seq WHERE seq < 0",
            "Entry 20 ",
        ),
        ("UPDATE entries SET id = 'other' WHERE seq = 20", "Entry 20 "),
        ("UPDATE entries SET kind = 'lot' WHERE kind = 'batch'", "not its own"),
        ("UPDATE entries SET hash = x'00' WHERE seq = 20", "Entry 20 "),
        ("DELETE FROM entries WHERE kind = 'set' AND id = 'test'", "missing from the end"),
        ("DELETE FROM blobs WHERE rowid = 3", "is missing"),
        ("DELETE FROM links WHERE kind = 'reference' AND seq % 7 = 0", "table of links"),
        ("UPDATE entries SET body = body || ' ' WHERE seq = 1", "entry 1 "),
    ],
)
def test_tampering_fails_the_command(stocked, cli, sql, problem):
    database(stocked).execute(sql)
    assert problem in cli("verify", "-w", stocked.directory, status=1)["problems"][0]


def test_a_head_shows_truncation_and_rewriting(stocked):
    head = stocked.verify().head
    stocked.gate("cal")
    assert stocked.verify(head=head).ok
    forge(stocked, "reference", '"value":1.1', '"value":1.2')
    assert stocked.verify().ok
    assert "rewritten" in stocked.verify(head=head).problems[0]
    database(stocked).execute(
        "DELETE FROM entries WHERE seq > 50; DELETE FROM links WHERE seq > 50"
    )
    assert "ends at entry 50" in stocked.verify(head=head).problems[0]


def test_an_altered_model_refuses_to_load(trained, toy):
    model = trained.records.find("glucose", Model)
    part = next(iter(trained.records.json(model.parameters, Parameters).arrays.values()))
    data = flipped(trained.records.ledger.blob(part), 3)
    database(trained).execute(
        "UPDATE blobs SET data = ? WHERE hash = ?", (data, bytes.fromhex(part))
    )
    with pytest.raises(IntegrityError, match="will not load"):
        Workspace.open(trained.directory).predict("glucose", toy.scan(1), axis=toy.axis)


def test_a_forged_approval_or_prediction_is_found(campaign, story):
    forge(campaign, "prediction", repr(story.card.estimate.value), "9.5")
    assert not campaign.replay(story.card.id).matches
    forge(campaign, "transition", "intended use", "every use")
    assert "signature" in campaign.verify().problems[0]


def test_a_doctored_index_is_found_and_dropped(stocked):
    stocked.query("ASK {}")
    store = Store(stocked.directory / "index" / "store")
    store.add(Quad(*[NamedNode("urn:x")] * 3))
    del store
    assert "index" in stocked.verify().problems[0]
    assert not stocked.query("ASK { <urn:x> ?p ?o }")["boolean"]


def test_a_later_format_is_refused(lab):
    forge(lab, "workspace", '"format":1', '"format":99')
    with pytest.raises(StorageError, match="format 99.*Upgrade"):
        Workspace.open(lab.directory)


def test_every_derived_record_of_the_demo_replays(campaign):
    found = [record for kind in REPLAYS for record in campaign.records.every(kind)[:3]]
    assert len({record.kind for record in found}) >= 6
    for record in found:
        assert campaign.replay(record.label).matches, record.label


def test_a_crate_verifies_and_replays_without_the_workspace(campaign, story, tmp_path, cli):
    crate = tmp_path / "card.zip"
    campaign.export(story.card.id, crate)
    campaign.directory.rename(tmp_path / "gone")
    assert cli("verify", crate)["signatures"] == 1
    for id in ([], ["glucose@1"], [story.validation.id], ["calibration@1"]):
        assert cli("replay", "--crate", crate, *id)["matches"]
    with zipfile.ZipFile(crate) as opened:
        files = {name: opened.read(name) for name in opened.namelist()}
    root = json.loads(files["ro-crate-metadata.json"])["@graph"][1]
    assert {part["@id"] for part in root["hasPart"]} == files.keys() - {"ro-crate-metadata.json"}
    assert b"secret_hash" not in files["entries.jsonl"]
    assert b'"salt"' not in files["entries.jsonl"]
    for name in ("entries.jsonl", "graph.ttl", max(files.keys() - {"entries.jsonl"}, key=len)):
        with zipfile.ZipFile(tmp_path / "changed.zip", "w") as changed:
            for other, data in files.items():
                changed.writestr(other, flipped(data, 99) if other == name else data)
        assert name in cli("verify", tmp_path / "changed.zip", status=1)["problems"][0]
    graph = files["graph.ttl"].replace(repr(story.card.estimate.value).encode(), b"99")
    old, new = (hashlib.sha256(data).hexdigest().encode() for data in (files["graph.ttl"], graph))
    with zipfile.ZipFile(tmp_path / "changed.zip", "w") as changed:
        for name, data in (files | {"graph.ttl": graph}).items():
            changed.writestr(name, data.replace(old, new))
    assert "what no entry does" in cli("verify", tmp_path / "changed.zip", status=1)["problems"][0]


def test_tables_graph_and_coefficients(trained, toy, tmp_path):
    card = trained.predict("glucose", toy.scan(2), axis=toy.axis, id="=1+1")
    trained.predict("glucose", [1.0] * 60, axis=toy.axis)
    for what, name in [
        ("predictions", "p.csv"),
        ("predictions", "p.parquet"),
        ("rdf", "all.nq"),
        ("model:glucose", "b.csv"),
    ]:
        trained.export(what, tmp_path / name)
    text, typed = (
        pd.read_csv(tmp_path / "p.csv"),
        pd.read_parquet(tmp_path / "p.parquet"),
    )
    assert (text.spectrum[0], typed.spectrum[0]) == ("'=1+1", "=1+1")
    assert typed.value[0] == card.estimate.value == pytest.approx(text.value[0], rel=1e-14)
    assert list(text.status) == ["ok", "rejected"]
    terms = pd.read_csv(tmp_path / "b.csv").coefficient.to_numpy()
    assert terms[0] + terms[1:] @ toy.scan(2) == pytest.approx(card.estimate.value)
    graph = rdflib.Graph().parse(tmp_path / "all.nq", format="nt")
    assert rdflib.URIRef(card.iri) in set(graph.subjects())
    with pytest.raises(ConflictError, match="exists already"):
        trained.export("rdf", tmp_path / "all.nq")


def test_backup_and_restore(trained, tmp_path):
    made = trained.backup(tmp_path / "backup")
    restored = Workspace.restore(tmp_path / "backup", tmp_path / "again")
    assert restored.verify().head == made.head == trained.verify().head
    assert len(restored.predict("glucose", set="test")) == 10
    with pytest.raises(ConflictError):
        Workspace.restore(tmp_path / "backup", trained.directory)
    data = (tmp_path / "backup").read_bytes()
    (tmp_path / "cut").write_bytes(data[: len(data) // 2])
    with pytest.raises(IntegrityError):
        Workspace.restore(tmp_path / "cut", tmp_path / "never")
    assert not list((tmp_path / "never").iterdir())
