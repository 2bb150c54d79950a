import numpy as np
import pytest
import rdflib
from pyoxigraph import RdfFormat, parse
from rdflib.namespace import SH

from spectrail.errors import InputError, TimeLimitError
from spectrail.kg.gate import verdicts as gate_module
from spectrail.kg.gate.engines import ENGINES, choose_engine, validate
from spectrail.kg.gate.shapes import built_in
from spectrail.kg.vocabulary.terms import PREFIXES
from spectrail.kg.vocabulary.units import (
    AMOUNT_CONCENTRATION,
    MASS_CONCENTRATION,
    convert,
    unit_table,
)
from spectrail.workflows.calibration.gating import GateError

HEADER = "".join(
    f"@prefix {name}: <{iri}> .\n" for name, iri in {**PREFIXES, "ex": "urn:x:"}.items()
)
INSTALLED = sorted({choose_engine(None), ENGINES[1]})
FAULTS = {
    "no reference": ({"assays": []}, "no glucose reference"),
    "unlike replicates": ({"assays": ["2,g/L", "<1,g/L"]}, "cannot be averaged"),
    "discordant replicates": ({"assays": ["4,g/L", "90,g/L"]}, "far from the others"),
    "too dense": ({"assays": ["5000000,g/L"]}, "more than a volume can hold"),
    "censored": ({"assays": ["<0.05,g/L"]}, "reported as <0.05"),
    "no unit": ({"assays": ["2,"]}, "has no unit"),
    "wrong unit": ({"assays": ["128,ng/mg"]}, "128 ng/mg, which does not convert"),
    "negative": ({"assays": ["-0.5,g/L"]}, "cannot be negative"),
    "negative replicate": ({"assays": ["-1,g/L", "3,g/L"]}, "cannot be negative"),
    "more than the whole": ({"assays": ["150,%"]}, "more than the whole"),
    "flat": ({"values": [0.1] * 60}, "is flat"),
    "hole": ({"values": [*range(59), np.nan]}, "missing or infinite"),
    "no batch": ({"batch": None}, "from no batch"),
    "other axis": ({"shift": 1.0}, "is not the axis"),
    "other axis unit": ({"axis_unit": "nm"}, "its axis unit is"),
}


@pytest.fixture
def plant(lab, toy, write):
    """Make the set `s`, with one row for each change from a sound one."""

    def plant(changes):
        lines = []
        for number, change in enumerate(changes):
            lab.import_spectra(
                np.array(change.get("values", toy.scan(2, number)), float),
                axis=toy.axis + change.get("shift", 0),
                axis_unit=change.get("axis_unit", "cm-1"),
                id=f"r{number}",
                batch=change.get("batch", f"B{number % 4}"),
            )
            lines += (f"r{number},glucose,{a}" for a in change.get("assays", [f"{number},g/L"]))
        lab.import_references(write("r.csv", "\n".join(["sample,analyte,value,unit", *lines])))
        lab.create_set("s", analyte="glucose")
        return lab

    return plant


@pytest.fixture
def shapes(write):
    return lambda text, name="rules.ttl": write(name, HEADER + text)


@pytest.mark.parametrize("engine", INSTALLED)
@pytest.mark.parametrize("fault", FAULTS)
def test_each_fault_is_a_sentence_about_its_row(plant, fault, engine):
    change, words = FAULTS[fault]
    result = plant([{}, {}, change, {}]).gate("s", engine=engine)
    assert (result.conforms, result.rows, result.admitted) == (False, 4, 3)
    assert {violation.row for violation in result.violations} == {"r2"}
    assert any(v.message.startswith("Row r2: ") and words in v.message for v in result.violations)


def test_the_engines_agree_across_chunks(plant, shapes, monkeypatch):
    monkeypatch.setattr(gate_module, "CHUNK_ROWS", 7)
    rng, faults = np.random.default_rng(5), [change for change, _ in FAULTS.values()]
    changes = [
        {} if rng.random() < 0.6 else rng.choice(faults) | rng.choice(faults) for _ in range(60)
    ]
    lab = plant(changes)
    lab.add_shapes(
        shapes(
            "[] sh:targetClass st:ReferenceValue ; "
            "sh:property [ sh:path qudt:value ; sh:maxExclusive 55 ] ."
        )
    )
    first, *others = (lab.gate("s", engine=engine) for engine in INSTALLED)
    assert all(other.violations == first.violations for other in others)
    expected = {f"r{n}" for n, change in enumerate(changes) if change or n >= 55}
    assert {violation.row for violation in first.violations} == expected


