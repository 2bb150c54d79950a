"""A user's classes and properties in conditions, folds, shapes and corrections."""

import random
import re
import shlex
from contextlib import suppress
from functools import partial
from pathlib import Path

import pytest

from spectrail.api.cli import main
from spectrail.errors import CheckFailedError, ConflictError, InputError
from spectrail.kg.lineage import Lineage
from spectrail.kg.lineage.traits import traits_of
from spectrail.kg.lineage.triples import changes
from spectrail.kg.records.facts import Edge, Lot, Spectrum, Statement
from spectrail.kg.vocabulary.terms import TYPE
from spectrail.workflows.audit.replaying import replay_crate
from spectrail.workflows.audit.verifying import verify_crate

EX = "https://example.org/"
CLASSES = "ex:RawLot rdfs:subClassOf st:MaterialLot . ex:FeedLot rdfs:subClassOf ex:RawLot ."
PLANT = "".join(
    f"""ex:F{n} a ex:FeedLot ; ex:supplier "S{n}" ; ex:age {n} ; ex:origin a:farm{n % 2} ;
        ex:expiry "2027-0{n}-01"^^xsd:date .
    ex:B{n} a st:Batch ; prov:wasDerivedFrom ex:F{n} ; prov:wasGeneratedBy ex:run{n} .
    ex:run{n} a st:Run ; ex:operator "O{n % 3}" ; prov:used ex:V{n % 2} .
    ex:V{n % 2} a st:Vessel ; ex:volume {n % 2 + 1}00 ."""
    for n in range(1, 7)
)
RULE = "ex:s sh:targetClass ex:RawLot ; sh:property [ sh:path ex:age ; sh:maxInclusive 3 ] ."
QUICK = {"set": "cal", "preprocess": "none", "components": 1}


@pytest.fixture
def plant(stocked, rdf):
    rdf(CLASSES)
    rdf(PLANT)
    return stocked


def statement(lab, node, name):
    return next(s["iri"] for s in lab.show(node)["statements"] if name in s["predicate"])


def test_the_manual(lab, table, write, monkeypatch, tmp_path):
    page = (Path(__file__).parents[3] / "docs/own-terms.md").read_text(encoding="utf-8")
    plant, commands, rule, assays, more = re.findall(r"```\w+\n(.*?)```", page, re.DOTALL)
    cells = [(b, n) for b in range(1, 5) for n in range(1, 6)]
    rows = [{"id": f"B{b}-{n}", "batch": f"B{b}", "glucose [g/L]": n + b / 10} for b, n in cells]
    lab.import_spectra(table(rows))
    write("plant.ttl", plant), write("assays.csv", assays)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("SPECTRAIL_WORKSPACE", "lab")
    for line in (commands + more).splitlines():
        assert main(shlex.split(line)[1:]) == 0, line
    assert {row.group for row in lab.model_rows("by-supplier")} == {"Acme", "Borel", "Corda"}
    assert len(lab.list("references", where="analyser=A1")) == 2
    assert lab.gate("feeds", shapes=write("rule.ttl", rule)).conforms


def test_conditions(plant, batches):
    odd, even = ["B1", "B3", "B5"], ["B2", "B4", "B6"]
    for name in ("supplier", "Supplier", "ex:supplier", f"{EX}supplier", f"<{EX}supplier>"):
        assert batches(f"{name}=s2") == ["B2"]
    assert batches("supplier=S1", "ex:supplier=S2") == batches("age<3") == ["B1", "B2"]
    assert batches("FeedLot=F3") == batches(f"ex:RawLot={EX}F3") == batches("age=3.0") == ["B3"]
    assert batches("operator=O1") == ["B1", "B4"]
    assert batches("vessel=V1") == batches("volume>150") == batches("origin=farm1") == odd
    assert batches("origin=https://a.example/farm0") == batches("origin!=a:farm1") == even
    assert batches("expiry>2027-05-15") == ["B6"]
    assert len(batches("type=RawLot")) == 6
    assert len(plant.list("references", where="supplier=S1")) == 5
    assert [run["id"] for run in plant.list("runs", where="operator=O0")] == ["run3", "run6"]
    with pytest.raises(InputError, match="Did you mean ex:supplier"):
        batches("suplier=S1")
    lineage = Lineage(plant.records)
    traits = traits_of(lineage, plant.records.find("B2-0", Spectrum))
    assert traits["ex:RawLot"] == traits["lot"] == {"F2"}
    assert (traits["ex:operator"], traits["vessel"]) == ({"O2"}, {"V0"})


