"""A simulated CHO fed-batch campaign, seen by two Raman probes. No number here is a measurement."""

from dataclasses import dataclass

import numpy as np

from spectrail.chemometrics.arrays import Array

BATCHES = 12
DAYS = 14
SCANS_A_DAY = 2
FOULED = (11, (9, 10))  # the batch, and the days on which its probe is coated
NEW_FEED = 12  # from this batch on, every third has a feed with a sugar much like glucose
AXIS = np.linspace(400.0, 1800.0, 701)

# Bands as (centre in cm-1, width, height for 1 g/L).
_BANDS = {
    "glucose": ((425, 14, 0.6), (517, 12, 0.8), (913, 11, 0.4), (1065, 16, 0.8), (1125, 13, 1.0)),
    "galactose": ((430, 15, 0.5), (522, 14, 0.7), (880, 12, 0.2), (1072, 18, 0.8), (1130, 15, 0.8)),
    "lactate": ((540, 12, 0.3), (855, 9, 1.2), (1045, 12, 0.4), (1085, 12, 0.3), (1457, 13, 0.6)),
    "antibody": ((757, 8, 0.3), (1004, 5, 0.9), (1240, 22, 0.5), (1450, 16, 0.6), (1668, 18, 0.9)),
    "cells": ((785, 10, 0.1), (1004, 6, 0.1), (1335, 20, 0.15), (1447, 18, 0.2)),
    "water": ((450, 130, 25.0), (1640, 55, 40.0)),
}
_ASSAY_ERRORS = 0.08, 0.04  # g/L of glucose and of antibody


@dataclass(frozen=True, slots=True)
class Draw:
    """One day's sample: its assays in g/L, and its scans of shape (scans, channels)."""

    batch: int
    day: int
    probe: int
    glucose: float
    titer: float
    scans: Array


def _band(centre: float, width: float) -> Array:
    return 1 / (1 + ((AXIS - centre) / width) ** 2)


def _pure(name: str) -> Array:
    bands = (height * _band(centre, width) for centre, width, height in _BANDS[name])
    return sum(bands, np.zeros(len(AXIS)))


def _culture(rng: np.random.Generator, new_feed: bool) -> list[dict[str, float]]:
    """Return each day's state: logistic growth, glucose fed in boluses, product from cell days."""
    rate, peak = rng.uniform(0.5, 0.7), rng.uniform(14, 22)
    uptake, productivity = rng.uniform(0.11, 0.16), rng.uniform(0.016, 0.026)
    state = dict.fromkeys(("galactose", "lactate", "antibody"), 0.0)
    state |= {"glucose": rng.uniform(6, 8), "water": 1.0}
    days = []
    for day in range(1, DAYS + 1):
        state["cells"] = peak / (1 + (peak / 0.5 - 1) * np.exp(-rate * day))
        used = min(uptake * state["cells"], state["glucose"] - 0.3)
        state["glucose"] -= used
        state["lactate"] = max(0.1, state["lactate"] + (0.5 if day < 7 else -0.12) * used)
        state["antibody"] += productivity * state["cells"]
        days.append(dict(state))
        if state["glucose"] < 3.5:
            state["glucose"] += rng.uniform(2.5, 5)
        state["galactose"] += 0.3 * new_feed
    return days


def has_new_feed(batch: int) -> bool:
    return batch >= NEW_FEED and batch % 3 == 0


def simulate_campaign(seed: int = 7, batches: int = BATCHES) -> list[Draw]:
    """Simulate the campaign. Each batch has its own medium, so its scans resemble one another."""
    rng = np.random.default_rng(seed)
    pure = {name: _pure(name) for name in _BANDS}
    ramp = (AXIS - AXIS[0]) / np.ptp(AXIS)
    # Trace components of the medium, some of them under the glucose bands.
    traces = np.array([_band(centre, 14) for centre in np.linspace(420, 1500, 40)])
    responses = 1 + 0.03 * np.sin(3 * ramp), 0.9 - 0.03 * ramp
    draws = []
    for batch in range(1, batches + 1):
        medium = np.abs(rng.normal(0, 0.9, len(traces))) @ traces
        glow, probe = rng.uniform(2, 5), (batch - 1) % 2
        for day, state in enumerate(_culture(rng, has_new_feed(batch)), 1):
            signal = medium + np.sum([state[name] * pure[name] for name in pure], axis=0)
            signal = signal + (20 + glow * day) * np.exp(-1.2 * ramp)
            if batch == FOULED[0] and day in FOULED[1]:
                signal = 0.7 * signal + 9 * (_band(1300, 12) + _band(1442, 14) + _band(1745, 10))
            turbidity = 1 / (1 + 0.02 * state["cells"]) * rng.normal(1, 0.02, (SCANS_A_DAY, 1))
            counts = 400 * turbidity * responses[probe] * signal
            glucose, titer = rng.normal((state["glucose"], state["antibody"]), _ASSAY_ERRORS)
            scans = counts + rng.normal(0, 0.25 * np.sqrt(counts))
            draws.append(Draw(batch, day, probe, max(glucose, 0.0), max(titer, 0.0), scans))
    return draws