@pytest.mark.parametrize("engine", INSTALLED)
def test_engines_pass_the_w3c_core_cases(shared, engine):
    def text(url):
        quads = parse(path=url.removeprefix("file://"), format=RdfFormat.TURTLE, base_iri=url)
        return "".join(f"{quad} .\n" for quad in quads)

    tests, wrong = rdflib.Namespace("http://www.w3.org/ns/shacl-test#"), []
    files = list((shared / "w3c-shacl/tests/core").glob("[np]*/*[0-9].ttl"))
    for file in files:
        case = rdflib.Graph().parse(file)
        data, rules = (
            str(next(case.objects(None, p))) for p in (tests.dataGraph, tests.shapesGraph)
        )
        report = rdflib.Graph().parse(data=validate(engine, text(rules), text(data)), format="nt")
        if len(list(report.objects(None, SH.result))) != len(list(case.objects(None, SH.result))):
            wrong.append(file.name)
    assert len(files) > 70
    # rdflib reads "1"^^xsd:boolean as true, which this case tells apart.
    assert set(wrong) <= {"uniqueLang-002.ttl"}


@pytest.mark.parametrize("engine", INSTALLED)
@pytest.mark.parametrize("number", ["NaN", "INF"])
def test_the_shapes_refuse_what_is_not_finite(engine, number):
    st, node = "https://w3id.org/spectrail#", "<urn:r>"
    data = (
        f"{node} <{rdflib.RDF.type}> <{st}ReferenceValue> .\n"
        f'{node} <http://qudt.org/schema/qudt/value> "{number}"^^<{rdflib.XSD.double}> .\n'
    )
    assert b"shapes#HasNumber" in validate(engine, built_in("calibration"), data)


def test_out_of_specification_samples_pass(plant):
    assert plant([{}, {"assays": ["900,g/L"]}, {"assays": ["0,mg/mL"]}]).gate("s").conforms


def test_replicates_near_zero_may_differ_manyfold(plant):
    assert plant([{"assays": ["0.01,g/L", "0.2,g/L"]}, {}, {}, {}]).gate("s").conforms


def test_every_concentration_has_the_same_upper_bound(lab, table, write):
    limits = {MASS_CONCENTRATION: (5, "g/mL"), AMOUNT_CONCENTRATION: (100, "mol/L")}
    units = [unit for unit in unit_table() if unit.family in limits]
    lines = [
        f"{side}{n},a,{convert(*limits[unit.family], unit.symbol) * factor},{unit.symbol}"
        for n, unit in enumerate(units)
        for side, factor in (("under", 0.99), ("over", 1.01))
    ]
    lab.import_spectra(table([{"id": line.split(",")[0]} for line in lines]))
    lab.import_references(write("r.csv", "\n".join(["sample,analyte,value,unit", *lines, ""])))
    lab.create_set("s", analyte="a")
    dense = {v.row for v in lab.gate("s").violations if "volume can hold" in v.message}
    assert dense == {f"over{n}" for n in range(len(units))}


def test_the_standard_report_is_stored(plant):
    lab = plant([{}, {}, FAULTS["flat"][0]])
    graph = rdflib.Graph().parse(data=lab.show(lab.gate("s").iri, format="turtle"))
    (report,) = graph.subjects(rdflib.RDF.type, SH.ValidationReport)
    assert graph.value(report, SH.conforms).toPython() is False
    assert str(graph.value(graph.value(report, SH.result), SH.focusNode)).endswith("spectrum/r2")


def test_training_takes_rejected_rows_out_only_for_a_reason(plant):
    lab = plant([*[{}] * 12, FAULTS["wrong unit"][0]])
    with pytest.raises(GateError, match="Row r12") as refusal:
        lab.train("m", set="s")
    assert refusal.value.result.admitted == 12
    with pytest.raises(InputError, match="needs a reason"):
        lab.train("m", set="s", exclude_rejected=True, reason=" ")
    assert lab.list("model") == []
    model = lab.train("m", set="s", exclude_rejected=True, reason="Wrong assay", components=1)
    assert (model.excluded, model.exclusion_reason, model.rows) == (["r12"], "Wrong assay", 12)
    assert len(lab.query("training-rows", "m")["results"]["bindings"]) == 12


def test_stored_shapes_bind_and_tried_ones_do_not(stocked, shapes):
    file = shapes(
        'ex:S sh:targetClass st:Batch ; sh:property [ sh:path st:id ; sh:pattern "[^2]$" ] .'
    )
    tried = stocked.gate("cal", shapes=file)
    assert {violation.row for violation in tried.violations} == {f"B2-{n}" for n in range(5)}
    assert "(batch B2): st:id is B2, which breaks sh:pattern" in tried.violations[0].message
    assert stocked.gate("cal").conforms
    stored = stocked.add_shapes(file)
    assert not stocked.add_shapes(file).created
    with pytest.raises(GateError):
        stocked.train("m", set="cal")
    assert stored.iri in stocked.train("m", set="cal", exclude_rejected=True, reason="Rule").shapes
    stocked.withdraw("shapes:rules", reason="Too strict")
    assert stocked.gate("cal").conforms


