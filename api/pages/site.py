"""Putting the subjects' pages together."""

from collections import defaultdict
from importlib import import_module
from importlib.util import find_spec
from types import ModuleType

from fastapi import FastAPI

from spectrail.api.pages.jobs import Jobs

# In the order of the side bar.
SUBJECTS = (
    "signing_in",
    "jobs",
    "overview",
    "data",
    "uploads",
    "sets",
    "models",
    "training",
    "validations",
    "cards",
    "monitoring",
    "analysis",
    "live",
    "process",
    "laboratory",
    "lineage",
    "audit",
    "console",
    "records",
    "people",
)


def subjects() -> list[ModuleType]:
    names = (f"{__package__}.{subject}" for subject in SUBJECTS)
    return [import_module(name) for name in names if find_spec(name)]


def add_pages(app: FastAPI) -> None:
    state = app.state
    state.jobs, state.invitations = Jobs(), {}
    state.navigation, state.panels = [], defaultdict(list)
    for subject in subjects():
        if router := getattr(subject, "router", None):
            app.include_router(router, include_in_schema=False)
        state.navigation += getattr(subject, "NAVIGATION", ())
        for kind, panels in getattr(subject, "PANELS", {}).items():
            state.panels[kind].append(panels)
