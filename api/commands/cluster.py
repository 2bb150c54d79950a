"""The option that sends a command's independent fits to a Dask cluster."""

from collections.abc import Callable
from typing import Any

import click


def _use_cluster(context: click.Context, parameter: click.Parameter, address: str | None) -> None:
    if address and not context.resilient_parsing:
        from spectrail.workflows.cluster import on_cluster

        context.with_resource(on_cluster(address))


scheduler_option: Callable[[Any], Any] = click.option(
    "--scheduler",
    metavar="ADDRESS",
    expose_value=False,
    callback=_use_cluster,
    help="Run the fits on this Dask cluster, with the same results.",
)
