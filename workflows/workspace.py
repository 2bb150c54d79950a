"""The Python interface: every workflow as a method."""

from __future__ import annotations

from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import Self

from spectrail.workflows.later import flows
from spectrail.workflows.session import PathLike, Session


class Workspace(Session):
    """A folder with one ledger. Commands, notebooks and servers may use it at once.

    >>> workspace = Workspace.open("lab")
    >>> card = workspace.predict("glucose", values, axis=axis, axis_unit="cm-1")
    """

    inspect = staticmethod(flows.data.importing.inspect)
    import_spectra = flows.data.importing.import_spectra
    import_references = flows.data.importing.import_references
    import_rdf = flows.data.importing_lineage.import_rdf
    import_lineage = flows.data.importing_lineage.import_lineage
    declare_analyte = flows.data.analytes.declare_analyte
    create_set = flows.calibration.sets.create_set
    add_shapes = flows.calibration.gating.add_shapes
    gate = flows.calibration.gating.gate
    methods = staticmethod(flows.calibration.methods.methods)
    train = flows.calibration.training.train
    transfer = flows.calibration.transferring.transfer
    predict = flows.prediction.predicting.predict
    card = flows.prediction.cards.card
    show = flows.audit.showing.show
    list = flows.audit.showing.list_records
    query = flows.queries.querying.query
    check_ontology = flows.queries.querying.check_ontology
    create_token = flows.access.tokens.create_token
    list_tokens = flows.access.tokens.list_tokens
    revoke_token = flows.access.tokens.revoke_token
    create_protocol = flows.lifecycle.protocols.create_protocol
    validate = flows.lifecycle.validating.validate
    approve = flows.lifecycle.approvals.approve
    suspend = flows.lifecycle.approvals.suspend
    retire = flows.lifecycle.approvals.retire
    monitor = flows.monitoring.reporting.monitor
    record_event = flows.monitoring.reporting.record_event
    set_triggers = flows.monitoring.alarms.set_triggers
    correct = flows.data.corrections.correct
    withdraw = flows.data.corrections.withdraw
    audit_trail = flows.audit.history.audit_trail
    history = flows.audit.history.history
    impact = flows.audit.impact.impact
    create_specification = flows.lifecycle.release.create_specification
    release = flows.lifecycle.release.release
    replay = flows.audit.replaying.replay
    replay_all = flows.audit.replaying.replay_all
    export = flows.audit.exporting.export
    backup = flows.admin.backups.backup
    add_user = flows.access.users.add_user
    change_user = flows.access.users.change_user
    remove_user = flows.access.users.remove_user
    list_users = flows.access.users.list_users
    sign_in = flows.access.users.sign_in
    migrate = flows.admin.migrating.migrate
    verify = flows.audit.verifying.verify

    explore = flows.analysis.exploring.explore
    compare = flows.analysis.comparing.compare
    explain = flows.analysis.explaining.explain
    assess = flows.analysis.assessing.assess

    watch = flows.live.watching.watch
    latest = flows.live.following.latest
    set_aside = flows.live.following.set_aside

    design = staticmethod(flows.process.designs.design)
    simulate = staticmethod(flows.process.simulating.simulate)
    save_design = flows.process.designs.save_design
    train_batch_model = flows.process.batch_models.train_batch_model
    check_batch = flows.process.batch_checks.check_batch
    target_end_point = flows.process.end_points.target_end_point
    blend_end_point = flows.process.end_points.blend_end_point
    uniformity_end_point = flows.process.end_points.uniformity_end_point

    create_integration_method = flows.laboratory.methods.create_integration_method
    integrate = flows.laboratory.integrating.integrate
    reintegrate = flows.laboratory.reintegrating.reintegrate
    create_curve = flows.laboratory.quantifying.create_curve
    quantify = flows.laboratory.quantifying.quantify
    new_peaks = flows.laboratory.comparing.new_peaks
    new_features = flows.laboratory.comparing.new_features
    glycosylation = flows.laboratory.glycans.glycosylation
    monosaccharides = flows.laboratory.glycans.monosaccharides
    shelf_life = flows.laboratory.stability.shelf_life
    arrhenius = flows.laboratory.stability.arrhenius

    def report(self, model: str, output: PathLike) -> Path:
        """Write a model's validation report as one self-contained HTML file."""
        # Named, not imported: a report is drawn by the pages, which sit above the workflows.
        return Path(import_module("spectrail.api.reports").write_report(self, model, output))

    @classmethod
    def restore(cls, backup: PathLike, directory: PathLike) -> Self:
        """Make a workspace from a backup, which must pass `verify`."""
        flows.admin.backups.restore(backup, directory)
        return cls.open(directory)

    @staticmethod
    def verify_crate(file: PathLike) -> flows.audit.verifying.Verification:
        """Verify an exported crate. It needs no workspace."""
        with flows.audit.crates.open_crate(file) as (session, _):
            # A crate is part of a chain, and has no head.
            return replace(flows.audit.verifying.verify(session), head="")

    @staticmethod
    def replay_crate(file: PathLike, id: str | None = None) -> flows.audit.replaying.Replay:
        """Replay a record of an exported crate, by default the one that was exported."""
        with flows.audit.crates.open_crate(file) as (session, subject):
            return flows.audit.replaying.replay(session, id or subject)
