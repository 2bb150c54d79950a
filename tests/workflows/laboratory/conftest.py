import json

import numpy as np
import pytest
from scipy.stats import norm

from spectrail import Workspace
from spectrail.api.cli import main

TIMES = np.linspace(0, 20, 2001)


@pytest.fixture(scope="session")
def trace():
    """Simulates a trace over 20 minutes from Gaussian peaks of (area, time, deviation)."""

    def simulate(*peaks, noise=0.02, seed=0):
        signal = sum(area * norm.pdf(TIMES, at, deviation) for area, at, deviation in peaks)
        return TIMES, signal + 0.1 * TIMES + np.random.default_rng(seed).normal(
            0, noise, len(TIMES)
        )

    return simulate


@pytest.fixture
def workspace(tmp_path):
    return Workspace.init(tmp_path / "lab")


@pytest.fixture
def store(workspace, trace):
    """Stores a simulated chromatogram."""

    def store(id, *peaks, sample=None):
        t, y = trace(*peaks)
        workspace.import_spectra(
            y, axis=t, axis_unit="min", technique="chromatogram", id=id, sample=sample
        )

    return store


@pytest.fixture
def write(tmp_path):
    def write(text, name="table.csv"):
        (tmp_path / name).write_text(text, encoding="utf-8")
        return tmp_path / name

    return write


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    """Runs a command outside any workspace, and returns its JSON or, with text=True, its text."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("SPECTRAIL_WORKSPACE", raising=False)

    def run(*arguments, status=0, text=False):
        assert main([*map(str, arguments), *([] if text else ["--json"])]) == status
        printed = capsys.readouterr().out
        return printed if text else json.loads(printed)

    return run
