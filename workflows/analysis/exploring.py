"""A first look at a set. It stores nothing, not even a gate report."""

from collections.abc import Iterator
from typing import Annotated

import numpy as np

from spectrail import chemometrics
from spectrail.chemometrics import Exploration
from spectrail.chemometrics.diagnostics.bands import Band, strongest_bands
from spectrail.errors import CheckFailedError, InputError
from spectrail.messages import call
from spectrail.workflows.calibration.admission import admitted_now
from spectrail.workflows.declaring.operation import operation
from spectrail.workflows.declaring.options import GroupBy, Preprocess, SetName
from spectrail.workflows.results import Result, fields_of
from spectrail.workflows.session import Session

LEAST_ROWS = 4
SIGNIFICANT = 0.05

_TESTS = {
    "shapiro_wilk": ("Shapiro-Wilk", "are the residuals normal?"),
    "levene": ("Levene", "is their spread even?"),
    "linearity": ("Curvature F", "is the response straight?"),
    "hopkins": ("Hopkins", "0.5 is scattered, near 1 clustered"),
    "vif": ("Median VIF", "over 10, channels are collinear"),
}
_WHEN_SIGNIFICANT = {
    "shapiro_wilk": "are not normal",
    "levene": "differ in spread between groups, or along the range",
    "linearity": "bend along the range, so a non-linear method may do better",
}


class SetExploration(Exploration, Result, kw_only=True):
    """Lists of rows are in the order of `ids`; `outliers` are positions in it."""

    set: str
    name: str
    version: int
    analyte: str
    unit_symbol: str
    axis_unit: str | None
    conforms: bool
    ids: list[str]
    reference: list[float]
    group_by: str | None
    groups: list[str] | None
    excluded: list[str]
    correlated_bands: list[Band]
    notes: list[str]

    def test_rows(self) -> list[tuple[str, float | None, float | None, str]]:
        """Return each test's name, statistic and p-value, and how to read it."""
        return [
            (name, found.get("statistic", found.get("median")), found.get("p_value"), reading)
            for key, (name, reading) in _TESTS.items()
            if (found := self.tests.get(key))
        ]


@operation("explore", "GET /sets/{name}/exploration", "viewer", past=True)
def explore(
    workspace: Session,
    set: SetName,
    *,
    preprocess: Preprocess = None,
    components: Annotated[int | None, "Else as many as hold 99 % of the variance."] = None,
    group_by: GroupBy = None,
) -> SetExploration:
    """Look at a set: PCA, data-quality tests, clusters and correlation. It stores nothing."""
    data, violations = admitted_now(workspace, set)
    graph = data.graph
    notes = []
    if violations:
        notes.append(
            f"{graph.set.label} fails the gate, so this shows only the {len(data.rows):,} of "
            f"{len(graph.rows):,} rows that pass. {call('gate')} lists every violation; the "
            f"first is: {violations[0].message}"
        )
        if len(data.rows) < LEAST_ROWS:
            raise CheckFailedError(f"Exploring needs {LEAST_ROWS} sound rows. {notes[0]}")
    try:
        grouping = data.grouping(group_by)
    except InputError:
        if group_by is not None:
            raise
        grouping = None
    labels = (grouping.instruments or grouping.labels) if grouping else None
    found = chemometrics.explore(
        data.X, data.axis, data.y, labels, preprocess=preprocess, components=components
    )
    return SetExploration(
        **fields_of(found),
        set=workspace.records.iri(graph.set.key),
        name=graph.set.id,
        version=graph.set.revision,
        analyte=graph.set.analyte,
        unit_symbol=data.unit,
        axis_unit=graph.set.axis_unit,
        conforms=not violations,
        ids=data.ids,
        reference=data.y.tolist(),
        group_by=grouping.claim if grouping else None,
        groups=labels,
        excluded=data.rejected,
        correlated_bands=strongest_bands(np.array(found.axis), np.square(found.correlation or [])),
        notes=[*notes, *_readings(found)],
    )


def _readings(found: Exploration) -> Iterator[str]:
    for test, meaning in _WHEN_SIGNIFICANT.items():
        if (p := found.tests[test]["p_value"]) is not None and p < SIGNIFICANT:
            yield f"The residuals of the reference on the scores {meaning} (p = {p:.2g})."
    yield "The tests treat rows as independent, so replicates make their p-values too small."
