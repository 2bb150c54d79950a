"""A simulated FT-IR study of glycosylation: PLS against SVR, each tested on unseen proteins."""

import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from spectrail.chemometrics.laboratory.simulation import simulate_glycoproteins
from spectrail.workflows.admin.creating import init
from spectrail.workflows.calibration.sets import create_set
from spectrail.workflows.calibration.training import train
from spectrail.workflows.data.importing import import_spectra
from spectrail.workflows.data.importing_lineage import import_lineage
from spectrail.workflows.declaring.operation import operation
from spectrail.workflows.declaring.options import Folder
from spectrail.workflows.laboratory.glycans import RATE, UNIT, glycosylation
from spectrail.workflows.results import Result
from spectrail.workflows.session import Session

RECIPE = "crop(965,1179), savgol(15,2,1), snv"
PROTEINS, DEPOSITS = 18, 6


@dataclass(frozen=True, slots=True)
class ExampleModel:
    method: str
    iri: str
    rmsecv: float  # for a protein that the model has not seen
    rmsecv_random: float  # with a protein's deposits on both sides of the split


class GlycanExample(Result):
    directory: str
    preprocess: str
    unit: str
    models: list[ExampleModel]
    simulated: bool = True


@operation("glycans example")
def glycan_example(directory: Folder) -> GlycanExample:
    """Compare PLS with SVR on simulated FT-IR spectra, in a new workspace."""
    workspace = Session.open(init(directory).directory)
    data = simulate_glycoproteins(PROTEINS, DEPOSITS)
    samples = [f"simulated-{number:02}" for number in range(1, PROTEINS + 1)]
    masses = zip(samples, data.sequence_masses, data.intact_masses, strict=True)
    with tempfile.TemporaryDirectory() as folder:
        table = Path(folder, "simulated-masses.csv")
        lineage = Path(folder, "simulated-proteins.csv")
        table.write_text(
            "sample,sequence_mass,intact_mass\n" + "".join(f"{s},{a},{b}\n" for s, a, b in masses)
        )
        edges = (f"protein-{s},protein,\n{s},sample,protein-{s}\n" for s in samples)
        lineage.write_text("id,kind,parent\n" + "".join(edges))
        import_lineage(workspace, lineage)
        glycosylation(workspace, table)
    import_spectra(
        workspace,
        data.spectra,
        axis=data.axis,
        axis_unit="cm-1",
        technique="ftir",
        id=[f"{sample}-{deposit + 1}" for sample in samples for deposit in range(DEPOSITS)],
        sample=[sample for sample in samples for _ in range(DEPOSITS)],
    )
    create_set(workspace, "simulated", analyte=RATE)
    models = []
    for method in ("pls", "svr"):
        settings: dict[str, Any] = {"group_by": "protein", "preprocess": RECIPE, "method": method}
        model = train(workspace, f"simulated-{method}", set="simulated", folds=6, **settings)
        models.append(ExampleModel(method, model.iri, model.rmsecv, model.rmsecv_random))
    return GlycanExample(str(workspace.directory), RECIPE, UNIT, models)
