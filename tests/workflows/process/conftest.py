import numpy as np
import pytest

from spectrail import Workspace

AXIS = np.arange(400.0, 520.0, 2.0)


def band(centre):
    return np.exp(-(((AXIS - centre) / 6) ** 2))


class Plant:
    """Simulated runs of 20 hours, in which moisture falls from 10 to 0.5 %."""

    axis, band = AXIS, staticmethod(band)
    hours = np.arange(20.0)
    moisture = 10 - hours / 2

    def __init__(self, folder):
        self.workspace = Workspace.init(folder)
        self.rng = np.random.default_rng(0)

    def spectra(self, moisture=moisture):
        other = self.rng.normal(8, 0.1) * band(490) + 0.01 * AXIS
        return np.outer(moisture, band(440)) + other + self.rng.normal(0, 0.02, (len(moisture), 60))

    def add(self, batch, X, start=0, **columns):
        import pandas as pd

        rows = range(start, start + len(X))
        labels = {"id": [f"{batch}-{n}" for n in rows], "batch": batch}
        labels |= columns or {"hours": rows}
        frame = pd.DataFrame(labels).join(pd.DataFrame(X, columns=[f"{x:g}" for x in AXIS]))
        self.workspace.import_spectra(frame, technique="raman")

    def add_good(self):
        for n in range(6):
            assays = {"moisture [%]": self.moisture + self.rng.normal(0, 0.05, 20)}
            self.add(f"G{n}", self.spectra(), hours=self.hours, use="good", **assays)

    def calibrate(self, preprocess="none"):
        self.add_good()
        self.workspace.create_set("good", analyte="moisture")
        self.workspace.train("moisture", set="good", preprocess=preprocess, components=2)


@pytest.fixture
def plant(tmp_path):
    return Plant(tmp_path / "plant")


@pytest.fixture
def client(plant):
    from fastapi.testclient import TestClient

    from spectrail.api.server import create_app

    token = plant.workspace.create_token("an-analyst", role="analyst").token
    return TestClient(create_app(plant.workspace), headers={"Authorization": f"Bearer {token}"})
