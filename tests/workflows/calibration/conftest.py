import numpy as np
import pandas as pd
import pytest

from spectrail import Workspace

AXIS = np.arange(30.0)


def drying(batch, seed, rows=60):
    """Simulated: noisy scans of a falling moisture whose band saturates. Ids do not follow time."""
    random = np.random.default_rng(seed)
    moisture = 1 + random.uniform(17, 21) * np.exp(-np.arange(rows) / 25)
    band = np.exp(-((AXIS - 12) ** 2) / 18)
    X = np.outer(np.sqrt(moisture), band) + AXIS / 30 + random.normal(0, 0.05, (rows, len(AXIS)))
    return pd.DataFrame(X, columns=AXIS).assign(
        id=[f"{batch}-{n}" for n in range(rows)],
        batch=batch,
        instrument="probe",
        time=pd.date_range("2026-01-01", periods=rows, freq="min") + pd.Timedelta(days=seed),
        **{"moisture [%]": np.where(np.arange(rows) % 5 == 3, moisture, np.nan)},
    )


@pytest.fixture(scope="session")
def batch_of():
    return drying


@pytest.fixture
def dryer(tmp_path):
    """A workspace with six batches, and the set `cal` of their 72 referenced spectra."""
    lab = Workspace.init(tmp_path / "lab")
    frame = pd.concat([drying(f"b{n}", n) for n in range(6)])
    lab.import_spectra(frame.sample(frac=1, random_state=0), axis_unit="nm")
    lab.create_set("cal", analyte="moisture", referenced_only=True)
    return lab
