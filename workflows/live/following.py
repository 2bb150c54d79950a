"""Following a batch as it runs. The cost does not grow with the length of the run."""

from datetime import datetime
from typing import Annotated

from spectrail.errors import LimitError
from spectrail.kg.ledger.reader import Records
from spectrail.kg.records.base import Key, label_of
from spectrail.kg.records.derived import Prediction
from spectrail.kg.records.facts import Batch, Spectrum
from spectrail.kg.records.live import Arrival, SetAside
from spectrail.messages import call
from spectrail.workflows.declaring.operation import operation
from spectrail.workflows.prediction.cards import Cards, CardSummary
from spectrail.workflows.results import Result, Results
from spectrail.workflows.session import Session

MAX_LATEST = 5000

_RECENT = 500


class SetAsideFile(Result, kw_only=True):
    file: str
    folder: str
    reason: str
    model: str | None  # the one that refused it, where others took it
    batch: str | None
    time: datetime
    iri: str


def aside_file(records: Records, note: SetAside) -> SetAsideFile:
    return SetAsideFile(
        file=note.file,
        folder=note.folder,
        reason=note.message,
        model=note.model and label_of(note.model),
        batch=note.batch,
        time=note.at,
        iri=records.iri(note.key),
    )


@operation("set-aside", "GET /set-aside", "viewer", past=True)
def set_aside(
    workspace: Session, *, batch: Annotated[str | None, "Only this batch's files."] = None
) -> Results[SetAsideFile]:
    """List the watched files that could not be used, and have not been taken since."""
    notes = workspace.records.all(SetAside)
    return Results(aside_file(workspace.records, n) for n in notes if batch in (None, n.batch))


@operation("latest", "GET /batches/{id}/latest", "viewer", past=True)
def latest(
    workspace: Session,
    batch: Annotated[str, "The batch."],
    *,
    spectra: Annotated[int, "How many of the last."] = 100,
) -> Results[CardSummary]:
    """Show every model's results on a batch's last spectra, in the order stored."""
    if not 1 <= spectra <= MAX_LATEST:
        raise LimitError(
            f"Ask for 1 to {MAX_LATEST:,} spectra, not {spectra}. "
            f"{call('list', 'predictions', where='batch=ID')} gives a whole batch."
        )
    view = workspace.frozen()
    records, cards = view.records, Cards(view)
    found = cards.now.spectra_of_batch(records.find(batch, Batch).key, spectra)
    return Results(cards.summary(p) for scan in found for p in cards.now.predictions_of(scan.key))


def running(workspace: Session) -> list[CardSummary]:
    """Return the last result of each model in each batch predicted lately, newest first."""
    cards = Cards(workspace)
    last: dict[tuple[str | None, Key], CardSummary] = {}
    for _, prediction in workspace.records.page(Prediction, limit=_RECENT):
        spectrum = cards.now.scan(prediction.spectrum)
        if (pair := (cards.now.batch(spectrum.sample), prediction.model)) not in last:
            last[pair] = cards.summary(prediction)
    return list(last.values())


def arrival_of(records: Records, spectrum: Key) -> Arrival | None:
    return next(iter(records.ever_linking(spectrum, Arrival, last=1)), None)


def measured_at(spectrum: Spectrum, arrival: Arrival | None) -> datetime:
    """Return the earliest time at which the scan is known to have existed."""
    known = spectrum.at, spectrum.acquired_at, arrival and arrival.modified_at
    return min(time for time in known if time)
