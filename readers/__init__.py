"""Files in, typed rows out."""

from spectrail.readers.arrays import spectra_from_arrays
from spectrail.readers.containers.opening import Source
from spectrail.readers.files import read_lineage, read_references, read_spectra
from spectrail.readers.rows import (
    LineageRow,
    Reading,
    ReadOptions,
    ReferenceRow,
    SourceFile,
    SpectrumRow,
    Technique,
)
from spectrail.readers.sources import find_files, read_bytes, read_text
from spectrail.readers.times import parse_time

__all__ = [
    "LineageRow",
    "ReadOptions",
    "Reading",
    "ReferenceRow",
    "Source",
    "SourceFile",
    "SpectrumRow",
    "Technique",
    "find_files",
    "parse_time",
    "read_bytes",
    "read_lineage",
    "read_references",
    "read_spectra",
    "read_text",
    "spectra_from_arrays",
]
