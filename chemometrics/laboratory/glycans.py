"""Glycosylation references: the global rate, and monosaccharide mass fractions."""

import re
from collections import Counter
from collections.abc import Mapping

from spectrail.errors import InputError

# Average masses in Da of the residues, each a free sugar less one water.
RESIDUES = {
    "mannose": 162.141,
    "N-acetylglucosamine": 203.194,
    "galactose": 162.141,
    "fucose": 146.142,
    "sialic acid": 291.256,
}
_GLYCOLYL = 307.255  # a sialic acid with one more oxygen
_MASS_ERROR = 0.01  # by which a bare protein's measured mass may fall short of its sequence
_MOST_GAIN = 20  # a rate of 95 %, which is past even the mucins

_SUGARS = ("man", "glcnac", "gal", "fuc", "neuac", "neugc")
_SYNONYMS = {"neu5ac": "neuac", "neu5gc": "neugc", "sia": "neuac", "dhex": "fuc"}
_COUNT = re.compile(rf"({'|'.join((*_SUGARS, *_SYNONYMS))})\(?(\d{{1,2}})\)?")
_LINKAGE = re.compile(r"\([\d,]+\)|\[[\d,]+\]")
_OXFORD = re.compile(
    r"(?P<f>f)?(?:m(?:an)?(?P<m>[1-9]))?(?:a(?P<a>[1-4]))?(?P<b>b)?(?:g(?P<g>[0-4]))?"
    r"(?:ga(?P<ga>[1-4]))?(?:s(?P<s>[1-4]))?(?:sg(?P<sg>[1-4]))?(?P<ga2>ga[1-4])?"
)
_ANTIBODY = re.compile(
    r"g(?P<g>[0-2])(?P<marks>[fb]{0,2})(?P<s>s[12]?)?(?P<f>f)?(?P<n>-(?:gl?c?)?n(?:ac)?)?'?"
)


def glycosylation_rate(intact_mass: float, sequence_mass: float) -> float:
    """Return 100 × (intact − sequence) / intact, in % w/w, and 0 just below the sequence mass."""
    if not (intact_mass > 0 and sequence_mass > 0):
        raise InputError("Both masses must be above 0.")
    if intact_mass < (1 - _MASS_ERROR) * sequence_mass:
        raise InputError(
            f"The intact mass {intact_mass:g} is more than 1 % below the sequence mass "
            f"{sequence_mass:g}. Check the columns, their units and the number of chains."
        )
    if intact_mass > _MOST_GAIN * sequence_mass:
        raise InputError(
            f"The intact mass {intact_mass:g} is over {_MOST_GAIN} times the sequence mass "
            f"{sequence_mass:g}. If one is in kDa, say so in its header: 'sequence mass (kDa)'."
        )
    return max(100 * (intact_mass - sequence_mass) / intact_mass, 0.0)


def _counts(name: str) -> tuple[int, ...] | None:
    text = re.sub(r"[\s_]", "", name.casefold())
    if not _COUNT.sub("", text) and len(parts := _COUNT.findall(text)) > 1:
        found: Counter[str] = Counter()
        for sugar, count in parts:
            found[_SYNONYMS.get(sugar, sugar)] += int(count)
        return tuple(found[sugar] for sugar in _SUGARS)
    text = _LINKAGE.sub("", text).replace("man-", "man")
    if (short := _ANTIBODY.fullmatch(text)) and len(set(short["marks"])) == len(short["marks"]):
        sialic = int(short["s"][1:] or 1) if short["s"] else 0
        glcnac = 4 + ("b" in short["marks"]) - bool(short["n"])
        return 3, glcnac, int(short["g"]), int("f" in text), sialic, 0
    if (oxford := _OXFORD.fullmatch(text)) and (oxford["m"] or oxford["a"]):
        m, a, g, ga, s, sg = (int(oxford[part] or 0) for part in ("m", "a", "g", "ga", "s", "sg"))
        ga += int((oxford["ga2"] or "0")[-1])
        if g <= a and ga + s + sg <= g:
            return m or 3, 2 + a + bool(oxford["b"]), g + ga, bool(oxford["f"]), s, sg
    return None


def residue_masses(name: str) -> dict[str, float]:
    """Return the mass of each monosaccharide in one N-glycan."""
    counts = _counts(name)
    if not (counts and any(counts)):
        raise InputError(
            f"{name!r} does not say which sugars the glycan holds. Write it like FA2G1, M5 or G0F, "
            "or spell it out like Man3GlcNAc4Gal1Fuc1NeuAc1."
        )
    masses = {sugar: n * mass for (sugar, mass), n in zip(RESIDUES.items(), counts, strict=False)}
    masses["sialic acid"] += counts[-1] * _GLYCOLYL
    return masses


def monosaccharide_fractions(shares: Mapping[str, float], molar: bool = False) -> dict[str, float]:
    """Return each sugar's percentage of the glycans' mass, from their mass or molar shares."""
    if min(shares.values(), default=0) < 0 or not any(shares.values()):
        raise InputError("The shares of the glycans cannot be negative, or all 0.")
    totals = dict.fromkeys(RESIDUES, 0.0)
    for name, share in shares.items():
        masses = residue_masses(name)
        moles = share if molar else share / sum(masses.values())
        for sugar, mass in masses.items():
            totals[sugar] += moles * mass
    return {sugar: 100 * mass / sum(totals.values()) for sugar, mass in totals.items()}
