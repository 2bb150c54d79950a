"""Commands: chromatograms, glycans and stability: where reference values come from."""

import click

COMMANDS: tuple[click.Command, ...] = ()
