"""What this subject adds to `Workspace`, `show` and `replay`."""

from collections.abc import Callable, Iterator
from typing import Any

from spectrail.kg import laboratory as kinds
from spectrail.kg.record import Record
from spectrail.workflows.laboratory import (
    comparing,
    glycans,
    integrating,
    methods,
    quantifying,
    reintegrating,
    stability,
)
from spectrail.workflows.session import Session


class LaboratoryVerbs(Session):
    """Chromatograms, glycans and stability: where reference values come from."""

    create_integration_method = methods.create_integration_method
    integrate = integrating.integrate
    reintegrate = reintegrating.reintegrate
    create_curve = quantifying.create_curve
    quantify = quantifying.quantify
    new_peaks = comparing.new_peaks
    new_features = comparing.new_features
    glycosylation = glycans.glycosylation
    monosaccharides = glycans.monosaccharides
    shelf_life = stability.shelf_life
    arrhenius = stability.arrhenius


VIEWS: dict[type[Record], Callable[[Session, Any], object]] = {
    kinds.PeakTable: integrating.table_report,
    kinds.Curve: quantifying.curve_report,
    kinds.PeakComparison: comparing.comparison_report,
    kinds.ShelfLife: stability.shelf_life_report,
    kinds.ArrheniusFit: stability.arrhenius_report,
}
REPLAYS: dict[type[Record], Callable[[Session, Any], Iterator[tuple[str, Any, Any]]]] = {
    kinds.PeakTable: integrating.replay_table,
    kinds.Peak: integrating.replay_peak,
    kinds.Curve: quantifying.replay_curve,
    kinds.Amount: quantifying.replay_amount,
    kinds.PeakComparison: comparing.replay_comparison,
    kinds.Glycosylation: glycans.replay_rate,
    kinds.GlycanProfile: glycans.replay_profile,
    kinds.ShelfLife: stability.replay_study,
    kinds.ArrheniusFit: stability.replay_study,
}