def test_folds_and_claims(plant, tmp_path):
    lots = {"F1", "F2", "F3", "F4"}
    for name, groups in (("ex:operator", {"O0", "O1", "O2"}), (f"{EX}RawLot", lots)):
        plant.train("m", group_by=name, **QUICK)
        assert {row.group for row in plant.model_rows("m")} == groups
    limits = {"analyte": "glucose", "unit": "g/L", "max_rmsep": 1}
    plant.create_protocol("p", claim="ex:supplier", **limits)
    assert plant.validate("m", protocol="p", set="test").passed
    plant.create_protocol("q", claim="operator", **limits)
    with pytest.raises(CheckFailedError, match="both have the operator O0, O2"):
        plant.validate("m", protocol="q", set="test")
    plant.export("m@1", output=tmp_path / "m.zip")
    assert verify_crate(tmp_path / "m.zip").ok
    assert replay_crate(tmp_path / "m.zip").matches


def test_one_local_name_is_never_two_properties(plant, rdf, batches, write):
    plant.train("m", group_by="supplier", **QUICK)
    rdf("".join(f'ex:F{n} b:supplier "S1" . ex:F{n} prov:wasDerivedFrom ex:L .' for n in (2, 3))
        + "ex:L a st:MaterialLot ; ex:origin b:farm1 .")  # fmt: skip
    assert not plant.list("alarms")
    for attempt in (
        lambda: batches("supplier=S1"),
        lambda: batches("origin=farm1"),
        lambda: plant.train("n", group_by="supplier", **QUICK),
        lambda: plant.correct("F2", supplier="X", reason="Slip"),
    ):
        with pytest.raises(InputError, match="fits https://.*, https://.*Write the IRI"):
            attempt()
    assert (batches("ex:supplier=S1"), batches("b:supplier=S1")) == (["B1"], ["B2", "B3"])
    plant.import_lineage(write("more.csv", "id,kind,parent,supplier\nB5,batch,,S1\n"))
    assert (batches("supplier=S1"), batches("ex:supplier=S1")) == (["B5"], ["B1"])


def test_a_class_and_a_property_that_differ_by_case(plant, rdf):
    rdf("".join(f'ex:B{n} ex:feedLot "P{n}" .' for n in range(1, 5)))
    for name, first in (("FeedLot", "F"), ("feedLot", "P")):
        plant.train("m", group_by=name, **QUICK)
        assert {row.group[0] for row in plant.model_rows("m")} == {first}


def test_a_property_that_ties_folds_raises_an_alarm(plant, rdf):
    plant.train("m", group_by="supplier", **QUICK)
    assert "due for revalidation" in rdf('ex:B2 ex:supplier "S1" .').notes[-1]


def test_shapes_follow_the_hierarchy_as_it_stands(plant, turtle, column):
    ask = f"SELECT ?id {{ ?lot a/rdfs:subClassOf+ <{EX}RawLot> ; st:id ?id }}"
    wants = "ex:t sh:targetClass st:Batch ; sh:property [ sh:path prov:wasDerivedFrom ; sh:class ex:RawLot ] ."  # fmt: skip  # noqa: E501
    rules = turtle(RULE + wants, "rules.ttl")
    first = plant.gate("cal", shapes=rules)
    assert {v.row[:2] for v in first.violations} == {"B4"}
    plant.train("m", **QUICK)
    assert len(column(plant, ask)) == 6
    assert column(plant, "descendants", "ex:RawLot", "id").count("m") == 1

    change = plant.correct("ex:FeedLot", subClassOf="st:MaterialLot", reason="Not raw")
    assert change.models == plant.impact("ex:FeedLot").models != []
    assert plant.show("m").standing == plant.show(first.iri).standing == "affected"
    assert plant.gate("cal", shapes=rules).admitted == 0
    assert not column(plant, ask)
    assert plant.verify().ok

    plant.withdraw(statement(plant, "ex:FeedLot", "subClassOf"), reason="Undo")
    plant.correct(change.old.removeprefix(plant.base).replace("/", ":"), reason="Restore")
    assert len(column(plant, ask)) == 6
    assert plant.verify().ok


def test_a_nodes_class_is_corrected_but_not_its_kind(plant, rdf, batches, column, head):
    column(plant, "SELECT ?s { ?s a st:Term }")
    rdf("ex:MediumLot rdfs:subClassOf ex:RawLot . ex:Pool rdfs:subClassOf st:Batch .")
    plant.correct("ex:F1", type="ex:MediumLot", reason="Mislabelled")
    plant.withdraw(statement(plant, "F2", "#type"), reason="Unknown")
    assert "stays so" in rdf(PLANT).notes[0]
    assert (batches("type=MediumLot"), batches("type!=RawLot")) == (["B1"], ["B2"])
    before = head()
    for node, change in (("F1", {"type": "ex:Pool"}), ("ex:RawLot", {"subClassOf": "st:Batch"})):
        with pytest.raises(ConflictError, match="a st:Batch, and a node keeps its kind"):
            plant.correct(node, change, reason="No")
    with pytest.raises(InputError, match="Give an IRI or a prefixed name"):
        plant.correct("F1", type="Pool", reason="No")
    assert head() == before
    column(plant, "SELECT ?s { ?s a st:Term }")
    assert plant.verify().ok


