import pytest
from hypothesis import given, strategies as st

from spectrail import Workspace
from spectrail.chemometrics.laboratory.glycans import monosaccharide_fractions, residue_masses
from spectrail.errors import ConflictError, InputError

ATOMS = (12.011, 1.008, 14.007, 15.999)
# The free glycans' formulas, as counts of C, H, N and O.
FORMULAS = {
    ("M5", "Man5", "man-5", "Man5GlcNAc2"): (46, 78, 2, 36),
    ("FA2", "G0F", "F(6)A2"): (56, 94, 4, 40),
    ("FA1", "G0F-N", "G0F-GlcNAc"): (48, 81, 3, 35),
    ("FA2G1", "G1F", "FA2[6]G1"): (62, 104, 4, 45),
    ("FA2B", "G0FB"): (64, 107, 5, 45),
    ("A2G2S2", "G2S2", "Man3GlcNAc4Gal2Neu5Ac2"): (84, 138, 6, 62),
    ("FA2G2S1", "G2FS1", "G2S1F"): (79, 131, 5, 58),
    ("FA2G2Sg1",): (79, 131, 5, 59),
    ("FA2G2Ga2",): (80, 134, 4, 60),
}


def test_published_rates_follow_from_their_masses(run, shared, write):
    lines = next(shared.glob("sources/002_*.txt")).read_text(encoding="utf-8").splitlines()
    top = next(n for n, line in enumerate(lines) if line.startswith("Proteins\tTheoretical"))
    table = lines[top : top + 19]
    found = run("glycans", "rate", write("\n".join(table) + "\n"))
    printed = [float(line.split("\t")[3]) for line in table[1:]]
    assert [round(row["values"]["glycosylation"], 2) for row in found] == printed
    assert len(printed) == 18


@pytest.mark.parametrize("names", FORMULAS)
def test_a_glycan_weighs_what_its_formula_does(names):
    mass = sum(count * atom for count, atom in zip(FORMULAS[names], ATOMS, strict=True))
    assert sum(residue_masses(names[0]).values()) + 18.015 == pytest.approx(mass, abs=0.05)
    assert all(residue_masses(name) == residue_masses(names[0]) for name in names)


@pytest.mark.parametrize("name", ["H5N4F1", "A2G3", "other", "", "F"])
def test_a_name_that_does_not_fix_the_sugars_is_refused(name):
    with pytest.raises(InputError, match="spell it out"):
        residue_masses(name)


def test_mass_and_molar_shares():
    m5, g0f = 5 * 162.141 + 2 * 203.194, 3 * 162.141 + 4 * 203.194 + 146.142
    shares = {"M5": 25, "G0F": 75}
    assert monosaccharide_fractions(shares)["fucose"] == pytest.approx(75 * 146.142 / g0f)
    molar = 7500 * 146.142 / (25 * m5 + 75 * g0f)
    assert monosaccharide_fractions(shares, molar=True)["fucose"] == pytest.approx(molar)


@given(st.dictionaries(st.sampled_from([n[0] for n in FORMULAS]), st.floats(0.01, 100), min_size=1))
def test_fractions_sum_to_100_at_any_scale(shares):
    found = monosaccharide_fractions(shares)
    assert sum(found.values()) == pytest.approx(100)
    assert monosaccharide_fractions({k: v / 100 for k, v in shares.items()}) == pytest.approx(found)


def test_long_and_wide_tables_give_references(workspace, write):
    (long,) = workspace.monosaccharides(write("Protein;Glycan;%RPA\nA;G0F;62,5\nA;M5;37,5\n"))
    (wide,) = workspace.monosaccharides(write("sample,M5 (%),G0F (%),G2F\nB,37.5,62.5,\n"))
    assert long.values == wide.values and len(workspace.list("reference")) == 10
    assert len(workspace.impact(long.iri).references) == 5 and workspace.replay(long.iri).matches


def test_a_changed_mass_revises_the_reference(workspace, write):
    header = "sample,Sequence mass (kDa),Intact mass (Da)\n"
    (first,) = workspace.glycosylation(write(header + "A,90,100000\n"))
    with pytest.raises(ConflictError, match="`reason="):
        workspace.glycosylation(changed := write(header + "A,80,100000\n"))
    workspace.glycosylation(changed, reason="Wrong sequence")
    assert [(r["value"], r["revision"]) for r in workspace.list("reference")] == [(20, 2)]
    assert workspace.replay(first.iri).matches
    with pytest.raises(InputError, match="line 2: The intact mass"):
        workspace.glycosylation(write(header + "B,100,50000\n"))


def test_the_example_keeps_each_protein_in_one_fold(run, tmp_path):
    story = run("glycans", "example", tmp_path / "example")
    assert story["simulated"] and [model["method"] for model in story["models"]] == ["pls", "svr"]
    for model in story["models"]:
        print(model["method"], model["rmsecv"], model["rmsecv_random"])
        folds = Workspace.open(tmp_path / "example").show(model["iri"]).folds
        assert sum(len({id.rpartition("-")[0] for id in fold}) for fold in folds) == 18
        assert model["rmsecv_random"] < model["rmsecv"] < 6


def test_kilodaltons_against_daltons_are_refused(workspace, write):
    with pytest.raises(InputError, match="line 2.*kDa"):
        workspace.glycosylation(write("sample,sequence mass,intact mass\nP1,45,50000\n"))
