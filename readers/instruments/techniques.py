"""The technique of a spectrum whose file does not name it exactly."""

from spectrail.readers.instruments.file import Floats
from spectrail.readers.rows import Technique

_NEAR_INFRARED_FROM = 3000  # cm-1. FT-NIR scans stop near 3600; mid-infrared ones go far lower.


def infrared_technique(axis: Floats, unit: str | None) -> Technique | None:
    """Tell near from mid infrared, for a file that says only that it is infrared."""
    if unit == "cm-1":
        near = axis.min() >= _NEAR_INFRARED_FROM
    elif unit in ("nm", "um"):
        near = axis.max() * _NEAR_INFRARED_FROM <= (1e7 if unit == "nm" else 1e4)
    else:
        return None
    return "nir" if near else "ftir"
