"""The panels of glycosylation results."""

from collections.abc import Iterator

from spectrail.api.figures import BLUE, GREY, Figure
from spectrail.api.pages.panels import Headline, Measure, Panel
from spectrail.kg.records.laboratory import GlycanProfile, Glycosylation
from spectrail.workflows.laboratory.glycans import UNIT
from spectrail.workflows.workspace import Workspace


def _rate(workspace: Workspace, record: Glycosylation) -> Iterator[Panel]:
    masses = {"Sequence": record.sequence_mass, "Intact": record.intact_mass}
    stated = {f"{name} mass": Measure(mass, "Da") for name, mass in masses.items()}
    yield Headline({"Glycosylation": Measure(record.rate, UNIT), **stated})
    figure = Figure("Masses", "", "Mass (Da)", note="The glycans make up the difference.")
    yield figure.bars(list(masses), list(masses.values()), colour=[GREY, BLUE])


def _profile(workspace: Workspace, record: GlycanProfile) -> Iterator[Panel]:
    yield Headline({sugar: Measure(share, UNIT) for sugar, share in record.fractions.items()})
    for title, unit, shares in (
        ("Glycans", f"Share of {'moles' if record.molar else 'mass'} (as given)", record.shares),
        ("Monosaccharides", f"Share of the glycans ({UNIT})", record.fractions),
    ):
        yield Figure(title, "", unit).bars(list(shares), list(shares.values()), colour=BLUE)


PANELS = {"glycosylation": _rate, "glycan_profile": _profile}
