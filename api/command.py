"""What every command shares: the workspace, `--json`, printing and exit status."""

from __future__ import annotations

import functools
import os
import sys
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

from spectrail.api import terminal
from spectrail.errors import InputError

if TYPE_CHECKING:
    from spectrail.workflows.workspace import Workspace

F = TypeVar("F", bound=Callable[..., Any])

FILE = click.Path(path_type=Path)


def _remember(context: click.Context, parameter: click.Parameter, value: object) -> None:
    if value:
        context.meta[f"spectrail.{parameter.name}"] = value


def setting(name: str) -> Any:
    """Return a shared option, whether it came before or after the command's name."""
    return click.get_current_context().meta.get(f"spectrail.{name}")


def shared_option(*names: str, **details: Any) -> Callable[[F], F]:
    return click.option(*names, expose_value=False, callback=_remember, **details)


def options(*decorators: Callable[[Any], Any]) -> Callable[[F], F]:
    """Return one decorator that applies several."""

    def apply(function: F) -> F:
        for decorator in reversed(decorators):
            function = decorator(function)
        return function

    return apply


class _Json(click.Option):
    """Every command has this option, so it is where each one's parser learns to refuse repeats."""

    def add_to_parser(self, parser: Any, ctx: click.Context) -> None:
        super().add_to_parser(parser, ctx)
        parse = parser.parse_args

        def parse_strictly(args: list[str]) -> Any:
            values, rest, given = parse(args)
            for option, times in Counter(given).items():
                # Left alone, click keeps the last value and drops the others.
                if times > 1 and not (option.multiple or option.is_flag or ctx.resilient_parsing):
                    raise click.UsageError(f"{option.opts[-1]} takes one value. Give it once.", ctx)
            return values, rest, given

        parser.parse_args = parse_strictly


common_options: Callable[[Any], Any] = options(
    shared_option(
        "-w",
        "--workspace",
        metavar="DIR",
        help="The workspace; else $SPECTRAIL_WORKSPACE, else the current folder.",
    ),
    shared_option("--json", cls=_Json, is_flag=True, help="Print one JSON document."),
)
as_of_option: Callable[[Any], Any] = shared_option(
    "--as-of", metavar="TIME", help="Answer as the workspace stood at this time."
)
reason_option: Callable[[Any], Any] = click.option(
    "--reason", required=True, help="Why. The record keeps it."
)
where_option: Callable[[Any], Any] = click.option(
    "--where",
    multiple=True,
    metavar="KEY=VALUE",
    help="Keep what meets this; !=, <, <=, > and >= work too. Repeat it to narrow.",
)


def assignments(
    context: click.Context, parameter: click.Parameter, values: tuple[str, ...]
) -> dict[str, str]:
    """Read repeated NAME=VALUE options."""
    if stray := [value for value in values if "=" not in value]:
        raise InputError(f"{parameter.opts[0]} {stray[0]!r} is not {parameter.metavar}.")
    return {name.strip(): value.strip() for name, _, value in (v.rpartition("=") for v in values)}


def span(
    context: click.Context, parameter: click.Parameter, text: str | None
) -> tuple[float, float] | None:
    """Read a LOW:HIGH option."""
    low, _, high = (text or "").partition(":")
    try:
        return None if text is None else (float(low), float(high))
    except ValueError:
        raise InputError(f"{parameter.opts[0]} {text!r} is not {parameter.metavar}.") from None


def refuse_given(why: str, *names: str) -> None:
    """Refuse options that have a default, if they were typed where they have no effect."""
    from spectrail.workflows.arguments import refuse_unused

    source = click.get_current_context().get_parameter_source
    refuse_unused({n: source(n) is click.core.ParameterSource.COMMANDLINE for n in names}, why)


def password(user: str, *, new: bool = False) -> str:
    """Ask for a password. It is never an option, which other users of the machine could read."""
    if given := os.environ.get("SPECTRAIL_PASSWORD"):
        return given
    if not sys.stdin.isatty():
        raise InputError(
            f"There is no terminal to ask for {user}'s password. Set SPECTRAIL_PASSWORD."
        )
    prompt = f"{'New password' if new else 'Password'} for {user}"
    return str(click.prompt(prompt, hide_input=True, confirmation_prompt=new, err=True))


def relative(value: Any) -> Any:
    """Return this workspace's IRIs as commands take them, such as model:glucose@2."""
    from spectrail.kg.records.base import label_of

    if isinstance(value, list):
        return [relative(item) for item in value]
    base = setting("base")
    ours = isinstance(value, str) and base and value.startswith(base)
    return label_of(value.removeprefix(base)) if ours else value


def workspace_folder() -> str:
    return str(setting("workspace") or os.environ.get("SPECTRAIL_WORKSPACE") or ".")


def workspace() -> Workspace:
    """Open the workspace that the command line names."""
    from spectrail.workflows.workspace import Workspace

    opened = Workspace.open(workspace_folder())
    opened.progress = setting("progress")
    click.get_current_context().meta["spectrail.base"] = opened.base
    return opened.as_of(setting("as_of")) if setting("as_of") else opened


def workspace_if_any() -> Workspace | None:
    """Open the workspace that is named, or the current folder if it is one."""
    from spectrail.workflows.session import is_workspace

    return workspace() if workspace_folder() != "." or is_workspace(Path()) else None


def prints(
    render: Callable[[Any], None], passed: Callable[[Any], bool] = lambda result: True
) -> Callable[[Callable[..., object]], Any]:
    """Print what a command returns, for a person or as JSON. A failed check exits with 1."""

    def decorate(function: Callable[..., object]) -> Any:
        @common_options
        @functools.wraps(function)
        def run(**arguments: Any) -> None:
            context = click.get_current_context()
            with terminal.progress_bars() as progress:
                context.meta["spectrail.progress"] = progress
                result = function(**arguments)
            (print_json if setting("json") else render)(result)
            if not passed(result):
                context.exit(1)

        return run

    return decorate


def print_json(result: object) -> None:
    from spectrail.api.encoding import to_json

    sys.stdout.buffer.write(to_json(result) + b"\n")
    sys.stdout.flush()
