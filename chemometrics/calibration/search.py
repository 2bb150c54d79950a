"""A nested search over recipes, regions and components.

The winner of many tries owes part of its lead to luck. So the search averages the best few models,
and keeps the default unless that average is clearly better between groups. Each outer fold makes
these choices for itself, and the reported error is that of the whole procedure.
"""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

import numpy as np

from spectrail.chemometrics.arrays import Array, Indices, finite_rows
from spectrail.chemometrics.calibration.details import Details, RecipeTried
from spectrail.chemometrics.calibration.tuning import (
    Member,
    Nest,
    Selection,
    Tick,
    choose,
    no_tick,
    predict_options,
    standard_error,
)
from spectrail.chemometrics.models import Model
from spectrail.chemometrics.parallel import in_runs
from spectrail.chemometrics.steps import Crop, Despike, Resample, Step, WaterVapour
from spectrail.chemometrics.steps.recipe import Recipe
from spectrail.errors import InputError

MOST_MEMBERS = 6
MOST_PER_REGION = 2
"""Recipes on one region err alike, so an average gains more from several regions."""
NEAR_BEST = 1.5
"""A member's error is at most this many times the best one's."""
MEMBER_TOLERANCE = 0.5
"""In standard errors. Averaging steadies a member, so it need not be as simple as a lone model."""
EVIDENCE = 1.0
"""The standard errors between groups by which the average must beat the default."""
LEAST_WEIGHT = 0.05

FILTERS = ("", "savgol(15,2,1)", "savgol(31,2,1)", "savgol(31,2,2)")
WHOLE_AXIS_FILTERS = ("savgol(7,2,1)", "savgol(15,2,2)")
SCATTER = ("{}", "snv, {}", "{}, snv")
WHOLE_AXIS_SCATTER = ("poly_baseline, snv, {}",)
REGIONS = (
    (0.1, 0.9),
    (0, 1 / 2),
    (1 / 4, 3 / 4),
    (1 / 2, 1),
    (0, 1 / 3),
    (1 / 3, 2 / 3),
    (2 / 3, 1),
)
"""As shares of the channels, so that nothing here depends on a technique or a data set."""
LEAST_REGION = 10


def candidate_recipes(default: Recipe) -> list[Recipe]:
    """Give the default and then its rivals. All keep its crops and its removal of artefacts."""
    kept = Crop | Despike | WaterVapour
    fixed = [
        s for s in default.steps if isinstance(s, kept) or (isinstance(s, Resample) and s.step)
    ]
    points = Recipe.bind(fixed, default.grid).output_grid.values
    texts = [
        s.format(f) for s in SCATTER + WHOLE_AXIS_SCATTER for f in FILTERS + WHOLE_AXIS_FILTERS
    ]
    texts += [s.format(f) + ", autoscale" for s in SCATTER + WHOLE_AXIS_SCATTER for f in FILTERS]
    for low, high in REGIONS:
        first, last = (points[int(share * (len(points) - 1))] for share in (low, high))
        if (high - low) * len(points) >= LEAST_REGION:
            crop = f"crop({first:.12g},{last:.12g}), "
            texts += [crop + s.format(f) for s in SCATTER for f in FILTERS]
    recipes = {str(default): default}
    for text in texts:
        steps = Step.parse(", ".join(filter(None, text.split(", "))))
        # A window that is longer than a region simply makes no candidate.
        with suppress(InputError):
            recipe = Recipe.bind([*fixed, *steps], default.grid)
            recipes.setdefault(str(recipe), recipe)
    return list(recipes.values())


@dataclass(frozen=True)
class Candidate:
    """One recipe in one contest, with the option that it would run with."""

    recipe: int
    option: int
    region: tuple[float, float]
    errors: Array
    mse: float
    held_out: Array
    """Its predictions for the outer fold that the contest chooses for."""


class SharedStages:
    """Apply recipes in turn, and reuse the leading steps that each shares with the one before."""

    def __init__(self, X: Array) -> None:
        self.stages = [("", X)]

    def apply(self, recipe: Recipe) -> Array:
        for depth, step in enumerate(recipe.steps, start=1):
            if depth == len(self.stages) or self.stages[depth][0] != str(step):
                with np.errstate(all="ignore"):
                    self.stages[depth:] = [(str(step), step.apply(self.stages[depth - 1][1]))]
        return self.stages[len(recipe.steps)][1]


