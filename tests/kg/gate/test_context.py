"""What a rule sees around its rows, and what its targets select."""

import zipfile

import numpy as np
import pytest
from scipy.stats import norm

from spectrail import Workspace

PLANT = """
ex:A a st:Batch ; prov:wasGeneratedBy ex:run-a ; prov:wasDerivedFrom ex:medium .
ex:B a st:Batch ; prov:wasGeneratedBy ex:run-b ; prov:wasDerivedFrom ex:medium .
ex:C a st:Batch .
ex:other a st:Batch ; prov:wasGeneratedBy ex:run-other ; attr:product "insulin" .
ex:medium a st:MaterialLot . ex:feed a st:MaterialLot .
ex:run-a a st:Run ; attr:contaminated "yes" ; prov:used ex:tank-1, ex:medium .
ex:run-b a st:Run ; prov:used ex:tank-2, ex:feed .
ex:run-other a st:Run ; attr:contaminated "yes" ; prov:used ex:tank-2 .
ex:tank-1 a st:Vessel ; attr:litres "50" .
ex:tank-2 a st:Vessel ; attr:litres "2000" .
ex:tote a st:Vessel ; attr:litres "1000" ; ex:held ex:C .
ex:probe a st:Instrument ; attr:laser "785" .
[] a st:ReferenceValue ; st:measuredOn ex:feed ; st:analyte "endotoxin" ; qudt:value 90e0 .
"""
BATCHES = "sh:targetClass st:Batch"
REFERENCES = "sh:targetClass st:ReferenceValue"


@pytest.fixture
def plant(lab, turtle, tmp_path, in_process):
    lab.import_rdf(turtle(PLANT, "plant.ttl"))
    (tmp_path / "lactate.csv").write_text("sample,lactate [g/L]\nr1,50\nr2,0.5\n")
    lab.import_references(tmp_path / "lactate.csv")
    return lab


def along(path, constraint):
    return f"sh:property [ sh:path {path} ; {constraint} ]"


def back(predicate):
    return f"[ sh:inversePath {predicate} ]"


@pytest.mark.parametrize(
    ("path", "constraint", "rows"),
    [
        ("prov:wasGeneratedBy attr:contaminated", "sh:maxCount 0", "12"),
        ("prov:wasGeneratedBy prov:used attr:litres", "sh:maxInclusive 100", "34"),
        (f"{back('ex:held')} attr:litres", "sh:maxCount 0", "56"),
        (
            f"prov:wasGeneratedBy prov:used {back('prov:used')} {back('prov:wasGeneratedBy')} "
            "attr:product",
            "sh:maxCount 0",
            "34",
        ),
        (
            f"prov:wasGeneratedBy prov:used {back('st:measuredOn')} qudt:value",
            "sh:maxCount 0",
            "34",
        ),
    ],
)
def test_a_path_reaches_runs_vessels_and_beyond(plant, rejects, path, constraint, rows):
    assert rejects(along(f"({path})", constraint), BATCHES) == rows


def test_a_query_reaches_them_too(plant, rejects, sparql):
    run = "$this st:sample/prov:wasDerivedFrom/prov:wasGeneratedBy ?run"
    assert rejects(sparql(f"{run} . ?run attr:contaminated ?any")) == "12"
    assert rejects(sparql("$this st:instrument/attr:laser ?nm FILTER(?nm > 600)")) == "123456"
    assert (
        rejects(sparql("$this st:sample ?s . ?a st:measuredOn ?s ; st:analyte 'lactate'")) == "12"
    )
    source = "$this st:sample/^st:measuredOn/st:sourceFile/st:fileName 'lactate.csv'"
    assert rejects(sparql(source)) == "12"
    nested = f"sh:node [ {sparql('$this qudt:value ?v FILTER(?v > 10)')} ]"
    assert rejects(along(f"(st:sample {back('st:measuredOn')})", nested)) == "1"


