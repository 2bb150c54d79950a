"""Decides where a table's spectra lie."""

from spectrail.errors import InputError
from spectrail.readers.axes import find_channels
from spectrail.readers.grid import Grid
from spectrail.readers.rows import ReadOptions, SpectrumRow
from spectrail.readers.wide import spectra_in_rows


def spectra_in(grid: Grid, options: ReadOptions, notes: list[str]) -> list[SpectrumRow]:
    """Read a grid's spectra in file order."""
    for top in range(min(len(grid), 500)):
        if channels := find_channels(grid.cells(top)):
            return spectra_in_rows(grid, top, channels, options, notes)
    raise InputError(f"{grid.name} has no axis values in its header.")
