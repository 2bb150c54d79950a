"""Governed chemometrics: spectra in, traceable concentrations out."""

from typing import TYPE_CHECKING, Any

from spectrail.errors import SpectrailError

if TYPE_CHECKING:
    from spectrail.workflows.workspace import Workspace

__all__ = ["SpectrailError", "Workspace"]


def __getattr__(name: str) -> Any:
    # Loaded on first use, so that `spectrail --help` and query processes start at once.
    if name == "Workspace":
        from spectrail.workflows.workspace import Workspace

        return Workspace
    raise AttributeError(f"module 'spectrail' has no attribute {name!r}")
