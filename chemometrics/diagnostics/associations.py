"""Which traits go with a model's errors or flags, and which of them cannot be told apart."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

import numpy as np

from spectrail.chemometrics.arrays import Array
from spectrail.chemometrics.diagnostics.contrasts import (
    Contrasts,
    Labels,
    TraitTable,
    deviance,
    means_by,
    numbered,
    relative_variances,
)
from spectrail.chemometrics.diagnostics.outlying import outlying

Relation = Literal["same", "complement", "similar"]

# A report's chance of a false alarm is split in advance: errors, three flags, two kinds of outlier.
# The shares leave a little over, for the look at pairs.
LEVEL = 0.05
ERROR_SHARE, FLAG_SHARE, OUTLIER_SHARE = 0.6, 0.05, 0.08

LEAST_BATCHES = 4
MOST_BATCHES = 500  # more are joined with their neighbours, which bounds the work
MOST_FINDINGS = 8
MOST_OTHERS = 20

_NEARLY_THE_SAME = 0.85  # the correlation of two traits over the rows
_RIVALS = 5
_TELLING = 1.96  # a score that one test alone would call significant


@dataclass(frozen=True, slots=True)
class Association:
    """One trait, after allowing for the significant ones. The last column stands for time."""

    trait: int
    bias: float  # with it less without it; for time, the last batch less the first
    interval: tuple[float, float]
    p: float  # allows for all traits, and for its measure's share of `LEVEL`
    score: float
    alike: dict[int, Relation]


@dataclass(frozen=True, slots=True)
class Outlier:
    level: Literal["sample", "batch"]
    rows: Labels
    p: float


@dataclass(frozen=True, slots=True)
class Associations:
    findings: list[Association] = field(default_factory=list)
    others: list[Association] = field(default_factory=list)
    outliers: list[Outlier] = field(default_factory=list)  # left out of both


def associate(
    values: Array,
    traits: Any,
    batches: Any,
    samples: Any = None,
    times: Array | None = None,
    *,
    flags: bool = False,
) -> Associations:
    """Find the traits that go with high or low values.

    Parameters
    ----------
    values : (rows,), errors or, with `flags`, 0 and 1. Only an excess of flags is looked for.
    traits : (rows, traits), dense or sparse, true where a row has a trait
    batches : (rows,), the independent units. Past `MOST_BATCHES`, those that sort together join.
    samples : (rows,), equal for replicates, which lie in one batch. Else each row is a sample.
    times : (rows,). A steady drift from batch to batch then competes, as one more trait.
    """
    from scipy import sparse

    values, units = np.asarray(values, dtype=float), numbered(batches)
    count = units.max(initial=-1) + 1
    if count < LEAST_BATCHES:
        return Associations()
    units = units * min(count, MOST_BATCHES) // count
    samples = np.arange(len(values)) if samples is None else numbered(samples)
    drift = np.zeros(len(values)) if times is None else means_by(units, times - times.min())[units]
    drift = (drift - drift.min()) / (np.ptp(drift) or 1)
    columns = sparse.hstack([sparse.csr_array(traits, dtype=float), drift[:, None]], format="csr")
    search = _Search(TraitTable(columns, units, samples), values, flags)
    outliers = [] if flags else search.outliers(whole_batches=count <= MOST_BATCHES)
    if outliers:
        kept = np.delete(np.arange(len(values)), np.concatenate([o.rows for o in outliers]))
        search = _Search(TraitTable(columns[kept], units[kept], samples[kept]), values[kept], flags)
    return Associations(search.findings(), search.others(), outliers)


class _Search:
    """Takes traits in turn, each after allowing for those before it."""

    def __init__(self, design: TraitTable, values: Array, flags: bool) -> None:
        self._design, self._values, self._flags = design, values, flags
        self._known: dict[frozenset[int], Contrasts] = {}
        self._means = np.asarray(design.traits.mean(axis=0))
        self._spreads = np.sqrt((design.traits.power(2).mean(axis=0) - self._means**2).clip(0))
        # Of a trait and its complement, the one whose own errors are further from 0 is named.
        self._own = np.abs(design.traits.T @ values) / design.traits.sum(axis=0).clip(1e-9)

    @cached_property
    def _found(self) -> list[int]:
        return self._pruned(self._likeliest(self._rebased(self._grown(pairs=True))))

    def _given(self, traits: Sequence[int]) -> Contrasts:
        if (key := frozenset(traits)) not in self._known:
            self._known[key] = Contrasts(self._design, self._values, traits)
        return self._known[key]

    def _strengths(self, contrasts: Contrasts) -> Array:
        return contrasts.scores if self._flags else np.abs(contrasts.scores)

    def _ranked(self, given: Sequence[int]) -> list[int]:
        contrasts = self._given(given)
        own = (self._own / (self._own.max() or 1)).round(7)
        order = np.lexsort((-own, -self._strengths(contrasts).round(7)))
        return [int(trait) for trait in order if contrasts.testable[trait]]

    def _p(self, trait: int, among: Sequence[int]) -> float:
        return self._adjusted(self._given([other for other in among if other != trait]), trait)

    def _adjusted(self, contrasts: Contrasts, trait: int) -> float:
        share = FLAG_SHARE if self._flags else ERROR_SHARE
        return min(contrasts.p(trait, excess=self._flags) / share, 1.0)

    def _grown(self, *, pairs: bool) -> list[int]:
        found: list[int] = []
        most = min(MOST_FINDINGS, len(self._design.sizes) // 3)
        while len(found) < most and (step := self._ranked(found)[:1]):
            if pairs and self._p(step[0], found) > LEVEL and len(found) + 2 <= most:
                # Two causes hide each other, since each adds to the scatter that judges the other.
                alike = self._alike(step[0])
                step += [t for t in self._ranked(found + step) if t not in alike][:1]
            if any(self._p(trait, found + step) > LEVEL for trait in step[::-1]):
                break
            found += step
        return found

    def _rebased(self, found: list[int]) -> list[int]:
        """Of three probes, any two fit alike. The one that errs least is left as the baseline."""
        for at, trait in enumerate(found):
            given = found[:at] + found[at + 1 :]
            strengths = self._strengths(self._given(given))
            equal = (t for t in self._ranked(given) if abs(strengths[t] - strengths[trait]) < 1e-7)
            found[at] = next(equal, trait)
        return found

    def _likeliest(self, found: list[int]) -> list[int]:
        """Where several traits are significant in one place, name the one that fits best."""
        for at, trait in enumerate([] if self._flags else found):
            given = found[:at] + found[at + 1 :]
            rivals = (t for t in self._ranked(given)[:_RIVALS] if self._p(t, given) <= LEVEL)
            fits = {t: deviance(self._design, self._values, [*given, t]) for t in (trait, *rivals)}
            found[at] = next(t for t in fits if fits[t] < min(fits.values()) + 1e-6)
        return found

    def _pruned(self, found: list[int]) -> list[int]:
        while (
            found and self._p(weakest := max(found, key=lambda t: self._p(t, found)), found) > LEVEL
        ):
            found.remove(weakest)
        return found

    def _alike(self, trait: int) -> dict[int, Relation]:
        design, means, spreads = self._design, self._means, self._spreads
        shared = design.traits.T @ design.columns([trait])[:, 0] / len(self._values)
        r = (shared - means * means[trait]) / (spreads * spreads[trait]).clip(1e-12)
        alike: dict[int, Relation] = {}
        for other in np.flatnonzero(np.abs(r) >= _NEARLY_THE_SAME).tolist():
            exact = abs(r[other]) > 1 - 1e-9
            alike[other] = ("same" if r[other] > 0 else "complement") if exact else "similar"
        alike.pop(trait, None)
        return alike

    def _could_replace(self, trait: int, rival: int, given: Sequence[int]) -> bool:
        """Say whether a rival passes a test that the trait fails beside it."""
        if abs(self._given(given).scores[rival]) < _TELLING:
            return False
        beside = Contrasts(self._design, self._values, [*given, rival])  # not kept: it may be large
        if abs(beside.scores[trait]) < _TELLING:
            return True
        return self._p(rival, given) <= LEVEL < self._adjusted(beside, trait)

    def _described(
        self, trait: int, given: Sequence[int], alike: dict[int, Relation]
    ) -> Association:
        contrasts = self._given(given)
        bias, half = contrasts.estimate(trait)
        low, high = (
            np.clip([bias - half, bias + half], -1, 1)
            if self._flags
            else (bias - half, bias + half)
        )
        strength = float(self._strengths(contrasts)[trait])
        bias = float(np.clip(bias, low, high))
        return Association(
            trait, bias, (float(low), float(high)), self._p(trait, given), strength, alike
        )

    def findings(self) -> list[Association]:
        described = []
        for trait in self._found:
            given, alike = [other for other in self._found if other != trait], self._alike(trait)
            scores = self._given(given).scores
            for rival in self._ranked(given)[:MOST_OTHERS]:
                if rival not in (trait, *alike) and self._could_replace(trait, rival, given):
                    opposite = abs(scores[rival] + scores[trait]) < 1e-7
                    alike[rival] = "complement" if opposite else "similar"
            described.append(self._described(trait, given, alike))
        return sorted(described, key=lambda found: (found.p, -found.score))

    def others(self) -> list[Association]:
        """Give the strongest of the rest. Traits that part the rows alike are listed once."""
        described: list[Association] = []
        listed: set[int] = set()
        strengths = self._strengths(self._given(self._found))
        for trait in self._ranked(self._found):
            if trait not in listed and strengths[trait] > 0 and len(described) < MOST_OTHERS:
                described.append(self._described(trait, self._found, alike := self._alike(trait)))
                listed.update(other for other in alike if alike[other] != "similar")
        return described

    def outliers(self, *, whole_batches: bool) -> list[Outlier]:
        """Give the samples, and then the batches, that stand apart in what no finding explains."""
        # No pairs here: two traits that differ in one bad batch would explain it away.
        design, found, level = self._design, self._grown(pairs=False), LEVEL * OUTLIER_SHARE
        biases = [self._given([o for o in found if o != t]).estimate(t)[0] for t in found]
        left = self._values - design.columns(found) @ np.array(biases)
        by_sample = means_by(design.samples, left)
        samples = outlying(by_sample, design.batch_of_sample, level)
        batches = {}
        if whole_batches:
            batch = np.delete(design.batch_of_sample, list(samples))
            by_sample = np.delete(by_sample, list(samples))
            means = means_by(batch, by_sample)
            standard = (means - np.median(means)) / np.sqrt(
                relative_variances(by_sample, batch, means)
            )
            batches = outlying(standard, np.zeros(len(means), dtype=np.intp), level)
        return [
            *(
                Outlier("sample", np.flatnonzero(design.samples == at), p / OUTLIER_SHARE)
                for at, p in samples.items()
            ),
            *(
                Outlier("batch", np.flatnonzero(design.batches == at), p / OUTLIER_SHARE)
                for at, p in batches.items()
            ),
        ]