@pytest.mark.parametrize("engine", INSTALLED)
def test_a_rule_across_rows_sees_them_all(stocked, shapes, engine, monkeypatch):
    monkeypatch.setattr(gate_module, "CHUNK_ROWS", 3)
    file = shapes(
        '''ex:Few sh:targetClass st:Instrument ;
            sh:property [ sh:path [ sh:inversePath st:instrument ] ; sh:minCount 20 ] .
        ex:Top sh:targetClass st:ReferenceValue ; sh:sparql [ sh:message "it is the highest." ;
            sh:select """SELECT $this WHERE { $this <http://qudt.org/schema/qudt/value> ?v
                FILTER NOT EXISTS { ?o <http://qudt.org/schema/qudt/value> ?w FILTER(?w > ?v) }
            }""" ] .'''
    )
    result = stocked.gate("cal", shapes=file, engine=engine)
    assert [violation.message for violation in result.violations] == [
        "Row B4-4: it is the highest."
    ]


@pytest.mark.parametrize("engine", INSTALLED)
def test_a_value_on_a_decimal_limit_passes(stocked, shapes, engine):
    rule = "[] sh:targetClass st:ReferenceValue ; sh:property [ sh:path qudt:value ; {} ] ."
    on_limits = shapes(rule.format("sh:minInclusive 1.1 ; sh:maxInclusive 5.4"))
    assert stocked.gate("cal", shapes=on_limits, engine=engine).conforms
    inside = shapes(rule.format("sh:maxInclusive 5.39"))
    assert stocked.gate("cal", shapes=inside, engine=engine).admitted == 19


@pytest.mark.parametrize("target", ["st:Material", "ex:Thing"])
def test_a_shape_on_a_superclass_applies(stocked, shapes, target):
    file = shapes(
        f"st:Batch rdfs:subClassOf ex:Thing . [] sh:targetClass {target} ; "
        "sh:property [ sh:path attr:site ; sh:minCount 1 ] ."
    )
    assert stocked.gate("cal", shapes=file).admitted == 0


def test_a_warning_does_not_block(stocked, shapes):
    file = shapes(
        "[] sh:targetClass st:Spectrum ; "
        "sh:property [ sh:path st:acquiredAt ; sh:minCount 1 ; sh:severity sh:Warning ] ."
    )
    result = stocked.gate("cal", shapes=file)
    assert (result.conforms, len(result.warnings)) == (True, 20)


def test_shapes_that_select_nothing_fail_and_cannot_be_excluded(stocked, shapes):
    file = shapes("[] sh:targetClass ex:spectrum ; sh:property [ sh:path st:id ; sh:minCount 1 ] .")
    assert "nothing was checked" in stocked.gate("cal", shapes=file).violations[0].message
    stocked.add_shapes(file)
    with pytest.raises(GateError):
        stocked.train("m", set="cal", exclude_rejected=True, reason="Try")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "nothing would be checked"),
        ("[] sh:targetClass st:Model ; sh:nodeKind sh:IRI .", "nothing would be checked"),
        ("[] sh:targetClass st:spectrum .", "Did you mean st:Spectrum"),
        ("[] sh:targetClass st:Batch ; sh:path prov:derivedFrom .", "prov:wasDerivedFrom"),
        ("[] sh:targetClass st:Batch ; sh:path st:id ; sh:mincount 1 .", "sh:minCount"),
        ("ex:o owl:imports <urn:x> . [] sh:targetClass st:Batch .", "owl:imports"),
        ("[] sh:targetClass st:Batch ; sh:path st:id ; sh:minCount 'one' .", "cannot be run"),
        (
            "[] sh:targetClass st:Batch ; sh:sparql [ sh:select "
            "'SELECT $this { SERVICE <urn:x> { $this ?p ?o } }' ] .",
            "SERVICE",
        ),
    ],
)
def test_shapes_that_could_not_work_are_refused(lab, shapes, text, cause):
    with pytest.raises(InputError, match=cause):
        lab.add_shapes(shapes(text))
    assert lab.list("shapes") == []


def test_runaway_shapes_end_at_the_limit(stocked, shapes):
    file = shapes(
        "[] sh:targetClass st:Batch ; sh:sparql [ sh:select 'SELECT $this { $this ?p ?o . "
        "?a ?b ?c . ?d ?e ?f . ?g ?h ?i . "
        "FILTER(STR(?c) = CONCAT(STR(?f), STR(?i), STR(?o))) }' ] ."
    )
    with pytest.raises(TimeLimitError):
        stocked.gate("cal", shapes=file, time_limit=2)


@pytest.mark.parametrize("engine", INSTALLED)
def test_a_row_of_another_signal_kind_is_rejected(lab, table, engine):
    signals = ["%T", "Absorbance", "ABSORBANCE", "log(1/R)", "counts", "", "% reflectance"]
    rows = [{"id": n, "signal": signal, "glucose [g/L]": n} for n, signal in enumerate(signals)]
    lab.import_spectra(table(rows))
    lab.create_set("s", analyte="glucose")
    violations = lab.gate("s", engine=engine).violations
    assert [violation.row for violation in violations] == ["0", "6"]
    assert "is transmittance, and the set's are absorbance" in violations[0].message
