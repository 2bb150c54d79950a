"""A simulated bin blender, whose NIR probe sees one dose of powder at each revolution.

The variance between doses decays exponentially with the revolutions, from that of separate layers
to that of a random mixture. Light follows Kubelka and Munk, and the packing at the window changes
with each turn. Lots differ in particle size and moisture.
"""

import numpy as np

from spectrail.chemometrics.arrays import Array
from spectrail.chemometrics.simulation.campaign import (
    Campaign,
    assayed,
    bands,
    batch_generators,
    diffuse_absorbance,
)

AXIS = np.arange(1100.0, 2101.0, 8.0)
REVOLUTIONS = 150
SECONDS_A_REVOLUTION = 5.0
DRUG_LOAD = 0.10  # the mass fraction at 100 % of the label claim
RANDOM_MIXTURE = 0.012  # the relative deviation between doses that no mixing removes
STANDARD_LOTS = 8

_DRUG = [(1140, 16, 0.03), (1390, 20, 0.02), (1665, 18, 0.14), (1720, 20, 0.08), (2050, 24, 0.09)]
_FILLER = [(1205, 30, 0.012), (1470, 45, 0.04), (1570, 55, 0.035), (1770, 45, 0.02)]
_FILLER += [(2090, 55, 0.08)]
_WATER = [(1450, 45, 0.4), (1935, 42, 1.3)]


def simulate(batches: int = 3, *, seed: int = 0) -> Campaign:
    """Blend batches named M01, M02, ... The truth is each dose's content, in % of the claim."""
    blends = []
    for number, rng in enumerate(batch_generators(batches, seed), 1):
        turns = np.arange(REVOLUTIONS, dtype=float)
        unmixed = np.exp(-turns * rng.uniform(0.035, 0.055))
        spread = np.hypot(0.6 * unmixed, RANDOM_MIXTURE)
        content = 100 * rng.lognormal(-(spread**2) / 2, spread)
        names, nothing = np.full(len(turns), f"M{number:02d}"), np.full(len(turns), np.nan)
        seconds = turns * SECONDS_A_REVOLUTION
        blends.append(Campaign(AXIS, _spectra(content, rng), names, seconds, content, nothing))
    return Campaign.join(blends)


def standards(*, seed: int = 0) -> Campaign:
    """Weigh out and assay seven strengths from each of the lots L1, L2, ..."""
    lots = []
    for number, stream in enumerate(batch_generators(STANDARD_LOTS, seed), 1):
        # A stream of its own, so that no lot is also that of a blend.
        (rng,) = stream.spawn(1)
        content = rng.normal(np.linspace(70, 130, 7), 1.5)
        rows = np.arange(len(content))
        assays = assayed(content, rows, rng.normal(0, 0.5, len(rows)))
        names, seconds = np.full(len(rows), f"L{number}"), np.asarray(60.0 * rows)
        lots.append(Campaign(AXIS, _spectra(content, rng), names, seconds, content, assays))
    return Campaign.join(lots)


def _spectra(content: Array, rng: np.random.Generator) -> Array:
    drug = np.minimum(DRUG_LOAD * content / 100, 1.0)
    absorption = np.outer(drug, bands(AXIS, _DRUG)) + np.outer(1 - drug, bands(AXIS, _FILLER))
    absorption += 0.004 + rng.normal(0.02, 0.001) * bands(AXIS, _WATER)
    scattering = rng.normal(1.0, 0.03) * (AXIS / 1600.0) ** -rng.normal(0.4, 0.02)
    packing = rng.standard_normal((len(content), 1))
    spectra = diffuse_absorbance(absorption, scattering) * (1 + 0.02 * packing) + 0.01 * packing
    return spectra + rng.normal(0.0, 1e-4, spectra.shape)
