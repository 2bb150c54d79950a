import pytest
from hypothesis import given, strategies as st

from spectrail.chemometrics.laboratory.novelty import Feature, Tolerances, differences
from spectrail.errors import ConflictError

REFERENCE = (100, 5, 0.1), (1, 9, 0.1), (3, 12, 0.1)
RUN = (100, 5.05, 0.1), (8, 9.05, 0.1), (2, 16, 0.1)


def test_stored_chromatograms(workspace, store):
    store("reference", *REFERENCE)
    store("run", *RUN)
    found = workspace.new_peaks("run", "reference")
    seen = [(d.status, round(d.retention_time)) for d in found.differences]
    assert seen == [("increased", 9), ("missing", 12), ("new", 16)] and found.new == 2
    assert workspace.show(found.iri) == found and workspace.replay(found.iri).matches
    assert found.iri in workspace.impact("reference:peak-2").others
    assert workspace.new_peaks("run", "reference", fold=10).new == 1


def test_files_in_different_units_of_time(run, trace, write, workspace):
    def file(name, peaks, unit, factor):
        rows = (f"{t * factor},{y}\n" for t, y in zip(*trace(*peaks), strict=True))
        return write(f"Time ({unit}),Signal (mAU)\n" + "".join(rows), name)

    ours, theirs = file("a.csv", RUN, "min", 1), file("b.csv", REFERENCE, "s", 60)
    assert run("new-peaks", ours, theirs, status=1)["new"] == 2
    assert "0 new or increased" in run("new-peaks", ours, ours, text=True)
    with pytest.raises(ConflictError):
        workspace.new_peaks(ours, file("a.txt", REFERENCE, "min", 1))
    assert not workspace.list("spectrum")


def test_feature_tables(run, write, workspace):
    before = write("mass,RT [s],intensity\n1000.000,600,1e6\n1500.0,1200,2e4\n", "before.csv")
    rows = "1000,005;10,2;9e5\n1000,020;10,2;5e4\n1500;21;2e4\n1700;5;10\n"
    now = write(f"Peptide map\n\nMass (Da);Retention time (min);Intensity\n{rows}")
    found = run("-w", workspace.directory, "new-features", now, before, status=1)
    seen = [(d["status"], d["mass"]) for d in found["differences"]]
    assert seen == [("new", 1000.02), ("missing", 1500), ("new", 1500)]
    assert workspace.replay(found["iri"]).matches


FEATURES = st.lists(st.builds(Feature, st.floats(0, 5), st.floats(1, 1e6), st.floats(500, 501)))


@given(FEATURES, st.floats(0, 5))
def test_only_an_added_feature_is_new_however_near_it_lies(features, time):
    limits = Tolerances(time=1, ppm=1000, fold=1e7, min_percent=0)
    assert differences(features, features, limits) == []
    found = differences([*features, Feature(time, 5, 500.5)], features, limits)
    assert [difference.status for difference in found] == ["new"]


def test_a_new_hump_does_not_pass_and_an_old_one_does(workspace, store):
    store("clean", (25, 12, 0.1))
    store("aged", (25, 12, 0.1), (5, 7, 1))
    store("older", (25, 12, 0.1), (6, 7.5, 1))
    (new,) = workspace.new_peaks("aged", "clean").differences
    assert (new.status, new.intensity) == ("new", pytest.approx(5, rel=0.1))
    found = workspace.new_peaks("older", "aged")
    assert not found.differences and workspace.replay(found.iri).matches
