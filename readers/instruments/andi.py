"""ANDI (AIA) chromatograms: netCDF files with agreed names, parsed by SciPy."""

import re
from io import BytesIO
from typing import Any

import numpy as np

from spectrail.readers.axes import canonical_unit, unit_in
from spectrail.readers.instruments.clock import acquired
from spectrail.readers.instruments.file import Floats, InstrumentFile, text_of

FORMAT = "ANDI"

_NOT_MEASURED = 9.9e36  # netCDF fills unwritten values with a number just above this
_ATTRIBUTES = {
    "sample_name": "title",
    "detector_unit": "signal",
    "detector_name": "detector",
    "detection_method_name": "method",
    "operator_name": "operator",
}


class _StrictStream(BytesIO):
    """Refuses the short, endless or overlapping reads that a damaged header asks for."""

    def __init__(self, file: InstrumentFile) -> None:
        super().__init__(file.data)
        self._file = file
        self._allowance = 2 * len(file.data)

    def read(self, size: int | None = -1, /) -> bytes:
        size = -1 if size is None else int(size)
        if size:
            self._file.require(self.tell(), size)
        self._allowance -= size
        if self._allowance < 0:
            raise self._file.damaged("its variables overlap")
        return super().read(size)


def recognises(data: bytes) -> bool:
    return data.startswith((b"CDF\x01", b"CDF\x02"))


def read(file: InstrumentFile) -> None:
    from scipy.io import netcdf_file

    with netcdf_file(_StrictStream(file), mmap=False) as document:
        variables = dict(document.variables)

    def stated(name: str) -> str:
        return _text(getattr(document, name, b""))

    attributes = {label: stated(name) for name, label in _ATTRIBUTES.items()}
    attributes["title"] = attributes["title"] or stated("experiment_title")
    if "ordinate_values" in variables:
        values = _numbers(file, variables["ordinate_values"])
        axis = _retention_times(file, variables, len(values))
        written_unit = stated("retention_unit")
    elif {"total_intensity", "scan_acquisition_time"} <= variables.keys():
        values = _numbers(file, variables["total_intensity"])
        axis = _numbers(file, variables["scan_acquisition_time"])
        written_unit = _text(getattr(variables["scan_acquisition_time"], "units", b""))
        attributes["signal"] = "total ion current"
        file.note("read the total ion current, and passed over the mass scans.")
    else:
        raise file.unusable(
            "netCDF data without a detector trace", "Export it as ANDI with the raw data included."
        )
    file.reserve(1, len(values))
    if not written_unit:
        file.note("the time unit is not stated; seconds were assumed.")
    stamp = stated("injection_date_time_stamp") or stated("experiment_date_time_stamp")
    stamp = re.sub(r"^(\d{4})(\d\d)(\d\d)(\d\d)(\d\d)(\d\d)", r"\1-\2-\3 \4:\5:\6", stamp)
    file.add(
        axis,
        values,
        unit=canonical_unit(written_unit or "s") or unit_in(written_unit),
        technique="chromatogram",
        instrument=" ".join(
            text_of(variables[name].data.tobytes())
            for name in ("instrument_model", "instrument_serial_no")
            if name in variables
        ),
        time=acquired(file, stamp),
        attributes=attributes,
    )


def _text(attribute: object) -> str:
    return text_of(attribute) if isinstance(attribute, bytes) else ""


def _numbers(file: InstrumentFile, variable: Any) -> Floats:
    if variable.data.ndim > 1:
        raise file.unusable("several traces in one variable", "Export each trace on its own.")
    stored: Floats = variable.data.astype(np.float64).ravel()
    stored[stored > _NOT_MEASURED] = np.nan
    factor, offset = getattr(variable, "scale_factor", 1), getattr(variable, "add_offset", 0)
    return stored * float(factor) + float(offset)


def _retention_times(file: InstrumentFile, variables: dict[str, Any], count: int) -> Floats:
    flag = _text(getattr(variables["ordinate_values"], "uniform_sampling_flag", b""))
    if flag.upper() != "N" and "actual_sampling_interval" in variables:
        (interval,) = _numbers(file, variables["actual_sampling_interval"])
        delay = 0.0
        if "actual_delay_time" in variables:
            (delay,) = np.nan_to_num(_numbers(file, variables["actual_delay_time"]))
        if interval > 0:
            return np.asarray(delay + interval * np.arange(count), np.float64)
    if "raw_data_retention" not in variables:
        raise file.damaged("it has neither a sampling interval nor retention times")
    return _numbers(file, variables["raw_data_retention"])
