"""Simulated FT-IR spectra of dried glycoproteins. They show a recipe, and prove nothing of it."""

from dataclasses import dataclass

import numpy as np

from spectrail.chemometrics.arrays import Array

# Centre and deviation in cm-1, and height.
_PROTEIN = ((1650, 22, 1.0), (1540, 20, 0.7), (1400, 20, 0.2), (1245, 25, 0.16), (1165, 14, 0.04))
_BACKBONE = ((1125, 12, 0.025), (1080, 18, 0.04), (985, 14, 0.012))
_HIGH_MANNOSE = ((1130, 12, 0.35), (1060, 18, 0.9), (1025, 14, 0.6), (978, 9, 0.25))
_COMPLEX = ((1155, 10, 0.3), (1115, 13, 0.5), (1070, 16, 0.9), (1035, 15, 0.7))


@dataclass(frozen=True, slots=True)
class Glycoproteins:
    axis: Array
    spectra: Array  # the deposits of the first protein, then of the second, and so on
    sequence_masses: Array
    intact_masses: Array


def simulate_glycoproteins(proteins: int, deposits: int, seed: int = 0) -> Glycoproteins:
    random, axis = np.random.default_rng(seed), np.arange(900.0, 1801, 2)

    def bands(table: tuple[tuple[float, float, float], ...], spread: float) -> Array:
        centre, deviation, height = np.transpose(table)
        shapes = np.exp(-0.5 * ((axis[:, None] - centre) / deviation) ** 2)
        return np.asarray(shapes @ (height * random.normal(1, spread, len(table))))

    rates = random.permutation(np.linspace(0.1, 0.64, proteins) ** 2)
    spectra = []
    for rate in rates:
        mannose = random.uniform(0.3, 0.7)
        sugars = mannose * bands(_HIGH_MANNOSE, 0.03) + (1 - mannose) * bands(_COMPLEX, 0.03)
        film = (1 - rate) * bands(_PROTEIN + _BACKBONE, 0.05) + 0.5 * rate * sugars
        for _ in range(deposits):
            drift = random.normal(0, 0.01) + random.normal(0, 5e-6) * (axis - 900)
            noise = random.normal(0, 1e-4, len(axis))
            spectra.append(random.uniform(0.3, 0.7) * film + drift + noise)
    masses = random.uniform(14_000, 150_000, proteins).round()
    return Glycoproteins(axis, np.array(spectra), masses, (masses / (1 - rates)).round())
