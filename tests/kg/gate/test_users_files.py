"""Shapes as users write them, on the demo's test set. Verdicts come from its CSV files."""

from datetime import UTC, datetime, timedelta
from pathlib import Path

import pandas as pd
import pytest

import spectrail
from spectrail import Workspace
from spectrail.errors import InputError
from spectrail.workflows.demo.files import write_demo_files

NOW = datetime.now(UTC)  # about when the rows are recorded

# The rows that each file rejects, as a condition on the table.
REJECTED = {
    "hours > 100": """component sq_PATH sq_attr_num sq_basic sq_cast sq_cast_float sq_limit sq_msg
        sq_star warn_on_node""",
    "hours > 100000": "attr_numeric",
    "hours / 200 * 100 > 50": "sq_div_arith",
    "hours - 100 - 100 > 0": "sq_minus_arith",
    "(hours <= 100) == (hours <= 200)": "xone",
    "hours == hours.max()": "sq_notexists2",
    "hours > 250 or id.str.endswith('-1')": "sq_union",
    "value > 4": "seq",
    "value / 8 * 100 > 50": "sq_percent",
    "value > value.mean()": "sq_subavg",
    "not id.str.startswith('B0')": "pat_i",
    "not id.str.contains('B..', regex=False)": "pat_q",
    "not id.str.match('B[0-9]')": "pat_x",
    "time.dt.year < 2030": "dt sq_castdate",
    f"time < '{NOW - timedelta(days=1)}'": "sq_duration sq_xsd_duration",
    f"time <= '{NOW}'": "lessThan",
    "replicates < 3": "inverse sq_group sq_subthis",
    "replicates > 1": "sq_cross",
    # No row has an operator, is NIR, or has only an id; a sample is no activity; each batch has
    # under 300 spectra and comes from a cell bank; and the integer 701 is not the term 701.0.
    "id == id": """class_prov closed hasValue_int implicit_owl implicit_rdfs minCount_nonneg
        recursive sq_group2 sq_notexists sq_optional sq_path+ targetClass_CHMO two_hasValue""",
    "id != id": "attr_typo class_sub deact in_xsd_string path_to_run sq_deact sq_sev warn",
}
WARNED = {"sq_sev": "hours > 100", "warn": "hours > 100"}
NOTED = {"attr_typo": "attr:usee. Did you mean use?", "path_to_run": "attr:contaminated"}
REFUSED = {
    "class_lit": "sh:class is 'Batch'",
    "closed_str": "sh:closed is 'true'",
    "count_on_node": "sh:minCount but no sh:path",
    "dash": "hasValueIn, which is no constraint",
    "datatype_lit": "sh:datatype is 'integer'",
    "deact_str_false": "sh:deactivated is 'false'",
    "dt_date": "xsd:dateTime with an xsd:date",
    "dt_date_fail": "xsd:dateTime with an xsd:date",
    "dt_nozone": "has no zone",
    "entail": "sh:entailment",
    "https_sh": "SHACL's namespace is",
    "in_commas": "2 values of sh:in",
    "in_nolist": "sh:in is not a list",
    "max_str": "a number with text",
    "minCount_dec": "sh:minCount is 1.0",
    "minCount_str": "sh:minCount is '1'",
    "node_undefined": "SampleShap is used but never defined",
    "nodekind_lit": "sh:nodeKind is 'IRI'",
    "nopath": "no sh:path",
    "nopath2": "no sh:path",
    "or_nolist": "sh:or is not a list",
    "pat_backref": "back-reference",
    "pat_bad": "not a regular expression",
    "pat_lookahead": "look-ahead",
    "path_literal": "sh:path is not a path",
    "property_undefined": "HasOperater is used but never defined",
    "qual_no_count": "no sh:qualifiedMinCount",
    "select_on_shape": "sh:select, which means nothing on a shape",
    "sq_ask": "no sh:select",
    "sq_cast_int": "calls xsd:int",
    "sq_date": "xsd:dateTime with an xsd:date",
    "sq_fn": "math#sqrt",
    "sq_literal": "sh:sparql is 'PREFIX",
    "sq_minus": "uses MINUS",
    "sq_noprefix": "prefix st:",
    "sq_nothis": "does not return $this",
    "sq_now": "uses NOW()",
    "sq_nozone": "has no zone",
    "sq_regex_backref": "back-reference",
    "sq_regex_look": "look-ahead",
    "sq_syntax": "not valid SPARQL",
    "sq_values": "uses VALUES",
    "two_max": "2 values of sh:maxInclusive",
    "two_minCount": "2 values of sh:minCount",
    "two_paths": "2 values of sh:path",
    "two_pattern": "2 values of sh:pattern",
}
CONDITIONS = {name: rows for rows, names in REJECTED.items() for name in names.split()}

pytestmark = pytest.mark.usefixtures("in_process")


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    return write_demo_files(tmp_path_factory.mktemp("files"))


@pytest.fixture(scope="module")
def demo(files, tmp_path_factory):
    lab = Workspace.init(tmp_path_factory.mktemp("demo") / "lab")
    lab.import_lineage(files.lineage)
    lab.import_spectra(files.spectra, technique="raman")
    lab.import_references([files.assays, files.release])
    lab.create_set("test", analyte="glucose", where="use=test")
    return lab


@pytest.fixture(scope="module")
def rows(files):
    spectra = pd.read_csv(files.spectra, usecols=range(8), parse_dates=["time"])
    assays = pd.read_csv(files.assays).query("analyte == 'glucose'")
    table = spectra.query("use == 'test'").merge(assays, on="sample")
    table["replicates"] = table.groupby("sample")["id"].transform("size")
    assert len(table) == 56
    return lambda condition: set(table.query(condition, engine="python")["id"])


def test_each_file_has_an_expectation(shared):
    assert {file.stem for file in (shared / "shapes").glob("*.ttl")} == {*CONDITIONS, *REFUSED}


@pytest.mark.parametrize("name", CONDITIONS)
def test_a_sound_file_gives_its_verdict(demo, rows, shared, name):
    result = demo.gate("test", shapes=shared / "shapes" / f"{name}.ttl")
    assert {violation.row for violation in result.violations} == rows(CONDITIONS[name])
    assert {warning.row for warning in result.warnings} == rows(WARNED.get(name, "id != id"))
    assert not any("cannot work out" in violation.message for violation in result.violations)
    if name in NOTED:
        assert NOTED[name] in " ".join(result.notes)


@pytest.mark.parametrize("name", REFUSED)
def test_a_faulty_file_is_refused_for_its_fault(demo, shared, name):
    with pytest.raises(InputError) as refusal:
        demo.gate("test", shapes=shared / "shapes" / f"{name}.ttl")
    assert f"{name}.ttl" in str(refusal.value) and REFUSED[name] in str(refusal.value)


def test_our_own_shapes_can_be_tried_and_agree_with_themselves(demo):
    file = Path(spectrail.__file__).parent / "shapes" / "calibration.ttl"
    assert demo.gate("test", shapes=file).conforms
    demo.create_set("faulty", analyte="glucose", where=["batch=B03", "batch=B06"])
    alone, twice = demo.gate("faulty"), demo.gate("faulty", shapes=file)
    assert twice.violations == alone.violations != []
    reports = (demo.show(result.iri, format="turtle") for result in (alone, twice))
    once, again = (report.count("sh:focusNode") for report in reports)
    assert again == 2 * once
