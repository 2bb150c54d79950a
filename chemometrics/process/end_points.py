"""End points. Rows are in order of time, and no row's result depends on a later row."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from spectrail.chemometrics.arrays import Array, Mask
from spectrail.errors import InputError

MOST_IN_A_BLOCK = 1000


def first_held(met: Mask, hold: int) -> int | None:
    """Give the row that completes the first run of `hold` rows that meet a criterion."""
    if hold < 1:
        raise InputError(f"A criterion cannot hold for {hold} spectra. Give 1 or more.")
    counts = np.concatenate([[0], np.cumsum(met)])
    ends = np.flatnonzero(counts[hold:] - counts[:-hold] == hold)
    return int(ends[0]) + hold - 1 if ends.size else None


def moving_block(values: Array, block: int) -> tuple[Array, Array]:
    """Give the mean and standard deviation (n - 1) of each row with the `block` - 1 before it.

    `values` is (rows,) or (rows, channels), and each result is then averaged over channels.
    Both are NaN until a block is full, and wherever it holds a NaN.
    """
    if not 2 <= block <= MOST_IN_A_BLOCK:
        raise InputError(f"A block of {block} cannot be used. Give 2 to {MOST_IN_A_BLOCK} spectra.")
    table = values.reshape(len(values), -1)
    means, deviations = np.full((2, len(table)), np.nan)
    if len(table) >= block:
        windows = sliding_window_view(table, block, axis=0)
        # In parts, since the deviation makes a copy of every window.
        part = max(2**20 // windows[0].size, 1)
        for start in range(0, len(windows), part):
            some, rows = windows[start : start + part], slice(start + block - 1, None)
            means[rows][:part] = some.mean(axis=(1, 2))
            deviations[rows][:part] = some.std(axis=2, ddof=1).mean(axis=1)
    return means, deviations
