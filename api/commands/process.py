"""Commands: batch monitoring, end points and designed calibration."""

import click

COMMANDS: tuple[click.Command, ...] = ()
