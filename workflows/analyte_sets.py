"""The sets for training several analytes in one command."""

from spectrail.errors import ConflictError, InputError
from spectrail.kg.derived import CalibrationSet
from spectrail.workflows.analytes import find_analyte
from spectrail.workflows.session import Session
from spectrail.workflows.sets import Choice, chosen_spectra, create_set


def sets_by_analyte(workspace: Session, names: list[str], analytes: list[str]) -> dict[str, str]:
    """Return each analyte's set as NAME@VERSION, creating SET-ANALYTE where one is needed."""
    records = workspace.records
    sets = [records.find(name, CalibrationSet) for name in names]
    if not sets or (analytes and len(sets) > 1):
        raise InputError("Name one set for each analyte, or one set and the analytes to train.")
    found = {each.analyte: f"{each.id}@{each.revision}" for each in sets}
    if len(found) < len(sets):
        raise InputError("Two of the sets are for the same analyte. Train them one at a time.")
    wanted = dict.fromkeys(find_analyte(records, analyte).id for analyte in analytes)
    if wanted.keys() - found.keys():
        _check_unchanged(workspace, sets[0])
    return {name: found.get(name) or _sibling(workspace, sets[0], name) for name in wanted} or found


def _check_unchanged(workspace: Session, frozen: CalibrationSet) -> None:
    choice = Choice(frozen.where, frozen.query, frozen.referenced_only)
    now = chosen_spectra(workspace, choice, find_analyte(workspace.records, frozen.analyte))
    if {spectrum.key for spectrum in now} != set(frozen.spectra):
        raise ConflictError(
            f"The selection of {frozen.label} now gives other spectra, so another analyte would "
            "not be trained on the same ones. Create the set again."
        )


def _sibling(workspace: Session, frozen: CalibrationSet, analyte: str) -> str:
    name = f"{frozen.id}-{analyte}"
    taken = workspace.records.current(CalibrationSet, name)
    if taken and (taken.analyte, taken.where, taken.query) != (analyte, frozen.where, frozen.query):
        raise ConflictError(
            f"{taken.label} exists with another selection than {frozen.label}. "
            "Create a set for each analyte, and name each with --set."
        )
    made = create_set(
        workspace,
        name,
        analyte=analyte,
        where=frozen.where,
        query=frozen.query,
        unit=taken.unit if taken else None,
        referenced_only=frozen.referenced_only,
    )
    return f"{made.name}@{made.version}"
