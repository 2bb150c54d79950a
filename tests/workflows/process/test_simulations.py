import re
import shlex
from pathlib import Path

import numpy as np
import pytest

from spectrail import Workspace
from spectrail.api.cli import main
from spectrail.chemometrics.simulation import blender, dryer, ultrafiltration
from spectrail.errors import ConflictError

DOCS = Path(__file__).parents[3] / "docs"


@pytest.fixture
def follow(tmp_path, monkeypatch, capsys):
    """Run a how-to page's commands, and return its workspace and end points."""

    def follow(process):
        monkeypatch.chdir(tmp_path)
        page = (DOCS / f"how-to-{process}.md").read_text(encoding="utf-8")
        script = "".join(re.findall(r"```sh\n(.*?)```", page, re.DOTALL)).replace("\\\n", "")
        for program, *arguments in map(shlex.split, script.splitlines()):
            assert (program, main(arguments)) == ("spectrail", 0), capsys.readouterr()
        workspace = Workspace.open(tmp_path)
        return workspace, [workspace.show(found["iri"]) for found in workspace.list("end_point")]

    return follow


def truth_until(campaign, end_point):
    own = campaign.batches == end_point.batch
    return campaign.truth[own & (campaign.seconds <= round(end_point.time * 3600))]


def test_the_drying_page_stops_when_the_bed_is_truly_dry(follow):
    _, (end,) = follow("drying")
    assert 3.0 < truth_until(dryer.simulate(8), end)[-1] < 4.0


def test_the_blending_page_stops_when_the_doses_are_truly_alike(follow):
    _, ends = follow("blending")
    assert [end.rule for end in ends] == ["blend", "uniformity"]
    for end in ends:
        assert truth_until(blender.simulate(), end)[-10:].std(ddof=1) < 5


def test_the_ufdf_page_stops_when_the_buffer_is_truly_in(follow):
    workspace, (end,) = follow("ufdf")
    assert truth_until(ultrafiltration.simulate(9), end)[-1, 2] > 3.5
    assert workspace.show("model:histidine").rmsecv < 0.2


def test_the_dryer_has_its_stated_size_and_scatter_that_carries_signal():
    run = dryer.simulate()
    assert (len(set(run.batches)), np.isfinite(run.references).sum()) == (25, 300)
    assert 15_500 < len(run.spectra) < 16_500
    first = run.batches == "D01"
    assert (np.diff(run.truth[first]) < 0).all()
    no_water_band = run.spectra[first, np.abs(run.axis - 1650).argmin()]
    assert 0.3 < np.corrcoef(no_water_band, run.truth[first])[0, 1] < 0.95
    assert np.array_equal(dryer.simulate(1).spectra, run.spectra[first])
    assert dryer.simulate(1, seed=1).truth[0] != run.truth[0]


def test_files_say_that_they_are_simulated_and_never_replace_others(tmp_path):
    (tmp_path / "simulated-spectra.csv").write_text("mine")
    with pytest.raises(ConflictError, match="exists already"):
        Workspace.simulate("blending", tmp_path)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]
    for file in Workspace.simulate("blending", tmp_path / "new", batches=1).files:
        assert all("simulated" in line for line in Path(file).read_text().splitlines()[1:])
