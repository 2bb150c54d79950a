"""`flows.calibration.training.train` names a workflow, and imports its module on first use.

A command then loads the one workflow that it runs. Type checkers see the modules themselves.
"""

from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

__all__ = ["flows"]


class _Later:
    def __init__(self, name: str) -> None:
        self._name = name
        self._function: Any = None

    def __getattr__(self, name: str) -> "_Later":
        if name.startswith("_"):
            raise AttributeError(name)
        return _Later(f"{self._name}.{name}")

    def _load(self) -> Any:
        if self._function is None:
            self._function = resolve_name(":".join(self._name.rsplit(".", 1)))
        return self._function

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        return self._load()(*arguments, **keywords)

    def __get__(self, instance: object, owner: type) -> Any:
        return self._load().__get__(instance, owner)


if TYPE_CHECKING:
    import spectrail.workflows as flows
    import spectrail.workflows.access.tokens
    import spectrail.workflows.access.users
    import spectrail.workflows.admin.backups
    import spectrail.workflows.admin.migrating
    import spectrail.workflows.analysis.assessing
    import spectrail.workflows.analysis.comparing
    import spectrail.workflows.analysis.explaining
    import spectrail.workflows.analysis.exploring
    import spectrail.workflows.audit.crates
    import spectrail.workflows.audit.exporting
    import spectrail.workflows.audit.history
    import spectrail.workflows.audit.impact
    import spectrail.workflows.audit.replaying
    import spectrail.workflows.audit.showing
    import spectrail.workflows.audit.verifying
    import spectrail.workflows.calibration.gating
    import spectrail.workflows.calibration.methods
    import spectrail.workflows.calibration.sets
    import spectrail.workflows.calibration.training
    import spectrail.workflows.calibration.transferring
    import spectrail.workflows.data.analytes
    import spectrail.workflows.data.corrections
    import spectrail.workflows.data.importing
    import spectrail.workflows.data.importing_lineage
    import spectrail.workflows.laboratory.amounts
    import spectrail.workflows.laboratory.comparing
    import spectrail.workflows.laboratory.curves
    import spectrail.workflows.laboratory.glycans
    import spectrail.workflows.laboratory.integrating
    import spectrail.workflows.laboratory.methods
    import spectrail.workflows.laboratory.quantifying
    import spectrail.workflows.laboratory.reintegrating
    import spectrail.workflows.laboratory.stability
    import spectrail.workflows.lifecycle.approvals
    import spectrail.workflows.lifecycle.protocols
    import spectrail.workflows.lifecycle.release
    import spectrail.workflows.lifecycle.validating
    import spectrail.workflows.live.following
    import spectrail.workflows.live.watching
    import spectrail.workflows.monitoring.alarms
    import spectrail.workflows.monitoring.reporting
    import spectrail.workflows.prediction.cards
    import spectrail.workflows.prediction.predicting
    import spectrail.workflows.process.batch_checks
    import spectrail.workflows.process.batch_models
    import spectrail.workflows.process.designs
    import spectrail.workflows.process.end_points
    import spectrail.workflows.process.simulating
    import spectrail.workflows.queries.querying
else:
    flows = _Later("spectrail.workflows")
