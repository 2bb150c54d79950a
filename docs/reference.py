"""Prints docs/commands.md from the commands themselves. Run: make reference"""

import click

from spectrail.api.cli import cli

COMMON = {"workspace", "json", "help"}


def sections(group: click.Group, path: str):
    for name, command in sorted(group.commands.items()):
        if isinstance(command, click.Group):
            yield from sections(command, f"{path} {name}")
            continue
        context = click.Context(command)
        usage = " ".join(command.collect_usage_pieces(context)[1:])
        text = "\n".join(
            line.strip() for line in (command.help or "").replace("\b", "").splitlines()
        )
        yield f"\n## `{f'{path} {name} {usage}'.strip()}`\n\n{text.strip()}"
        options = [p for p in command.params if isinstance(p, click.Option)]
        records = [p.get_help_record(context) for p in options if p.name not in COMMON]
        rows = [[cell.replace("|", "\\|") for cell in record] for record in records if record]
        if rows := [f"| `{option}` | {help} |" for option, help in rows]:
            yield "\n".join(["\n| Option | Meaning |\n| --- | --- |", *rows])


print("""# Commands

Every command takes `-w DIR` (else `$SPECTRAIL_WORKSPACE`, else the current folder) and `--json`,
which prints one JSON document, for an error too. Progress goes to standard error. The exit status
is 0 when done, 1 when a check failed, and 2 for bad input.

An `ID` is an IRI, `kind:id` or a bare id; `@N` picks a version or revision. A bare id that fits
several kinds is an error that lists them. `make reference` writes this page.""")
print(*sections(cli, "spectrail"), sep="\n")
