"""The steps, rules and methods that `train` takes."""

from dataclasses import MISSING, dataclass

from spectrail.chemometrics import SCHEMES, Model, Rule, Step
from spectrail.chemometrics.configurable import Configurable
from spectrail.chemometrics.steps.windows import SEARCHED_SIZES

_WINDOWS = {
    "trailing": "As the first step, average each spectrum with those before it in its batch.",
    "centred": "The same with as many after it as before, so each value comes with a delay.",
}


@dataclass(frozen=True, slots=True)
class Parameter:
    name: str
    required: bool
    default: float | None
    tuned_among: list[float]  # where it is left out, the folds choose among these


@dataclass(frozen=True, slots=True)
class Offer:
    name: str
    usage: str
    summary: str
    parameters: list[Parameter]


@dataclass(frozen=True, slots=True)
class Methods:
    steps: list[Offer]
    rules: list[Offer]
    models: list[Offer]
    validations: list[str]


def methods() -> Methods:
    """List the preprocessing steps, quality rules, models and validation schemes."""
    size = [Parameter("size", False, None, list(SEARCHED_SIZES))]
    windows = [Offer(name, f"{name}(size, ...)", text, size) for name, text in _WINDOWS.items()]
    return Methods([*windows, *_offers(Step)], _offers(Rule), _offers(Model), list(SCHEMES))


def _offers(family: type[Configurable]) -> list[Offer]:
    offers = []
    for name, (usage, summary) in zip(family.names(), family.catalogue().items(), strict=True):
        part = family.registry[name]
        parameters = [
            Parameter(
                field.name,
                field.default is MISSING,
                field.default if isinstance(field.default, int | float) else None,
                list(getattr(part, "choices", {}).get(field.name, ())),
            )
            for field in part.written_fields()
        ]
        offers.append(Offer(name, usage, summary, parameters))
    return offers
