"""The Python interface: every workflow as a method."""

from importlib import import_module
from pathlib import Path
from typing import Self

from spectrail.workflows import (
    analytes,
    approvals,
    backups,
    cards,
    charts,
    corrections,
    crates,
    exporting,
    gating,
    history,
    impact,
    import_lineage,
    importing,
    methods,
    migrating,
    monitoring,
    predicting,
    protocols,
    querying,
    release,
    replaying,
    sets,
    showing,
    tokens,
    training,
    transferring,
    users,
    validating,
    verifying,
)
from spectrail.workflows.analysis.verbs import AnalysisVerbs
from spectrail.workflows.laboratory.verbs import LaboratoryVerbs
from spectrail.workflows.live.verbs import LiveVerbs
from spectrail.workflows.process.verbs import ProcessVerbs
from spectrail.workflows.session import PathLike


class Workspace(AnalysisVerbs, LiveVerbs, ProcessVerbs, LaboratoryVerbs):
    """A folder with one ledger. Commands, notebooks and servers may use it at once.

    >>> workspace = Workspace.open("lab")
    >>> card = workspace.predict("glucose", values, axis=axis, axis_unit="cm-1")
    """

    inspect = staticmethod(importing.inspect)
    import_spectra = importing.import_spectra
    import_references = importing.import_references
    import_rdf = import_lineage.import_rdf
    import_lineage = import_lineage.import_lineage
    declare_analyte = analytes.declare_analyte
    create_set = sets.create_set
    add_shapes = gating.add_shapes
    gate = gating.gate
    methods = staticmethod(methods.methods)
    train = training.train
    transfer = transferring.transfer
    predict = predicting.predict
    card = cards.card
    show = showing.show
    list = showing.list_records
    query = querying.query
    check_ontology = querying.check_ontology
    create_token = tokens.create_token
    list_tokens = tokens.list_tokens
    revoke_token = tokens.revoke_token
    create_protocol = protocols.create_protocol
    validate = validating.validate
    approve = approvals.approve
    suspend = approvals.suspend
    retire = approvals.retire
    monitor = charts.monitor
    record_event = charts.record_event
    set_triggers = monitoring.set_triggers
    correct = corrections.correct
    withdraw = corrections.withdraw
    audit_trail = history.audit_trail
    history = history.history
    impact = impact.impact
    create_specification = release.create_specification
    release = release.release
    replay = replaying.replay
    export = exporting.export
    backup = backups.backup
    add_user = users.add_user
    change_user = users.change_user
    remove_user = users.remove_user
    list_users = users.list_users
    sign_in = users.sign_in
    migrate = migrating.migrate
    verify = verifying.verify

    def report(self, model: str, output: PathLike) -> Path:
        """Write a model's validation report as one self-contained HTML file."""
        # Named, not imported: a report is drawn by the pages, which sit above the workflows.
        return Path(import_module("spectrail.api.reports").write_report(self, model, output))

    @classmethod
    def restore(cls, backup: PathLike, directory: PathLike) -> Self:
        """Make a workspace from a backup, which must pass `verify`."""
        backups.restore(backup, directory)
        return cls.open(directory)

    @staticmethod
    def verify_crate(file: PathLike, *, head: str | None = None) -> verifying.Verification:
        """Verify an exported crate. It needs no workspace."""
        with crates.open_crate(file) as (session, _):
            return verifying.verify(session, head=head)

    @staticmethod
    def replay_crate(file: PathLike, id: str | None = None) -> replaying.Replay:
        """Replay a record of an exported crate, by default the one that was exported."""
        with crates.open_crate(file) as (session, subject):
            return replaying.replay(session, id or subject)