def _try_recipes(
    X: Array,
    y: Array,
    groups: Indices,
    model: Model,
    nest: Nest,
    recipes: Iterable[tuple[int, Recipe]],
) -> Iterator[tuple[list[Candidate], list[Candidate]]]:
    """Give each usable recipe's entry in every contest, and the first one's as the default."""
    options, stages = model.options(), SharedStages(X)
    own_cells = [nest.cells[-1][nest.outer_fold == fold] for fold in range(len(nest.contests))]
    for number, recipe in recipes:
        rowwise, learning = recipe.split_at_learning()
        treated = stages.apply(rowwise)
        if not finite_rows(treated).all():
            continue
        region = (recipe.output_grid.values[0], recipe.output_grid.values[-1])
        table = predict_options(treated, y, learning, model, options, nest.fits)
        entries, defaults = [], []
        for cells, rows, own in zip(nest.cells, nest.rows, own_cells, strict=True):
            errors = table.take(cells, axis=1) - y[rows]
            squares = errors**2
            if number == 0:
                n = choose(squares, groups[rows], tolerance=1)
                defaults.append(
                    Candidate(0, n, region, errors[n], squares[n].mean(), table[n, own])
                )
            n = choose(squares, groups[rows], MEMBER_TOLERANCE)
            mse = squares[n].mean()
            entries.append(Candidate(number, n, region, errors[n].copy(), mse, table[n, own]))
        yield entries, defaults


def search(
    X: Array,
    y: Array,
    groups: Indices,
    recipes: Sequence[Recipe],
    model: Model,
    nest: Nest,
    tick: Tick = no_tick,
) -> Selection:
    """Search `recipes`, of which the first is the default, and the options of a linear `model`."""
    options = model.options()
    defaults: list[Candidate] = []
    leaders: list[list[Candidate]] = [[] for _ in nest.contests]
    tried: list[RecipeTried] = []
    work = partial(_try_recipes, X, y, groups, model, nest)
    for entries, as_default in in_runs(work, enumerate(recipes)):
        defaults += as_default
        leaders = [_shortlist([*best, new]) for best, new in zip(leaders, entries, strict=True)]
        final = entries[-1]
        recipe, count = str(recipes[final.recipe]), options[final.option]["components"]
        tried.append({"preprocess": recipe, "components": count, "rmsecv": math.sqrt(final.mse)})
        tick((final.recipe + 1) / len(recipes))

    teams = [
        _decide(default, best, groups[rows])
        for default, best, rows in zip(defaults, leaders, nest.rows, strict=True)
    ]
    predicted = np.concatenate([sum(e.held_out * w for e, w in team) for team in teams])
    kept = [team[0][0] is default for team, default in zip(teams, defaults, strict=True)]
    details: Details = {
        "search": {
            "tried": tried,
            "default": str(recipes[0]),
            "kept_default": kept[-1],
            "folds_that_kept_default": sum(kept[:-1]),
        }
    }
    outcome = (
        f"none was clearly better between groups, so it kept {recipes[0]}"
        if kept[-1]
        else f"the model is a weighted mean of {len(teams[-1])} of them"
    )
    members = [Member(recipes[e.recipe], model.but(**options[e.option]), w) for e, w in teams[-1]]
    return Selection(
        members, predicted, details, (f"The search tried {len(tried)} recipes; {outcome}.",)
    )


def _shortlist(entries: list[Candidate]) -> list[Candidate]:
    taken: Counter[tuple[float, float]] = Counter()
    best = []
    for entry in sorted(entries, key=lambda entry: entry.mse):
        taken[entry.region] += 1
        if taken[entry.region] <= MOST_PER_REGION:
            best.append(entry)
    return best[:MOST_MEMBERS]


def _decide(
    default: Candidate, leaders: list[Candidate], groups: Indices
) -> list[tuple[Candidate, float]]:
    """Give the members with their weights."""
    team = [entry for entry in leaders if entry.mse <= NEAR_BEST**2 * leaders[0].mse]
    squares = np.mean([entry.errors for entry in team], axis=0) ** 2
    gain = default.errors**2 - squares
    if gain.mean() <= EVIDENCE * standard_error(gain, groups):
        return [(default, 1.0)]
    # The default keeps up to half the weight, so that a small or lucky lead cannot cost much.
    hedge = float(squares.mean() / default.mse) / 2
    if hedge < LEAST_WEIGHT:
        return [(entry, 1 / len(team)) for entry in team]
    return [*((entry, (1 - hedge) / len(team)) for entry in team), (default, hedge)]