def test_a_run_or_vessel_at_fault_rejects_its_own_rows(plant, rejects, turtle):
    clean = along("attr:contaminated", "sh:maxCount 0")
    assert rejects(clean, "sh:targetClass st:Run") == "12"
    assert rejects(clean, "sh:targetSubjectsOf attr:contaminated") == "12"
    assert rejects(clean, "sh:targetObjectsOf prov:wasGeneratedBy") == "12"
    small = along("attr:litres", "sh:maxInclusive 100 ; sh:message 'it holds {attr:litres} L.'")
    result = plant.gate("s", shapes=turtle(f"[] sh:targetClass st:Vessel ; {small} ."))
    assert [violation.message for violation in result.violations[::2]] == [
        "Row r3 (vessel tank-2): it holds 2000 L.",
        "Row r5 (vessel tote): it holds 1000 L.",
    ]


def test_what_surrounds_the_rows_is_not_judged_in_their_place(plant, rejects, sparql):
    everything = along(f"({back('st:measuredOn')} prov:used {back('prov:used')})", "sh:maxCount 0")
    wide = f"ex:Wide sh:targetClass st:Sample ; {everything} ."
    assert rejects(along("qudt:value", "sh:maxInclusive 5"), REFERENCES, wide) == "6"
    assert rejects(along("attr:product", "sh:maxCount 0"), BATCHES, wide) == ""
    for target in ("sh:targetSubjectsOf st:id", "sh:targetClass prov:Entity"):
        assert rejects(along("st:id", "sh:not [ sh:pattern '^(tank|run)' ]"), target, wide) == ""
    highest = "$this qudt:value ?v FILTER NOT EXISTS { ?o qudt:value ?w FILTER(?w > ?v) }"
    assert rejects(sparql(highest), REFERENCES, wide) == "6"


def test_a_withdrawn_assay_is_not_seen(plant, rejects):
    rule = along(f"(st:sample {back('st:measuredOn')} qudt:value)", "sh:maxInclusive 10")
    assert rejects(rule) == "1"
    before = plant.list("gate")[-1]["iri"]
    plant.withdraw("r1:lactate", reason="Wrong vial")
    assert rejects(rule) == ""
    assert plant.replay(before).matches


def test_a_rule_sees_what_a_reference_was_computed_from(lab, rejects):
    times = np.linspace(0, 20, 1001)
    lab.create_integration_method("assay", windows={"sugar": (7, 9)})
    for name, area in {"low": 10, "middle": 40, "high": 80, "r1": 20, "r2": 60}.items():
        noise = np.random.default_rng(area).normal(0, 0.02, len(times))
        lab.import_spectra(
            area * norm.pdf(times, 8, 0.15) + noise,
            axis=times,
            axis_unit="min",
            technique="chromatogram",
            id=f"hplc-{name}",
            sample=name,
        )
    (file := lab.directory / "known.csv").write_text(
        "sample,sugar [g/L]\nlow,1\nmiddle,4\nhigh,8\n"
    )
    lab.import_references(file)
    lab.create_curve("day", ["hplc-low", "hplc-middle", "hplc-high"], method="assay", unit="g/L")
    lab.quantify(["hplc-r1", "hplc-r2"], curve="day")
    lab.create_set("s", analyte="sugar", where="technique=raman", referenced_only=True)
    peaks = "(prov:wasDerivedFrom prov:wasDerivedFrom st:peakArea)"
    assert rejects(along(peaks, "sh:maxInclusive 30"), REFERENCES) == "2"
    far = along("[ sh:oneOrMorePath prov:wasDerivedFrom ]", "sh:minCount 9")
    trace = f"ex:T {REFERENCES} ; {far} ."
    assert rejects(along("st:technique", "sh:hasValue 'raman'"), more=trace) == ""


def test_a_crate_holds_what_its_rules_read_and_no_other_product(plant, turtle, tmp_path):
    def exported(name, **shapes):
        file = plant.export(plant.gate("s", **shapes).iri, tmp_path / name).file
        assert Workspace.replay_crate(file).matches
        with zipfile.ZipFile(file) as crate:
            return crate.read("graph.ttl")

    assert b"insulin" not in exported("plain.zip")
    path = f"prov:wasGeneratedBy prov:used {back('prov:used')} {back('prov:wasGeneratedBy')}"
    rule = along(f"({path} attr:product)", "sh:maxCount 0")
    assert b"insulin" in exported("rule.zip", shapes=turtle(f"[] {BATCHES} ; {rule} ."))
