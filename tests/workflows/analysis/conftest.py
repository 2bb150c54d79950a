from types import SimpleNamespace

import numpy as np
import pytest

from spectrail import Workspace

AXIS = np.arange(400.0, 800.0, 4)


def band(centre, width=12):
    return np.exp(-0.5 * ((AXIS - centre) / width) ** 2)


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    """Simulated: glucose has a band at 600, an interferent one at 480. Two sites, eight batches."""
    import pandas as pd

    random = np.random.default_rng(0)
    y, other = random.uniform(1, 10, (2, 48))
    X = np.outer(y, band(600)) + np.outer(other, band(480)) + random.normal(5, 0.05, (48, 100))
    frame = pd.DataFrame(X, columns=[f"{x:g}" for x in AXIS])
    batches = [f"B{n // 6}" for n in range(48)]
    labels = {
        "id": [f"s{n:02}" for n in range(48)],
        "batch": batches,
        "site": ["north" if n < 24 else "south" for n in range(48)],
        "glucose [g/L]": y,
    }
    workspace = Workspace.init(tmp_path_factory.mktemp("lab"))
    workspace.import_spectra(pd.concat([pd.DataFrame(labels), frame], axis=1), axis_unit="cm-1")
    workspace.create_set("all", analyte="glucose")
    workspace.import_spectra(X[0] + 1, axis=AXIS, axis_unit="cm-1", id="unassayed", batch="B0")
    workspace.create_set("faulty", analyte="glucose")
    workspace.train("glucose", set="all", preprocess="none", components=2)
    return SimpleNamespace(workspace=workspace, X=X, y=y, batches=batches, axis=AXIS, band=band)
