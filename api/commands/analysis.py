"""Commands: looking at data and models: exploration, comparison, explanation and resampling."""

import click

COMMANDS: tuple[click.Command, ...] = ()
