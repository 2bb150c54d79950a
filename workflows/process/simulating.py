"""Writing a simulated process as the files that a lab would import."""

import csv
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Annotated, Literal

import numpy as np

from spectrail.chemometrics.simulation import blender, dryer, ultrafiltration
from spectrail.chemometrics.simulation.campaign import Campaign
from spectrail.errors import StorageError
from spectrail.workflows.declaring.operation import operation
from spectrail.workflows.declaring.options import Output
from spectrail.workflows.declaring.parameters import Offer
from spectrail.workflows.outputs import new_file
from spectrail.workflows.process.designs import design, sample_names
from spectrail.workflows.results import Result

Rows = Iterable[Sequence[object]]

UFDF_DESIGN = "buffers"
UFDF_RUNS = 15
UFDF_FACTORS = ("sucrose=0:200 mg/mL", "histidine=0:15 mg/mL", "arginine=0:50 mg/mL")

_FIRST_DAY = datetime(2026, 1, 5, 8, tzinfo=UTC)


class Simulation(Result):
    process: str
    seed: int
    files: list[str]
    simulated: bool = True


def _labels(campaign: Campaign) -> Iterator[tuple[str, str, str]]:
    """Yield each row's id, batch and clock time. Each batch has a day of its own."""
    _, first, days = np.unique(campaign.batches, return_index=True, return_inverse=True)
    for row, (batch, day) in enumerate(zip(campaign.batches.tolist(), days.tolist(), strict=True)):
        moment = _FIRST_DAY + timedelta(days=day, seconds=campaign.seconds[row])
        yield f"{batch}-{row - first[day] + 1:04d}", batch, moment.isoformat()


def _spectra(campaign: Campaign, unit: str, splits: Iterable[str]) -> Rows:
    yield ["id", "batch", "time", "split", "origin", *(f"{x:g} {unit}" for x in campaign.axis)]
    for labels, split, values in zip(_labels(campaign), splits, campaign.spectra, strict=False):
        yield [*labels, split, "simulated", *values.round(5).tolist()]


def _last_is_new(campaign: Campaign) -> list[str]:
    return ["new" if batch == campaign.batches[-1] else "train" for batch in campaign.batches]


def _references(campaign: Campaign, headers: Sequence[str], by_time: bool) -> Rows:
    yield [*(("batch", "time") if by_time else ("sample",)), *headers, "method"]
    table = campaign.references.reshape(-1, len(headers))
    for labels, values in zip(_labels(campaign), table, strict=True):
        if np.isfinite(values).all():
            yield [*(labels[1:] if by_time else labels[:1]), *values.round(3).tolist(), "simulated"]


def _drying(batches: int | None, seed: int) -> dict[str, Rows]:
    campaign = dryer.simulate(25 if batches is None else batches, seed=seed)
    return {
        "spectra": _spectra(campaign, "nm", _last_is_new(campaign)),
        "references": _references(campaign, ["moisture [% w/w]"], by_time=True),
    }


def _blending(batches: int | None, seed: int) -> dict[str, Rows]:
    blends = blender.simulate(3 if batches is None else batches, seed=seed)
    standards = blender.standards(seed=seed)
    return {
        "standards": _spectra(standards, "nm", ["train"] * len(standards.spectra)),
        "references": _references(standards, ["drug [% label claim]"], by_time=False),
        "spectra": _spectra(blends, "nm", ["new"] * len(blends.spectra)),
    }


def _ufdf(batches: int | None, seed: int) -> dict[str, Rows]:
    runs = ultrafiltration.simulate(5 if batches is None else batches, seed=seed)
    planned = np.array(design(None, UFDF_RUNS, UFDF_FACTORS).values)
    spectra = ultrafiltration.mixtures(planned, seed=seed).round(5).tolist()
    head = ["id", "sample", "split", "origin", *(f"{x:g} cm-1" for x in runs.axis)]
    mixtures = (
        [name, name, "train", "simulated", *values]
        for name, values in zip(sample_names(UFDF_DESIGN, UFDF_RUNS), spectra, strict=True)
    )
    headers = [f"{solute} [mg/mL]" for solute in ultrafiltration.SOLUTES]
    return {
        "mixtures": [head, *mixtures],
        "spectra": _spectra(runs, "cm-1", _last_is_new(runs)),
        "references": _references(runs, headers, by_time=True),
    }


PROCESSES: dict[str, Callable[[int | None, int], dict[str, Rows]]] = {
    "drying": _drying,
    "blending": _blending,
    "ufdf": _ufdf,
}


@operation("simulate", "POST /simulations 200", "analyst")
def simulate(
    process: Annotated[Literal["drying", "blending", "ufdf"], "What to simulate."],
    directory: Annotated[Output, "Where to.", Offer(metavar="DIR", field="simulated")],
    *,
    batches: Annotated[int | None, "How many; by default 25, 3 and 5."] = None,
    seed: Annotated[int, "Another gives other batches."] = 0,
) -> Simulation:
    """Write a simulated process as CSV files to import, never over others."""
    tables = PROCESSES[process](batches, seed)
    paths = [Path(directory, f"simulated-{name}.csv") for name in tables]
    try:
        Path(directory).mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise StorageError(f"Cannot make {directory} ({error.strerror}). Name another.") from None
    with ExitStack() as all_or_none:
        drafts = [all_or_none.enter_context(new_file(path, "csv")) for path in paths]
        for draft, rows in zip(drafts, tables.values(), strict=True):
            with draft.open("w", encoding="utf-8", newline="") as file:
                csv.writer(file).writerows(rows)
    return Simulation(process, seed, [str(path) for path in paths])
