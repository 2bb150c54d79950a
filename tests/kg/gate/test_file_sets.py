"""Sets that exist only as RDF, most of them variations on the manual's example."""

import gzip
import json
import re
import socket
from pathlib import Path

import pytest
import rdflib

from spectrail import InputError, LimitError, Workspace
from spectrail.kg.gate import file_sets
from spectrail.workflows.calibration import gating

PAGE = (Path(__file__).resolve().parents[3] / "docs/repeating-the-gate.md").read_text("utf-8")
EXAMPLE, SENTENCE = (re.search(rf"```{k}\n(.*?)\n```", PAGE, re.S)[1] for k in ("turtle", "text"))
SOUND = EXAMPLE.replace("-0.3", "3")
ASSAY = '[] a st:ReferenceValue ; st:measuredOn lab:day-1 ; st:analyte "{}" ; qudt:value {} ; '
IN_GRAMS = "qudt:hasUnit unit:GM-PER-L ."


@pytest.fixture
def judged(turtle, in_process):
    """Judge the sound example, with the first `old` replaced by `new`, and `more` added."""

    def judged(old="", new="", more="", on=Workspace, **options):
        assert old in SOUND
        return on.gate_data(turtle(SOUND.replace(old, new, 1) + more, "set.ttl"), **options)

    return judged


def test_the_example_needs_no_workspace(tmp_path, write, cli, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write("trial.ttl", EXAMPLE)
    result = cli("gate", "--data", "trial.ttl", status=1)
    assert (result["rows"], result["admitted"], result["iri"]) == (2, 1, None)
    assert [v["message"][: len(SENTENCE)] for v in result["violations"]] == [SENTENCE]
    assert [file.name for file in tmp_path.iterdir()] == ["trial.ttl"]


@pytest.mark.parametrize(("syntax", "ending"), [("nt", "nt"), ("json-ld", "jsonld")])
def test_each_syntax_gives_the_same(write, in_process, syntax, ending):
    text = rdflib.Graph().parse(data=EXAMPLE).serialize(format=syntax)
    first, other = (
        Workspace.gate_data(write(*f)) for f in (("a.ttl", EXAMPLE), (f"a.{ending}", text))
    )
    assert other == first


@pytest.mark.parametrize(
    ("old", "new", "more", "words"),
    [
        ("st:finite true ;", "", "", "must state one st:finite"),
        ("st:finite true", "st:finite true, false", "", "must state one st:finite"),
        ("st:finite true", "st:finite false", "", "missing or infinite"),
        ("st:flat false ;", "", "", "must state one st:flat"),
        ('; st:axisHash "400 to 1800 by 2"', "", "", "must state one st:axisHash"),
        ("by 2", "by 4", 'lab:trial st:axisHash "400 to 1800 by 2" .', "is not the axis"),
        ("lab:day-1 a st:Sample ;", "lab:day-1", "", "type that as st:Sample"),
        ("; prov:wasDerivedFrom lab:B1", "", "st:Sample rdfs:subClassOf st:Batch .", "no batch"),
        ('day-1 ; st:analyte "glucose"', 'day-1 ; st:analyte "lactate"', "", "no glucose ref"),
        ('day-1 ; st:analyte "glucose"', "day-1", "", "no glucose reference"),
        ("", "", "lab:trial prov:hadMember lab:assay-2 .", "no glucose reference"),
        ("", "", "lab:scan-1 a st:CalibrationRow .", "no glucose reference"),
        ("", "", "lab:scan-1 st:reference lab:assay-2 .", "not st:measuredOn its sample"),
        ("qudt:value 4.2 ;", "", "", "not as a finite number"),
        ("4.2", '"4.2"', "", "reported as the text '4.2'"),
        ("4.2", '"NaN"^^xsd:double', "", "reported as NaN"),
        ("4.2", "4.2, 4.3", "", "reported as 4.2 and 4.3"),
        ("4.2 ; qudt:hasUnit unit:GM-PER-L", "4.2", "", "has no unit"),
        ("unit:GM-PER-L", "unit:PERCENT", f"lab:trial {IN_GRAMS}", "does not convert"),
        ("4.2", "-1", "lab:assay-1 st:unitFamily st:Temperature .", "cannot be negative"),
        ("4.2", "9000", 'lab:assay-1 st:unitSymbol "mg/L" .', "more than a volume"),
        ("", "", ASSAY.format("glucose", 90) + IN_GRAMS, "cannot be averaged"),
        ("", "", ASSAY.format("glucose", "1e308") + IN_GRAMS, "cannot be averaged"),
    ],
)
def test_a_fault_or_a_lack_rejects_its_row(judged, old, new, more, words):
    result = judged(old, new, more)
    assert (result.conforms, {v.row for v in result.violations}) == (False, {"scan-1"})
    assert any(words in violation.message for violation in result.violations), result.violations
    assert "must state" not in words or len(result.violations) == 1


def test_replicates_are_averaged_and_other_analytes_left_alone(judged, turtle):
    more = ASSAY.format("Glucose", 440) + 'qudt:hasUnit "mg/dL" . '
    more += ASSAY.format("lactate", -1) + IN_GRAMS
    assert judged(more=more).conforms
    rule = "[] sh:targetClass st:Spectrum ; sh:path (st:reference qudt:value) ; sh:maxInclusive 4 ."
    (violation,) = judged(more=more, shapes=turtle(rule)).violations
    assert "is 4.3," in violation.message


def test_own_classes_and_equal_names_of_two_sites(judged):
    more = """ex:Scan rdfs:subClassOf st:Spectrum . lab:trial prov:hadMember ex:scan-1 .
        ex:scan-1 a ex:Scan ; st:sample lab:day-1 ; st:finite true ; st:flat true ;
            st:axisHash "400 to 1800 by 2" . ex:spare a st:Spectrum ."""
    result = judged(more=more)
    assert (result.rows, result.admitted) == (3, 2)
    assert [v.row for v in result.violations] == ["http://example.org/scan-1"]
    assert "no members of the set: spare" in result.notes[0]


def test_a_workspace_lends_its_shapes_and_stores_nothing(judged, lab, turtle):
    path = "(prov:wasGeneratedBy attr:hours)"
    lab.add_shapes(turtle(f"[] sh:targetClass st:Batch ; sh:path {path} ; sh:maxInclusive 99 ."))
    more, before = "lab:B1 prov:wasGeneratedBy [ a st:Run ; attr:hours 100 ] .", lab.verify().head
    result = judged(more=more, on=lab)
    assert result.admitted == 0 and "Row scan-1 (batch B1)" in result.violations[0].message
    assert judged(more=more).conforms and lab.verify().head == before


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        (SOUND, "", "has no nodes of the class st:CalibrationSet"),
        ("lab:B1 a st:Batch", "lab:B1 a st:CalibrationSet", "has 2 nodes"),
        ('st:analyte "glucose" ;', "", "has no st:analyte"),
        ("prov:hadMember lab:scan-1, lab:scan-2", "", "has no rows"),
        ("lab:scan-2 .", "lab:scan-3 .", "scan-3> is no st:Spectrum"),
        ("unit:GM-PER-L", "unit:FT", "assay-1>: The unit"),
        ("prov:wasDerivedFrom", "prov:derivedFrom", "nearest term is prov:wasDerivedFrom"),
        ("4.2 ;", "4.2 4 ;", "not valid Turtle"),
    ],
)
def test_a_file_that_is_no_set_is_refused(judged, old, new, words):
    with pytest.raises(InputError, match=words):
        judged(old, new)


