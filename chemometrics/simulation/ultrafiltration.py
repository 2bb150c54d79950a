"""Simulated ultrafiltration and diafiltration of a protein, watched by a Raman flow cell.

The membrane keeps the protein and passes small solutes. A run concentrates, washes in the new
buffer at constant volume (a solute is then at 1 - exp(-N) of the buffer after N volumes), and
concentrates again. Protein takes up volume, so it lowers every other concentration. A spectrum is
the sum of its solutes' bands and those of water, times the laser's power, over a fluorescence that
comes with the protein.
"""

import numpy as np

from spectrail.chemometrics.arrays import Array
from spectrail.chemometrics.simulation.campaign import Campaign, assayed, bands, batch_generators

AXIS = np.concatenate([np.arange(800.0, 1801.0, 4.0), np.arange(3100.0, 3241.0, 4.0)])
SOLUTES = ("protein", "sucrose", "histidine", "arginine")
SCAN_SECONDS = 120.0
SCANS_A_STAGE = 30
DIAVOLUMES = 7.0
PROTEIN_VOLUME = 0.00074  # mL a mg

_BANDS = (  # for 1 g/mL of each solute, and then of the old buffer
    [(1004, 5, 1.1), (1240, 22, 0.7), (1335, 18, 0.7), (1450, 14, 0.9), (1668, 16, 1.2)],
    [(836, 12, 0.9), (920, 12, 0.3), (1064, 16, 0.8), (1132, 14, 0.8), (1458, 12, 0.6)],
    [(992, 9, 0.6), (1196, 10, 1.0), (1270, 12, 1.4), (1492, 9, 1.6), (1570, 10, 0.7)],
    [(858, 12, 0.4), (928, 12, 0.6), (1088, 14, 0.7), (1322, 16, 0.7), (1444, 14, 0.8)],
    [(800, 14, 1.0), (1058, 14, 0.9), (1298, 14, 0.5), (1468, 12, 1.1)],
)
_WATER = [(1640, 45, 0.12), (3230, 110, 1.0)]


def simulate(batches: int = 5, *, seed: int = 0) -> Campaign:
    """Run batches named U01, U02, ... The truth and references are (rows, SOLUTES), in mg/mL."""
    runs = []
    for number, rng in enumerate(batch_generators(batches, seed), 1):
        amounts = _concentrations(rng)
        truth, rows = amounts[:, : len(SOLUTES)], len(amounts)
        sampled = np.arange(2, rows, 6)
        errors = 0.015 * truth[sampled] * rng.standard_normal(truth[sampled].shape)
        spectra = _spectra(amounts, rng.uniform(0.5, 1.5), rng)
        names = np.full(rows, f"U{number:02d}")
        seconds = SCAN_SECONDS * np.arange(rows, dtype=float)
        runs.append(Campaign(AXIS, spectra, names, seconds, truth, assayed(truth, sampled, errors)))
    return Campaign.join(runs)


def mixtures(planned: Array, *, seed: int = 0) -> Array:
    """Give the spectra of protein-free mixtures of sucrose, histidine and arginine, as pipetted."""
    rng = np.random.default_rng(seed)
    made = planned * rng.normal(1.0, 0.005, planned.shape)
    return _spectra(np.pad(made, ((0, 0), (1, 1))), 0.0, rng)


def _concentrations(rng: np.random.Generator) -> Array:
    """Give (rows, 5): the solutes, and then the old buffer."""
    feed, washed_at, final = rng.uniform(4, 6), rng.uniform(32, 38), rng.uniform(145, 160)
    # At a steady flux the volume, and so the inverse concentration, falls in a straight line.
    ends = ((feed, washed_at), (washed_at, washed_at), (washed_at, final))
    protein = 1 / np.concatenate([np.linspace(1 / a, 1 / b, SCANS_A_STAGE) for a, b in ends])
    stage = np.arange(len(protein)) / SCANS_A_STAGE
    old = np.exp(-DIAVOLUMES * np.clip(stage - 1, 0, 1))
    buffer = np.array([120.0, 5.0, 7.0]) * rng.normal(1.0, 0.02, 3)
    small = np.column_stack([np.outer(1 - old, buffer), rng.normal(6.0, 0.3) * old])
    return np.column_stack([protein, small * (1 - PROTEIN_VOLUME * protein)[:, None]])


def _spectra(amounts: Array, fluorescence: float, rng: np.random.Generator) -> Array:
    water = 1 - amounts.sum(axis=1) * 0.0007
    light = amounts @ np.array([bands(AXIS, peaks) for peaks in _BANDS]) / 1000
    light += np.outer(water, bands(AXIS, _WATER))
    light += np.outer(0.03 + 0.002 * fluorescence * amounts[:, 0], np.exp(-(AXIS - 800) / 900))
    light *= rng.normal(1.0, 0.03) * rng.normal(1.0, 0.01, (len(light), 1))
    return np.asarray(light + 6e-4 * np.sqrt(light) * rng.standard_normal(light.shape))
