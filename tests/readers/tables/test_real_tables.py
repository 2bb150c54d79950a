import json

import numpy as np
import pandas as pd
import pytest

from spectrail.readers import ReadOptions, read_references, read_spectra

# These two files do not state their unit.
TECHNIQUES = {
    "PST10_iR785_OP01_40000msx4.txt": "raman",
    "foss_xds_barleyground_sensAIfood.csv": "nir",
}


def test_vendor_text_and_workbooks(shared):
    files = json.loads((shared / "formats/expected.json").read_text())["files"]
    tables = {name: expected for name, expected in files.items() if name.startswith("text_")}
    assert len(tables) >= 8
    for name, expected in tables.items():
        path = shared / "formats" / name
        rows = read_spectra(path, ReadOptions(technique=TECHNIQUES.get(path.name))).rows
        x, y = rows[0].axis, rows[0].values
        found = {"n_spectra": len(rows), "points": len(x)}
        assert rows[0].axis_unit == expected["x_unit"], name
        found |= {"first_x": x[0], "mid_x": x[len(x) // 2], "last_x": x[-1]}
        found |= {"first_y": y[0], "mid_y": y[len(x) // 2], "last_y": rows[-1].values[-1]}
        found["sum_y"] = sum(row.values.sum() for row in rows)
        assert found == pytest.approx({key: expected[key] for key in found}, rel=1e-5), name


def test_an_exports_settings_are_kept(shared):
    (row,) = read_spectra(shared / "formats/text_raman/532nm-191216-Si_200mu.txt").rows
    assert (row.id, row.instrument) == ("532nm-191216-Si_200mu", "LabRAM HR Evol")
    assert (row.time.isoformat(), row.attributes["Laser"]) == (
        "2019-12-16T09:57:07+00:00",
        "532nm_Edge",
    )


def test_a_text_export_matches_its_binary_original(shared):
    text, binary = (read_spectra(shared / f"formats/spc/wplanes.{e}").rows for e in ("txt", "spc"))
    np.testing.assert_allclose([r.values for r in text], [r.values for r in binary], atol=0.051)
    assert [row.id for row in binary[:2]] == ["wplanes_1", "wplanes_2"]


def test_every_data_set_reads_as_pandas_reads_it(shared):
    paths = sorted(shared.glob("data/*/spectra*"))
    assert len(paths) >= 16
    for path in paths:
        rows = read_spectra(path).rows
        frame = pd.read_csv(path, index_col=0).filter(regex=r"^\d")
        assert [row.id for row in rows] == list(frame.index)
        np.testing.assert_array_equal(rows[0].axis, frame.columns.astype(float))
        np.testing.assert_allclose([row.values for row in rows], frame, rtol=1e-14)


def test_fermentation_scans_and_assays_both_have_process_hours(shared):
    folder = shared / "data/fermentation_mir"
    assays = read_references(folder / "references.csv", ReadOptions(references={"glucose": "g/L"}))
    expected = pd.read_csv(folder / "references.csv")
    assert [row.process_hours for row in assays.rows] == pytest.approx(list(expected.time_h))
    assert read_spectra(folder / "spectra.csv.gz").rows[-1].process_hours == 33.91667
