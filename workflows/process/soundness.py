"""The gate's shapes for spectra that need no reference."""

from collections.abc import Sequence

from spectrail.kg.gate.engines import choose_engine
from spectrail.kg.gate.shapes import built_in
from spectrail.kg.gate.verdicts import SHAPES_SECONDS, Verdict, check
from spectrail.kg.ledger.reader import Records
from spectrail.kg.ledger.writer import Writer
from spectrail.kg.lineage.set_rows import SetGraph
from spectrail.kg.rdf.mapping import ntriples
from spectrail.kg.records.facts import Analyte, Shapes, Spectrum
from spectrail.kg.vocabulary.terms import literal, term
from spectrail.workflows.calibration.sets import draft_set

_NEEDS_REFERENCE = "<https://w3id.org/spectrail/shapes#HasReference>"


def soundness_shapes() -> str:
    """Return the calibration shapes, with the demand for a reference switched off."""
    switch = (_NEEDS_REFERENCE, term("sh:deactivated"), literal(True))
    return built_in("calibration") + ntriples([switch])


def store_soundness(writer: Writer) -> Shapes:
    text = writer.put_bytes(soundness_shapes().encode())
    return writer.add_version(Shapes(id="spectrail/without-references", text=text, built_in=True))


def judge_spectra(records: Records, spectra: list[Spectrum], shapes: Sequence[Shapes]) -> Verdict:
    """Judge by the user's shapes and the stored built-in ones, or else the shipped ones."""
    texts = {record.label: records.ledger.blob(record.text).decode() for record in shapes}
    ours = next((texts.pop(r.label) for r in shapes if r.built_in), None) or soundness_shapes()
    rows, _ = draft_set(records, "", spectra, Analyte(id=""), None)
    return check(SetGraph(records, rows), ours, texts, choose_engine(None), SHAPES_SECONDS)
