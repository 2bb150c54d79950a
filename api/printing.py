"""How the larger results read in a terminal."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING

from spectrail.api.command import relative
from spectrail.api.terminal import MAX_TABLE_ROWS, pairs, say, shown, table

if TYPE_CHECKING:
    from spectrail.kg.lineage.standing import Cause
    from spectrail.workflows.audit.impact import Impact
    from spectrail.workflows.calibration.gating import GateResult
    from spectrail.workflows.calibration.methods import Methods, Parameter
    from spectrail.workflows.lifecycle.validating import ValidationResult
    from spectrail.workflows.models.storing import ModelSummary
    from spectrail.workflows.monitoring.reporting import MonitorReport
    from spectrail.workflows.prediction.cards import CardModel, CardStage, CardSummary, Distance

_LATEST_SHOWN = 10
_BRIEF_ROWS = 5


def print_standing(standing: str | None, causes: Sequence[Cause]) -> None:
    if causes:
        say(f"It is {standing}. Since it was made:", *(f"  {cause}" for cause in causes))


def print_gate(result: GateResult) -> None:
    verdict = "passes" if result.conforms else "fails"
    say(f"The set {verdict} the gate: {result.admitted:,} of {result.rows:,} rows admitted.")
    lines = [f"  {violation.message}" for violation in result.violations]
    lines += (f"  Warning: {warning.message}" for warning in result.warnings)
    say(*lines[:MAX_TABLE_ROWS], *result.notes)
    if len(lines) > MAX_TABLE_ROWS:
        say(f"… and {len(lines) - MAX_TABLE_ROWS:,} more; --json gives them all.")


def print_model(model: ModelSummary) -> None:
    unit = model.unit_symbol
    parent = f"{relative(model.parent)} and " if model.parent else ""
    components = f", {model.components} components" if model.components else ""
    say(
        f"Model {model.name}@{model.version} ({model.status}): {model.analyte} in {unit}, from "
        f"{parent}{model.rows:,} rows. {model.preprocess}; {model.method}{components}.",
        "",
    )
    table(
        ("error", unit, "meaning"),
        [
            ("RMSEC", model.rmsec, "on the training rows"),
            ("RMSECV, random folds", model.rmsecv_random, "flattered by siblings in other folds"),
            (f"RMSECV, by {model.group_by}", model.rmsecv, f"expect this; R² {model.r2cv:.3f}"),
        ],
    )
    _print_errors(model)
    _print_search(model)
    _print_windows(model)
    _print_stages(model)
    _print_transfer(model)
    say("", *model.notes)
    say(*[f"  {row}: {reason}" for row, reason in model.screened.items()][:_LATEST_SHOWN])
    if model.excluded:
        say(f"Excluded: {shown(model.excluded)}. Reason: {model.exclusion_reason}")
    say(f"Dataset hash {model.dataset_hash[:12]}, model hash {model.model_hash[:12]}.")


def print_models(models: ModelSummary | list[ModelSummary]) -> None:
    for number, model in enumerate(models if isinstance(models, list) else [models]):
        say(*[""] * bool(number))
        print_model(model)


def _print_errors(model: ModelSummary) -> None:
    for key, title in (("group", model.group_by), ("source", "source")):
        errors = model.details.get(f"error_by_{key}", {})
        if len(errors) < 2:
            continue
        worst = sorted(errors.items(), key=lambda item: -item[1]["rmse"])[:_BRIEF_ROWS]
        part = f", the worst {len(worst)} of {len(errors)}" if len(worst) < len(errors) else ""
        say("")
        table(
            (f"by {title}{part}", "rows", "RMSECV", "bias"),
            [(name, found["rows"], found["rmse"], found["bias"]) for name, found in worst],
        )


def _print_search(model: ModelSummary) -> None:
    if not (search := model.details.get("search")):
        return
    ranked = sorted(search["tried"], key=lambda tried: tried["rmsecv"])
    rows = [
        (tried["preprocess"], tried.get("components"), tried["rmsecv"])
        for rank, tried in enumerate(ranked)
        if rank < _BRIEF_ROWS or tried["preprocess"] == search["default"]
    ]
    say("")
    table((f"best of {len(ranked)} recipes, and the default", "components", "not nested"), rows)


def _print_windows(model: ModelSummary) -> None:
    if windows := model.details.get("windows"):
        rows = [
            (tried["window"], tried["rmsecv"], windows["chosen_in_folds"].count(tried["window"]))
            for tried in windows["tried"]
        ]
        say("")
        table(("window", "not nested", "folds that chose it"), rows)


def _print_stages(model: ModelSummary) -> None:
    if stages := model.details.get("stages"):
        names = ("below", "rows", "components", "answered", "rmsecv", "half_width")
        say("")
        table(
            ("stage", "below", "rows", "components", "answered", "RMSECV", "interval ±"),
            [(number, *(stage[name] for name in names)) for number, stage in enumerate(stages)],
        )


def _print_transfer(model: ModelSummary) -> None:
    if not (transfer := model.details.get("transfer")):
        return
    say("", f"Standards on {transfer['to']}: {shown(transfer['standards'])}.")
    rows = [
        (
            tried["correction"],
            tried["rmsd"],
            "chosen" * (tried["correction"] == transfer["correction"]),
        )
        for tried in transfer["tried"]
    ]
    headers = ("correction", "held-out difference", "")
    table(headers, [("none", transfer["rmsd_before"], ""), *rows])


def print_methods(methods: Methods) -> None:
    def written(parameter: Parameter) -> str:
        if parameter.tuned_among:
            return f"{parameter.name}=tuned"
        if parameter.default is not None:
            return f"{parameter.name}={parameter.default:g}"
        return parameter.name if parameter.required else f"[{parameter.name}]"

    for option, offers in (
        ("--preprocess", methods.steps),
        ("--quality", methods.rules),
        ("--method", methods.models),
    ):
        rows = [(o.name, ", ".join(map(written, o.parameters)), o.summary) for o in offers]
        table((option, "parameters", "what it does"), rows)
        say("")
    say(f"--validation: {', '.join(methods.validations)}.")


def _verdict(card: CardSummary) -> str:
    verdict = f"{card.status} ({', '.join(card.flags)})" if card.flags else card.status
    now = card.model.now
    since = {
        "spectrum WITHDRAWN": card.standing == "withdrawn",
        "AFFECTED by a later change": card.standing == "affected",
        f"model now {now.status.upper()}": now.reason,
    }
    return "; ".join([verdict, *(text for text, holds in since.items() if holds)])


def _against(distance: Distance) -> str:
    return f"{shown(distance.value)} (limit {shown(distance.limit)})"


def _range_of(stage: CardStage) -> str:
    return "the whole range" if stage.below is None else f"for values under {stage.below:g}"


def _model_now(model: CardModel) -> str | None:
    now = model.now
    if (now.status, now.revalidation_due) == (model.status, model.revalidation_due):
        return None
    reason = f" ({now.reason})" if now.reason else ""
    return now.status + reason + (", and DUE for revalidation" if now.revalidation_due else "")


def print_card(card: CardSummary) -> None:
    estimate, model, reconciliation = card.estimate, card.model, card.reconciliation
    value, window, stage = "no value", card.window, card.stage
    if estimate.interval:
        low, high = map(shown, estimate.interval)
        value = (
            f"{shown(estimate.value)} {estimate.unit_symbol} "
            f"({estimate.level:.0%} interval {low} to {high})"
        )
    reference = "awaited"
    if reconciliation:
        method = f" by {reconciliation.method}" if reconciliation.method else ""
        reference = f"{reconciliation.reported}{method}; residual {shown(reconciliation.residual)}"
    rows: list[tuple[str, object]] = [
        ("prediction", card.id),
        (estimate.analyte, value),
        ("status", _verdict(card)),
        ("window", window and f"{window.step}, the mean of {len(window.spectra)} spectra"),
        ("stage", stage and f"{stage.number}, {_range_of(stage)}"),
        ("T²", _against(card.t2)),
        ("Q", _against(card.q)),
        ("reference", reference),
        ("spectrum", card.spectrum.id),
        ("since superseded by", card.spectrum.superseded_by),
        ("instrument", card.spectrum.instrument),
        ("acquired", card.acquired_at),
        ("lineage", " ← ".join(f"{node.kind} {node.id}" for node in card.lineage)),
        ("model", f"{model.name}@{model.version} ({model.status}), hash {model.model_hash[:12]}"),
        ("revalidation", "DUE; `spectrail monitor` says why" if model.revalidation_due else None),
        ("model now", _model_now(model)),
        ("trained on", relative(card.trained_on)),
        ("validated against", relative(card.validated_against)),
        ("feeds", relative(card.feeds)),
        ("revalidates when", relative(card.revalidates_when)),
        ("predicted", f"{shown(card.predicted_at)} by {card.predicted_by}"),
        ("IRI", card.iri),
    ]
    table((), [row for row in rows if row[1]])


def print_cards(cards: Sequence[CardSummary]) -> None:
    def row(card: CardSummary) -> tuple[object, ...]:
        interval = card.estimate.interval and " to ".join(map(shown, card.estimate.interval))
        known = card.reconciliation
        return (
            *(card.id, card.spectrum.id, f"{card.model.name}@{card.model.version}"),
            *(card.estimate.value, card.estimate.unit_symbol, interval, _verdict(card)),
            *((known.reference, known.residual) if known else (None, None)),
        )

    if not cards:
        return
    headers = ("prediction", "spectrum", "model", "value", "unit", "interval", "status")
    table((*headers, "reference", "residual"), map(row, cards))
    counts = Counter("withdrawn" if card.spectrum.withdrawn else card.status for card in cards)
    say("", ", ".join(f"{count:,} {status}" for status, count in sorted(counts.items())) + ".")
    if len({card.model.iri for card in cards}) == 1:
        from spectrail.workflows.prediction.cards import rmse_of

        count, error = rmse_of(cards)
        if count > 1:
            unit = cards[0].estimate.unit_symbol
            say(f"RMSE against {count:,} references: {shown(error)} {unit}.")
    if trained := sum(bool(c.reconciliation and c.reconciliation.in_training) for c in cards):
        say(f"{trained:,} of these are of samples that trained the model, and give no RMSE.")


def _with_interval(value: float | None, interval: tuple[float, float] | None) -> str:
    return shown(value) + (f" (95 %: {' to '.join(map(shown, interval))})" if interval else "")


def print_validation(result: ValidationResult) -> None:
    figures = result.figures
    say(
        f"{result.name}@{result.version} {'passes' if result.passed else 'FAILS'} "
        f"{relative(result.protocol)} and is {result.status}. The {figures.samples:,} test samples "
        f"share no {result.claim} with training; this is use {result.use} of them.",
        "",
    )
    rows = [(c.criterion, c.required, c.found, c.passed) for c in result.checks]
    table(("criterion", "required", "found", "met"), rows)
    say("", f"Figures in {result.unit}:")
    pairs(
        RMSEP=figures.rmsep,
        for_comparison={
            "RMSEC": result.rmsec,
            "RMSECV": result.rmsecv,
            "laboratory": result.laboratory_error,
        },
        bias=_with_interval(figures.bias, figures.bias_interval),
        slope=_with_interval(figures.slope, figures.slope_interval),
        intercept=_with_interval(figures.intercept, figures.intercept_interval),
        repeatability=figures.repeatability,
        intermediate_precision=figures.intermediate_precision,
        quantitation_limit=figures.quantitation_limit,
        inside_their_interval=f"{result.coverage:.0%}",
        spectra=f"{result.suspect} suspect, {result.refused} refused",
    )
    say(*result.notes, "Not assessed:", *(f"  {item}" for item in result.not_assessed))


def print_monitor(report: MonitorReport) -> None:
    verdict = "is DUE for revalidation:" if report.revalidation_due else "has no open alarm."
    say(f"{report.name}@{report.version} ({report.status}) {verdict}")
    say(*(f"  {alarm.message}" for alarm in report.alarms))
    rates = ", ".join(f"{flag} {share:.1%}" for flag, share in report.rates.items())
    say(f"Flags in its last {report.recent_predictions:,} predictions: {rates}.")
    say(*(f"{shown(event.time)}  {event.message}" for event in report.events[-_LATEST_SHOWN:]))
    if not report.residuals:
        return say("No reference has come in for a prediction since it was trained or validated.")
    say(
        f"The latest of {len(report.residuals):,} residuals in {report.unit}; the CUSUM's limit is "
        f"{shown(report.cusum_limit)} standard errors of {shown(report.standard_error)}:"
    )
    return table(
        ("sample", "predicted", "reference", "residual", "CUSUM high", "CUSUM low"),
        [
            (p.sample, p.predicted, p.reference, p.residual, p.cusum_high, p.cusum_low)
            for p in report.residuals[-_LATEST_SHOWN:]
        ],
    )


def print_impact(impact: Impact) -> None:
    say(f"What {shown(relative(impact.of))} touched:")
    indirect = set(impact.indirect)
    lists = impact.lists
    always = ("sets", "models", "predictions")
    rows = [
        (name, len(iris), len(indirect.intersection(iris)), relative(iris[:4]))
        for name, iris in lists.items()
        if iris or name in always
    ]
    table(("", "count", "indirectly", "first few"), rows)
    if indirect:
        say("Indirectly: it was judged by this or once labelled with it; its value stands.")
    if impact.cleared:
        name = relative(impact.cleared)
        say(f"What rests on the corrected value alone is left out. Name {name} to count it too.")
    if impact.shifts is None:
        return
    crossing = [shift for shift in impact.shifts if shift.crosses]
    largest = [shift for shift in impact.shifts if not shift.crosses][:5]
    say("", f"Refitted, {len(crossing):,} of them cross a limit. Those, and the largest shifts:")
    table(
        ("spectrum", "model", "before", "after", "shift", "unit", "crosses"),
        [
            (s.spectrum, s.model, s.before, s.after, s.shift, s.unit, s.crosses)
            for s in crossing + largest
        ],
    )
