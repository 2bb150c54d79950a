"""Areas in unlike units. The traces are Gaussian peaks of known area, in mAU × min."""

import itertools

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings, strategies as st

from spectrail import Workspace
from spectrail.errors import InputError

TIMES = {"min": 1, "s": 60}
SIGNALS = {"mAU": 1, "AU": 1e-3, "µAU": 1e3}
UNITS = st.tuples(st.sampled_from(list(TIMES)), st.sampled_from(list(SIGNALS)))


@pytest.fixture(scope="session")
def inject(trace):
    def inject(lab, id, amount, time="min", signal="mAU", stated=True):
        t, y = trace((10 * amount, 8, 0.15), (5, 14, 0.15))
        frame = pd.DataFrame([y[::2] * SIGNALS.get(signal, 1)], columns=t[::2] * TIMES[time])
        lab.import_spectra(
            frame.assign(id=id, known=amount, signal=signal),
            axis_unit=time if stated else None,
            technique="chromatogram",
        )
        return id

    return inject


@pytest.fixture(scope="session")
def calibrate(inject):
    def calibrate(lab, units=(("min", "mAU"),) * 3, **method):
        lab.create_integration_method("assay", windows={"sugar": (7, 9)}, **method)
        ids = [inject(lab, f"std-{n}", n, *own) for n, own in zip((1, 3, 6), units, strict=True)]
        return lab.create_curve("day", ids, method="assay", unit="mM", amount="known")

    return calibrate


def test_the_published_lactose_amount_in_seconds(run, shared, workspace, write):
    source, lab = shared / "data/lactose_hplc/spectra.csv", ("-w", workspace.directory)
    run(*lab, "integrate", source, "--axis-unit", "min")
    row = pd.read_csv(source).query("lactose_mM == 4").iloc[0, 3:]
    points = "".join(f"{60 * float(minute)},{value}\n" for minute, value in row.items())
    run(*lab, "integrate", write(f"Time (s),Signal\n{points}", "timed.csv"))
    window = ("--window", "lactose=13:14.5", "--time-unit", "min")
    run(*lab, "integration-method", "create", "sugars", *window)
    known = ("--amount", "lactose_mM", "--unit", "mM", "--where", "split=calibration")
    run(*lab, "curve", "create", "day", "--method", "sugars", *known)
    (found,) = run(*lab, "quantify", "timed", "--curve", "day")
    assert (found["value"], found["flags"]) == (pytest.approx(3.981, abs=0.01), [])


@settings(max_examples=8)
@given(standards=st.tuples(UNITS, UNITS, UNITS), sample=UNITS)
def test_no_unit_changes_an_amount(tmp_path_factory, calibrate, inject, standards, sample):
    lab = Workspace.init(tmp_path_factory.mktemp("units"))
    curve = calibrate(lab, standards, time_unit="min")
    assert [point.found for point in curve.standards] == pytest.approx([1, 3, 6], abs=0.02)
    (found,) = lab.quantify(inject(lab, "vial", 4, *sample), curve="day")
    assert (found.value, found.flags) == (pytest.approx(4, abs=0.02), ())
    assert not lab.new_peaks("vial", "std-3", fold=1.5).differences
    assert lab.replay_all(["curve", "amount", "peak_comparison"]).matches


def test_a_method_without_units_takes_those_of_the_standards(workspace, calibrate, inject):
    calibrate(workspace, min_height=5)
    (found,) = workspace.quantify(inject(workspace, "vial", 4, "s", "AU"), curve="day")
    assert found.value == pytest.approx(4, abs=0.02)
    assert workspace.replay(found.iri).matches


def test_reintegration_keeps_the_conversion(workspace, calibrate, inject):
    calibrate(workspace, [("min", "mAU"), ("s", "AU"), ("min", "mAU")], time_unit="min")
    workspace.quantify(inject(workspace, "vial", 4, "s"), curve="day")
    _, amount = workspace.reintegrate("std-3:peak-1", end=540, reason="Tail").effects
    assert amount.after == pytest.approx(4, abs=0.02)
    (amount,) = workspace.reintegrate("vial:peak-1", end=540, reason="Tail").effects
    assert amount.after == pytest.approx(4, abs=0.02)


@pytest.mark.parametrize("time_unit", ["min", None])
def test_an_unstated_time_unit_is_assumed_only_where_it_fits(
    workspace, calibrate, inject, time_unit
):
    calibrate(workspace, time_unit=time_unit)
    (found,) = workspace.quantify(inject(workspace, "alike", 4, stated=False), curve="day")
    assert found.value == pytest.approx(4, abs=0.02)
    inject(workspace, "other", 4, "s", stated=False)
    with pytest.raises(InputError, match="No time unit is stated for other"):
        workspace.quantify("other", curve="day")
    with pytest.raises(InputError, match="No time unit is stated for other"):
        workspace.new_peaks("other", "std-3")
    workspace.correct("other", axis_unit="s", reason="As the instrument writes it")
    assert workspace.quantify("other", curve="day")[0].value == pytest.approx(4, abs=0.02)


def test_what_cannot_be_converted_is_refused_and_stores_nothing(workspace, calibrate, inject):
    calibrate(workspace)
    workspace.create_integration_method("late", windows={"wash": (30, 40)})
    inject(workspace, "volts", 4, signal="mV")
    mixed = [inject(workspace, "seconds", 4, "s", "AU"), "std-1"]
    head, known = workspace.verify().head, {"method": "assay", "unit": "mM", "amount": "known"}
    for cause, attempt in (
        ("volts in mV", lambda: workspace.quantify("volts", curve="day")),
        ("do not compare", lambda: workspace.new_peaks("volts", "std-1")),
        ("`time_unit`", lambda: workspace.create_curve("mixed", mixed, **known)),
        ("`time_unit`", lambda: workspace.quantify("seconds", method="assay")),
        ("`time_unit`", lambda: workspace.new_peaks(*mixed, start=5)),
        ("`min_height`", lambda: workspace.integrate(ids=mixed, min_height=1)),
        ("misses the window", lambda: workspace.quantify("std-1", method="late")),
    ):
        with pytest.raises(InputError, match=cause):
            attempt()
    assert workspace.verify().head == head


def test_files_state_their_signal_in_a_header(run, write, trace):
    t, y = trace((10, 8, 0.15))
    files = [
        write(pd.DataFrame({"Time (min)": t, header: y * size}).to_csv(index=False), f"{size}.csv")
        for header, size in (("Signal (mV)", 1), ("Response [uV]", 1000), ("Detector (V)", 0.001))
    ]
    for pair in itertools.combinations(files, 2):
        assert run("new-peaks", *pair)["differences"] == []


def test_a_trace_stored_without_its_signal_unit_is_still_a_repeat(workspace, write, trace):
    rows = "".join(f"{t},{y}\n" for t, y in np.transpose(trace((10, 8, 0.15))))
    first = workspace.integrate(write(f"Time (min),Signal\n{rows}"))
    assert workspace.integrate(write(f"Time (min),Signal (mV)\n{rows}")).peaks == first.peaks


def test_a_peaks_time_has_its_unit_in_the_graph(workspace, inject):
    for unit in TIMES:
        workspace.integrate(ids=[inject(workspace, unit, 3, unit)])
    query = (
        "SELECT ?unit (MIN(?t) AS ?first) { [] st:retentionTime ?t ; st:axisUnit ?unit } GROUP "
        "BY ?unit"
    )
    found = dict(workspace.query(query).to_frame().values)
    assert found == pytest.approx({"unit:MIN": 8, "unit:SEC": 480}, rel=1e-3)
