"""Governed chemometrics: spectra in, traceable concentrations out."""

from typing import TYPE_CHECKING

from spectrail.errors import *  # noqa: F403

if TYPE_CHECKING:
    from spectrail.api.workspace import Workspace as Workspace
    from spectrail.workflows.calibration.gating import GateError as GateError
    from spectrail.workflows.catalogue import *  # noqa: F403
else:

    def __getattr__(name):
        # Loaded on first use, so that `spectrail --help` and query processes start at once.
        if name[0].isupper():
            from spectrail.api.workspace import Workspace
            from spectrail.workflows import catalogue
            from spectrail.workflows.calibration.gating import GateError

            public = vars(catalogue) | {"Workspace": Workspace, "GateError": GateError}
            if name in public:
                return public[name]
        raise AttributeError(f"module 'spectrail' has no attribute {name!r}")
