"""An assay's analyser and reagent lot are nodes."""

import pytest

from spectrail.errors import InputError, NotFoundError
from spectrail.kg.lineage import Lineage
from spectrail.kg.lineage.traits import traits_of
from spectrail.kg.records.facts import Reference
from spectrail.workflows.audit.crates import open_crate
from spectrail.workflows.data import assays

ROWS = [(f"B{b}-{n}", 1 + n + b / 10, f"A{b % 2}", f"L{b}") for b in range(1, 7) for n in range(5)]
TABLE = "sample,titer [g/L],Analyzer ID,Kit lot,method\n" + "".join(
    ",".join(map(str, row)) + ",HPLC\n" for row in ROWS
)


@pytest.fixture(params=["now", "by an earlier release"])
def assayed(request, stocked, write, monkeypatch):
    with monkeypatch.context() as patch:
        if request.param != "now":
            patch.setattr(assays, "equipment_columns", lambda headers: {})
        stocked.import_references(write("assays.csv", TABLE))
    stocked.create_set("titer", analyte="titer", where={"use": "cal"})
    stocked.train("m", set="titer", preprocess="none", components=1)
    return stocked


def test_impact_and_corrections(assayed, write, column, head, toy):
    lab, before = assayed, head()
    assert lab.import_references(write("again.csv", TABLE)).unchanged == 30
    assert head() == before
    lab.import_lineage(write("lots.csv", "id,kind,parent\nL2,lot,\nB6,batch,L2\nX,reagent lot,\n"))
    card = lab.predict("m", toy.scan(2), axis=toy.axis)
    found = lab.impact("reagent_lot:L2")
    assert found.references == [lab.show(f"B2-{n}:titer")["iri"] for n in range(5)]
    assert (len(found.sets), len(found.models), found.predictions) == (1, 1, [card.iri])
    assert not found.materials
    listed = {iri for iris in found.lists.values() for iri in iris}
    assert set(column(lab, "descendants", "reagent_lot:L2", "descendant")) == listed
    assert lab.show("L2")["kind"] == "lot"
    assert not lab.impact("reagent_lot:L6").models
    assert len(lab.impact("analyser:A1").references) == 15
    with pytest.raises(NotFoundError):
        lab.impact("analyser:A9")

    assert lab.correct("B2-0:titer", analyzer="A9", reagent_lot="R1", reason="Slip").models
    assert lab.show("B2-0:titer")["attributes"] == {"Analyzer ID": "A9", "Kit lot": "R1"}
    for name in ("analyser", "Analyzer ID"):
        assert len(lab.list("references", where={name: "A9"})) == 1
        assert len(lab.list("references", where={name: "A0"})) == 14
    query = 'SELECT ?text { ?r st:analyser/st:id "A9" ; attr:Analyzer%20ID ?text }'
    assert column(lab, query) == ["A9"]
    assert "stays so" in lab.import_references(write("again.csv", TABLE)).notes[0]
    traits = traits_of(Lineage(lab.records), lab.records.find("B3-0:titer", Reference))
    wanted = {"analyser": "A1", "reagent_lot": "L3", "method": "HPLC", "sample": "B3-0"}
    assert traits == {name: {value} for name, value in (wanted | {"batch": "B3"}).items()}
    assert lab.verify().ok


@pytest.mark.parametrize("assayed", ["now"], indirect=True)
def test_a_crate_holds_them_without_their_other_assays(assayed, tmp_path):
    assayed.export("m", output=tmp_path / "m.zip")
    with open_crate(tmp_path / "m.zip") as (crate, _):
        assert crate.records.resolve("analyser:A1") and crate.records.resolve("reagent_lot:L4")
        assert not crate.records.candidates("B5-0:titer", ["reference"])


def test_rdf_names_them(lab, rdf, client_for):
    assay = 'a st:ReferenceValue ; st:measuredOn ex:B1 ; st:analyte "t" ; qudt:value 1'
    rdf(f"""ex:B1 a st:Batch . ex:R7 a st:ReagentLot ; ex:maker "Acme" .
        ex:r {assay} ; st:analyser ex:A2 ; st:reagentLot ex:R7 .
        ex:q {assay} ; st:analyser "A2" .""")
    assert len(lab.impact("https://example.org/A2").references) == 2
    assert [r["id"] for r in lab.list("references", where="maker=acme")] == ["r"]
    client = client_for(lab)
    for page in ("reference/r", "analyser/A2", "reagent_lot", "prefix"):
        assert client.get(f"/records/{page}", headers={"Accept": "text/html"}).status_code == 200
    with pytest.raises(InputError, match="its st:analyser is no st:Analyser"):
        rdf(f"ex:s {assay} ; st:analyser ex:B1 . ex:B1 a st:Batch .")