def test_a_graph_caught_up_step_by_step_is_a_fresh_one(plant, turtle):
    plant.add_shapes(turtle(RULE.replace("3", "9"), "rules.ttl"))
    plant.train("m", group_by="supplier", **QUICK)
    rng, graph, seen = random.Random(0), set(), 0
    for step in range(25):
        lot, name = f"F{rng.randint(1, 6)}", rng.choice(["ex:RawLot", "ex:FeedLot", "ex:Other"])
        facts = [s.label for s in plant.records.every(Statement) if not s.alias]
        attempt = rng.choice(
            [
                partial(plant.correct, lot, type=name),
                partial(plant.correct, lot, supplier=f"S{step}"),
                partial(plant.correct, rng.choice(["ex:RawLot", "ex:FeedLot"]), subClassOf=name),
                partial(plant.correct, "B1-0:glucose", analyser=f"A{step % 2}"),
                partial(rng.choice([plant.withdraw, plant.correct]), rng.choice(facts)),
            ]
        )
        with suppress(InputError):
            attempt(reason="At random")
        view = plant.records.frozen()
        for lapsed, new in changes(view, seen):
            graph = graph.difference(lapsed).union(new)
        assert graph == {triple for _, new in changes(view, 0) for triple in new}, step
        seen = view.upto
    assert len(plant.list("alarms")) > 5


def test_a_class_reaches_nodes_that_an_earlier_release_typed(trained, rdf, batches, column):
    with trained.writing() as writer:
        lot = writer.add(Lot(id="F1")).key
        writer.add(Edge.between("batch/B1", lot))
        id = Statement.of(lot, TYPE, f"<{EX}FeedLot>", None).id
        writer.add(Statement(id=id, subject=lot, predicate=TYPE, value=f"<{EX}FeedLot>"))
    column(trained, "SELECT ?s { ?s a st:Term }")
    rdf(CLASSES + "ex:F1 a st:MaterialLot, ex:FeedLot .")
    assert batches("RawLot=F1") == ["B1"]
    assert trained.withdraw(statement(trained, "ex:FeedLot", "subClassOf"), reason="Wrong").models
    column(trained, "SELECT ?s { ?s a st:Term }")
    assert trained.verify().ok


def test_what_an_ontology_may_not_do(lab, rdf):
    notes = rdf("""ex:A rdfs:subClassOf ex:B, [ a owl:Restriction ] . ex:B rdfs:subClassOf ex:A .
        ex:p a owl:ObjectProperty ; rdfs:domain ex:A . st:Batch rdfs:subClassOf ex:A .""").notes
    assert "classes without an IRI, rdfs:domain" in notes[1]
    assert [term["id"] for term in lab.list("terms")] == [f"{EX}A", f"{EX}B", f"{EX}p"]
    notes = rdf("""ex:Hplc rdfs:subClassOf st:ReferenceValue . ex:B1 a st:Batch .
        ex:r a ex:Hplc ; st:measuredOn ex:B1 ; st:analyte "t" ; qudt:value 1 .""").notes
    assert notes == [f"Reference values are stored without their classes {EX}Hplc."]
    with pytest.raises(InputError, match="no node of a class"):
        rdf("ex:x a ex:A .")
    with pytest.raises(InputError, match="source facts only"):
        rdf("ex:Mine rdfs:subClassOf st:Model . ex:m a ex:Mine .")


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"type": "ex:RawLott"}, "no class ex:RawLott. Did you mean .*RawLot"),
        ({"ex:purity": "9x"}, "Give a value of that type"),
        ({"ex:until": "2026-13-01"}, "Give a value of that type"),
    ],
)
def test_a_mistyped_correction_is_refused(plant, rdf, caplog, change, words):
    rdf('ex:F1 ex:purity 96.5 ; ex:until "2026-01-01"^^<http://www.w3.org/2001/XMLSchema#date> .')
    with pytest.raises(InputError, match=words):
        plant.correct("ex:F1", change, reason="Misread")
    assert not caplog.records


def test_a_query_knows_the_prefixes_of_imported_files(plant):
    assert plant.query("ASK { ?lot a ex:FeedLot }")["boolean"]
