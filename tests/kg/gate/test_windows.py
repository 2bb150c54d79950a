"""The user's stored shapes on the spectra that a time window averages."""

import subprocess

import numpy as np
import pandas as pd
import pytest

from spectrail import Workspace
from spectrail.errors import InputError
from spectrail.kg.records.derived import Averaging

FOULED = (4, 5)
CLEAN = "sh:property [ sh:path attr:fouling ; sh:maxInclusive 10 ]"


@pytest.fixture
def batch(scans):
    """Twelve scans, with a reference on every third, and two through a fouled window."""

    def batch(name, *, assayed=True):
        at = np.arange(12)
        level, fouled = 20 - at - ord(name[0]) % 5, np.isin(at, FOULED)
        table = scans(
            level + 40 * fouled,
            id=[f"{name}-{n}" for n in at],
            batch=name,
            instrument="probe",
            hours=at,
            fouling=np.where(fouled, 100, 2),
        )
        return table.assign(
            **{"water [%]": np.where(at % 3 == 0, level, np.nan)} if assayed else {}
        )

    return batch


@pytest.fixture
def dryer(tmp_path, batch):
    lab = Workspace.init(tmp_path / "dryer")
    lab.import_spectra(pd.concat(map(batch, "abcde")), axis_unit="nm")
    for name, batches in {"cal": "abc", "test": "de"}.items():
        where = [f"batch={each}" for each in batches]
        lab.create_set(name, analyte="water", where=where, referenced_only=True)
    return lab


def train(lab, window="trailing(3)"):
    return lab.train("m", set="cal", preprocess=window, components=1)


def last_averaged(lab):
    return {int(key.rpartition("-")[2]) for key in lab.records.all(Averaging)[-1].spectra}


def window(card):
    return [int(iri.rpartition("-")[2]) for iri in card.window.spectra]


@pytest.mark.parametrize("form", ["core", "query", "value"])
def test_a_rejected_neighbour_is_never_averaged(dryer, batch, turtle, sparql, form, in_process):
    spoilt = train(dryer)
    assert last_averaged(dryer) == set(range(10))
    rule = {
        "core": f"sh:targetClass st:Spectrum ; {CLEAN}",
        "query": "sh:targetClass st:Spectrum ; " + sparql("$this attr:fouling ?f FILTER(?f > 10)"),
        "value": "sh:targetObjectsOf attr:fouling ; sh:maxInclusive 10",
    }
    dryer.add_shapes(turtle(f"[] {rule[form]} ."))
    train(dryer)
    assert last_averaged(dryer) == set(range(10)) - {*FOULED}
    dryer.create_protocol("p", analyte="water", unit="%", range=(1, 25), max_rmsep=5, claim="batch")
    dryer.validate("m", set="test", protocol="p")
    assert last_averaged(dryer) == set(range(10)) - {*FOULED}
    run = batch("live", assayed=False)
    cards = [dryer.predict("m", run[at : at + 1], axis_unit="nm")[0] for at in range(3, 9)]
    assert [window(card) for card in cards] == [[3], [4], [5], [6], [6, 7], [6, 7, 8]]
    assert "short_window" in cards[1].flags
    again = dryer.predict("m", where="batch=live")
    assert list(map(window, again)) == list(map(window, cards))
    assert dryer.replay(spoilt.iri).matches


def test_rules_about_the_set_leave_neighbours_alone(dryer, batch, turtle, sparql, in_process):
    others = "SELECT $this { $this st:instrument ?i . ?o st:instrument ?i } GROUP BY $this"
    dryer.import_rdf(
        turtle(" ".join(f"ex:{b} a st:Batch ; attr:qa 'ok' ." for b in "abc"), "b.ttl")
    )
    rules = f"""
        [] sh:targetClass st:Spectrum ; {CLEAN}, [ sh:path st:reference ; sh:minCount 1 ],
            [ sh:path (st:instrument [ sh:inversePath st:instrument ]) ; sh:minCount 12 ],
            [ sh:path attr:operator ; sh:minCount 1 ; sh:severity sh:Warning ] ;
            {sparql(f"{others} HAVING(COUNT(?o) < 12)")} .
        [] sh:targetClass st:Sample ;
            sh:property [ sh:path [ sh:inversePath st:measuredOn ] ; sh:minCount 1 ] .
        [] sh:targetClass st:Batch ; sh:property [ sh:path attr:qa ; sh:hasValue 'ok' ] ."""
    dryer.add_shapes(turtle(rules))
    train(dryer)
    assert last_averaged(dryer) == set(range(10)) - {*FOULED}
    cards = dryer.predict("m", batch("live", assayed=False)[:8], axis_unit="nm")
    assert [window(cards[at]) for at in (3, 7)] == [[1, 2, 3], [6, 7]]


def test_only_a_file_with_a_query_starts_a_process(dryer, batch, turtle, sparql, monkeypatch):
    train(dryer)
    started, start = [], subprocess.run
    monkeypatch.setattr(subprocess, "run", lambda *a, **k: started.append(a) or start(*a, **k))
    dryer.predict("m", batch("x", assayed=False), axis_unit="nm")
    assert started == []
    dryer.add_shapes(turtle(f"[] sh:targetClass st:Spectrum ; {CLEAN} ."))
    started.clear()
    cards = dryer.predict("m", batch("y", assayed=False), axis_unit="nm")
    assert (len(started), window(cards[7])) == (0, [6, 7])
    fouled = sparql("$this attr:fouling ?f FILTER(?f > 10)")
    dryer.add_shapes(turtle(f"[] sh:targetClass st:Spectrum ; {fouled} ."))
    started.clear()
    cards = dryer.predict("m", batch("z", assayed=False), axis_unit="nm")
    assert (len(started), window(cards[7])) == (1, [6, 7])


def test_stored_shapes_that_cannot_run_fill_no_window(dryer, store_unchecked):
    train(dryer)
    store_unchecked(dryer, "ex:S sh:targetClass st:Spectrum ; sh:node ex:Undefined .")
    with pytest.raises(InputError, match="shapes:old cannot be run.*never defined"):
        dryer.predict("m", where="batch=d")
    dryer.withdraw("shapes:old", reason="Malformed")
    assert len(dryer.predict("m", where="batch=d")) == 12
