"""Commands: running on a stream of spectra."""

import click

COMMANDS: tuple[click.Command, ...] = ()
