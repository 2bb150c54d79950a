"""A simulated fluid-bed dryer, watched by an NIR probe.

Water leaves at a constant rate while the granules' surface is wet, and below a critical content
at a rate that falls towards equilibrium. The bed warms as evaporation slows. Light follows
Kubelka and Munk. Water absorbs, and by filling pores it also lowers scattering, so the whole
spectrum's height carries some signal. The bed's density at the window, and the moisture of the
few granules in view, change from scan to scan. Batches differ in load, air, granule size and dose.
"""

import numpy as np

from spectrail.chemometrics.arrays import Array
from spectrail.chemometrics.simulation.campaign import (
    Campaign,
    assayed,
    bands,
    batch_generators,
    diffuse_absorbance,
    wander,
)

SCAN_SECONDS = 5.0
SAMPLES_A_BATCH = 12
LABORATORY_ERROR = 0.06  # % loss on drying, one standard deviation

_EXCIPIENT = [(1210, 35, 0.010), (1490, 55, 0.040), (1580, 60, 0.030), (1780, 45, 0.022)]
_EXCIPIENT += [(2100, 60, 0.075)]
_DRUG = [(1140, 14, 0.02), (1665, 16, 0.09), (1720, 18, 0.05), (2050, 22, 0.06)]
_BOUND_WATER = [(1190, 40, 0.04), (1460, 50, 0.42), (1790, 70, 0.08), (1942, 46, 1.25)]
_FREE_WATER = [(1165, 35, 0.04), (1425, 42, 0.46), (1790, 70, 0.07), (1918, 38, 1.40)]


def simulate(batches: int = 25, *, seed: int = 0, channels: int = 256) -> Campaign:
    """Dry batches named D01, D02, ...: about 650 spectra and 12 references each.

    The axis is in nm, the spectra are log10(1/R), and moisture is loss on drying in %.
    """
    axis = np.round(np.linspace(1100.0, 2100.0, channels), 2)
    generators = batch_generators(batches, seed)
    return Campaign.join([_batch(f"D{n:02d}", axis, rng) for n, rng in enumerate(generators, 1)])


def _batch(name: str, axis: Array, rng: np.random.Generator) -> Campaign:
    seconds, moisture, warmth = _drying_curve(rng)
    rows = len(seconds)
    # Samples are spread over the run, and none is drawn in its first or last two minutes.
    slots = np.linspace(24, rows - 25, SAMPLES_A_BATCH + 1).astype(np.intp)
    sampled = rng.integers(slots[:-1], slots[1:])
    # A few grams of wet granules represent the bed less well than dry ones do.
    spread = np.hypot(LABORATORY_ERROR, 0.006 * moisture[sampled])
    references = assayed(moisture, sampled, rng.normal(0, spread))
    spectra = _spectra(axis, moisture, warmth, rng)
    return Campaign(axis, spectra, np.full(rows, name), seconds, moisture, references)


def _drying_curve(rng: np.random.Generator) -> tuple[Array, Array, Array]:
    """Give the seconds, the loss on drying in %, and the bed's warmth above 35 °C."""
    start = rng.uniform(0.22, 0.34)  # kg of water a kg of solids, as are the next three
    critical, equilibrium = rng.uniform(0.11, 0.14), rng.uniform(0.016, 0.021)
    end = equilibrium + rng.uniform(0.005, 0.008)
    inlet = rng.uniform(50.0, 65.0)
    wet_bulb = 18.0 + 0.22 * inlet
    rate = 5.2e-6 * (inlet - wet_bulb) * rng.uniform(0.85, 1.15)
    surface_dry = (start - critical) / rate
    decay = (critical - equilibrium) / rate
    duration = surface_dry + decay * np.log((critical - equilibrium) / (end - equilibrium))
    seconds = np.arange(0.0, duration, SCAN_SECONDS)
    relative_rate = np.exp(-np.maximum(seconds - surface_dry, 0.0) / decay)
    falling = equilibrium + (critical - equilibrium) * relative_rate
    water = np.where(seconds < surface_dry, start - rate * seconds, falling)
    temperature = wet_bulb + 0.6 * (inlet - wet_bulb) * (1 - relative_rate)
    return seconds, 100 * water / (1 + water), temperature - 35.0


def _spectra(axis: Array, moisture: Array, warmth: Array, rng: np.random.Generator) -> Array:
    rows = len(moisture)
    in_view = moisture / 100 * (1 + 0.018 * wander(rng, rows, 0.2))
    # Water binds to the solids until their sites are full. Warmth breaks some of its bonds.
    bound = 0.09 * np.tanh(in_view / 0.09) * (1 - 0.004 * warmth)
    dose = rng.choice([0.0, 0.001, 0.01, 0.1])
    solids = 0.004 + (1 - dose) * bands(axis, _EXCIPIENT) + dose * bands(axis, _DRUG)
    absorption = (
        np.outer(1 - in_view, solids)
        + np.outer(bound, bands(axis, _BOUND_WATER))
        + np.outer(in_view - bound, bands(axis, _FREE_WATER))
    )
    fineness = rng.normal(1.0, 0.015) * (axis / 1600.0) ** -rng.normal(0.4, 0.03)
    scattering = np.outer(1 / (1 + 2.5 * in_view), fineness)
    density = wander(rng, rows, 0.3)[:, None]
    spectra = diffuse_absorbance(absorption, scattering)
    spectra *= 1 + 0.025 * density + 0.008 * rng.standard_normal((rows, 1))
    spectra += 0.012 * density + 0.002 * rng.standard_normal((rows, 1)) * (axis - 1600.0) / 500.0
    fouling = np.linspace(0.0, rng.uniform(0.0, 0.01), rows)
    spectra += np.outer(fouling, diffuse_absorbance(solids, fineness))
    return spectra + rng.normal(0.0, 4e-4, spectra.shape)
