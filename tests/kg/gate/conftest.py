import sys

import numpy as np
import pandas as pd
import pytest

import spectrail.workflows.calibration.gating  # noqa: F401
from spectrail import Workspace
from spectrail.kg.rdf.turtle import flatten
from spectrail.kg.records.facts import Shapes
from spectrail.kg.vocabulary.terms import PREFIXES

NAMES = {**PREFIXES, "ex": "http://example.org/"}
HEADER = "".join(f"@prefix {name}: <{iri}> .\n" for name, iri in NAMES.items())
PROLOGUE = "".join(f"PREFIX {name}: <{iri}> " for name, iri in NAMES.items())
AXIS = np.arange(400.0, 420.0)


@pytest.fixture
def in_process(monkeypatch):
    """Run the sandbox's jobs in this process, which saves starting two for each file."""
    for name, module in list(sys.modules.items()):
        if name.startswith("spectrail.") and hasattr(module, "run_limited"):
            monkeypatch.setattr(module, "run_limited", lambda job, given, **_: job(**given))


@pytest.fixture
def turtle(tmp_path):
    def turtle(text, name="rules.ttl"):
        (tmp_path / name).write_text(HEADER + text, encoding="utf-8")
        return tmp_path / name

    return turtle


@pytest.fixture(scope="session")
def sparql():
    """Return the Turtle of a constraint, from a query's pattern or its whole text."""

    def sparql(body):
        query = body if body.startswith("SELECT") else f"SELECT $this WHERE {{ {body} }}"
        return f'sh:sparql [ sh:select """{PROLOGUE}{query}""" ]'

    return sparql


@pytest.fixture(scope="session")
def scans():
    """Return a table of simulated spectra, whose one band follows `levels`."""

    def scans(levels, **columns):
        band = np.exp(-((AXIS - 410) ** 2) / 9)
        noise = np.random.default_rng(len(levels)).normal(0, 0.01, (len(levels), len(AXIS)))
        return pd.DataFrame(np.outer(levels, band) + noise, columns=AXIS).assign(**columns)

    return scans


@pytest.fixture
def lab(tmp_path, scans):
    """The set `s`: rows r1 to r6 with 1 to 6 g/L, two from each of the batches A, B and C."""
    lab = Workspace.init(tmp_path / "lab")
    table = scans(
        range(1, 7),
        id=[f"r{n}" for n in range(1, 7)],
        batch=list("AABBCC"),
        instrument="probe",
        age=["3", "3.0", "20", "100", "1e3", "n/a"],
        limit=["20", "2", "100", "20", "999", "5"],
        **{"glucose [g/L]": range(1, 7)},
    )
    lab.import_spectra(table, technique="raman", axis_unit="cm-1")
    lab.create_set("s", analyte="glucose")
    return lab


@pytest.fixture
def rejects(lab, turtle, in_process):
    """Return the numbers of the rows that one shape rejects, as text such as `135`."""

    def rejects(constraint, target="sh:targetClass st:Spectrum", more=""):
        result = lab.gate("s", shapes=turtle(f"ex:S {target} ; {constraint} . {more}"))
        assert all(violation.row for violation in result.violations), result.violations
        return "".join(sorted({violation.row[1:] for violation in result.violations}))

    return rejects


@pytest.fixture
def store_unchecked():
    """Store shapes as `shapes:old` without reading them, as an earlier release could."""

    def store(workspace, text):
        with workspace.writing() as writer:
            stored = writer.put_bytes(flatten(HEADER + text, "old.ttl").partition(b"\n")[2])
            writer.add_version(Shapes(id="old", text=stored))

    return store