def test_a_remote_context_is_not_fetched(write):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        context = f"http://127.0.0.1:{listener.getsockname()[1]}/context"
        with pytest.raises(InputError, match="not valid JSON-LD"):
            Workspace.gate_data(write("set.jsonld", json.dumps({"@context": context})))
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()


def test_limits(judged, tmp_path, monkeypatch):
    monkeypatch.setattr(file_sets, "MAX_ANCESTORS", 3)
    with pytest.raises(LimitError, match="ancestors"):
        judged()
    monkeypatch.setattr(gating, "MAX_SET_BYTES", 600)
    (packed := tmp_path / "set.ttl.gz").write_bytes(gzip.compress(SOUND.encode()))
    for file in (packed, tmp_path / "set.ttl"):
        with pytest.raises(LimitError, match="Split the set"):
            Workspace.gate_data(file)


def test_the_form_shows_the_findings(lab, client_for, in_process):
    client, html = client_for(lab), {"Accept": "text/html"}
    assert "/app/run/gate_data" in client.get("/app/sets", headers=html).text
    page = client.post("/app/run/gate_data", files={"data": ("a.ttl", EXAMPLE)}, headers=html)
    while "<progress" in page.text:
        page = client.get(page.url, headers=html)
    assert "an amount cannot be negative" in page.text
    assert "/records/spectrum/scan-2" not in page.text


def test_a_workspace_lends_its_classes(judged, lab, turtle):
    lab.import_rdf(turtle("ex:Draw rdfs:subClassOf st:Sample .", "classes.ttl"))
    typed = "day-1 a st:Sample", "day-1 a ex:Draw"
    assert judged(*typed, on=lab).conforms and not judged(*typed).conforms


def test_a_value_that_is_no_number_has_one_fault(judged):
    (violation,) = judged("4.2", '"4,2"').violations
    assert "reported as the text '4,2'" in violation.message
