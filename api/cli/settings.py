"""The options that every command shares, before or after its name."""

import os
from typing import Any

import click


def remember(name: str, value: object) -> None:
    click.get_current_context().meta[f"spectrail.{name}"] = value


def _remember(context: click.Context, parameter: click.Parameter, values: Any) -> None:
    if isinstance(values, tuple) and values[1:]:
        raise click.UsageError(f"{parameter.opts[-1]} takes one value. Give it once.", context)
    if values:
        remember(str(parameter.name), values is True or values[0])


def _shared(*flags: str, **details: Any) -> click.Option:
    return click.Option(flags, expose_value=False, callback=_remember, **details)


_WORKSPACE = "The workspace; else $SPECTRAIL_WORKSPACE, else the current folder."
COMMON = (
    _shared("-w", "--workspace", multiple=True, metavar="DIR", help=_WORKSPACE),
    _shared("--json", is_flag=True, help="Print one JSON document."),
)
AS_OF = _shared(
    "--as-of", multiple=True, metavar="TIME", help="Answer as the workspace stood at this time."
)


def setting(name: str) -> Any:
    return click.get_current_context().meta.get(f"spectrail.{name}")


def workspace_folder() -> str:
    return str(setting("workspace") or os.environ.get("SPECTRAIL_WORKSPACE") or ".")
