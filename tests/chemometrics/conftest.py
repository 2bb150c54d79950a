import functools
import json
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from spectrail.chemometrics import LockedModel


@pytest.fixture(scope="session")
def golden(shared):
    return lambda name: json.loads((shared / "golden" / f"{name}.json").read_text())


@pytest.fixture(scope="session")
def table(shared):
    """Read a public table as spectra, axis and the other columns."""

    @functools.cache
    def read(path):
        frame = pd.read_csv(shared / path)
        axis = [name for name in frame if name.replace(".", "").isdigit()]
        return frame[axis].to_numpy(float), np.array(axis, float), frame.drop(columns=axis)

    return read


@pytest.fixture(scope="session")
def gasoline(table):
    X, axis, facts = table("golden/gasoline.csv")
    return SimpleNamespace(X=X, axis=axis, y=facts["octane"].to_numpy())


@pytest.fixture(scope="session")
def close():
    """Compare arrays to a share of the largest expected value."""

    def check(found, expected, share=1e-9):
        np.testing.assert_allclose(found, expected, rtol=0, atol=share * np.abs(expected).max())

    return check


@pytest.fixture(scope="session")
def simulate():
    """Make simulated spectra of three bands, one of which also differs between batches."""

    def make(batches=6, size=6, channels=80, seed=0):
        random = np.random.default_rng(seed)
        axis = np.linspace(1000, 1000 + 2 * (channels - 1), channels)
        batch = np.repeat(np.arange(batches), size)
        amounts = random.uniform(1, 2, (len(batch), 3))
        amounts[:, 2] += random.normal(0, 0.2, batches)[batch]
        bands = np.exp(-(((np.linspace(0, 1, channels) - [[0.3], [0.5], [0.7]]) / 0.08) ** 2))
        X = 1 + amounts @ bands + random.normal(0, 0.01, (len(batch), channels))
        y = 10 * amounts[:, 0] + random.normal(0, 0.1, len(batch))
        groups = np.array([f"B{number:03}" for number in batch])
        return SimpleNamespace(X=X, y=y, axis=axis, groups=groups, rows=(X, y, axis, groups))

    return make


@pytest.fixture(scope="session")
def reload():
    """Pass a model through strict JSON and raw bytes, as storage does."""

    def through_storage(model):
        description, arrays, files = model.to_parts()
        stored = {k: np.frombuffer(a.tobytes()).reshape(a.shape) for k, a in arrays.items()}
        text = json.dumps(description, allow_nan=False, sort_keys=True)
        return LockedModel.from_parts(json.loads(text), stored, files)

    return through_storage
