"""Readers for the files that spectrometers and chromatographs write."""

from spectrail.readers.rows import ReadOptions, SpectrumRow

__all__ = ["read_instrument"]


def read_instrument(
    data: bytes, name: str, options: ReadOptions
) -> tuple[list[SpectrumRow], tuple[str, ...]] | None:
    """Return a file's spectra and notes, or None if it is in no instrument format."""
    return None
