"""Commands that run beside a process."""

from __future__ import annotations

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from spectrail.api.command import (
    FILE,
    as_of_option,
    common_options,
    options,
    prints,
    refuse_given,
    setting,
    workspace,
)
from spectrail.api.commands.data import label_options, spectra_options
from spectrail.api.printing import print_cards
from spectrail.api.terminal import complain, plain, say, shown, table
from spectrail.errors import InputError

if TYPE_CHECKING:
    from spectrail.workflows.live.following import SetAsideFile
    from spectrail.workflows.live.watching import Waiting, Watched
    from spectrail.workflows.prediction.cards import CardSummary
    from spectrail.workflows.workspace import Workspace

_SERVER_SETTINGS = ("host", "port", "certificate", "key")

_server_options: Callable[[Any], Any] = options(
    click.option("--host", default="127.0.0.1", show_default=True, help="Where OPC UA listens."),
    click.option(
        "--port", type=click.IntRange(0, 65535), default=4840, show_default=True, help="Its port."
    ),
    click.option("--certificate", type=FILE, help="The server's; else a self-signed one is made."),
    click.option("--key", type=FILE, help="The certificate's private key."),
    click.option(
        "--stale-after",
        type=float,
        default=60,
        show_default=True,
        metavar="SECONDS",
        help="The age at which a result is no longer Good.",
    ),
)


@contextmanager
def _stopping() -> Iterator[threading.Event]:
    """Turn a first Ctrl-C or SIGTERM into a request to stop. A second one acts as usual."""
    stop = threading.Event()
    usual = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)}

    def restore() -> None:
        for number, handler in usual.items():
            signal.signal(number, handler)

    def request(*_: object) -> None:
        restore()
        # The interrupted code may hold the event's lock.
        threading.Thread(target=stop.set).start()

    for number in usual:
        signal.signal(number, request)
    try:
        yield stop
    finally:
        restore()


@contextmanager
def _publishing(
    opened: Workspace, stop: threading.Event, server: dict[str, Any], **choice: Any
) -> Iterator[None]:
    if not find_spec("asyncua"):
        raise InputError("OPC UA needs an extra: pip install 'spectrail[opcua]'.")
    from spectrail.api.opcua.server import publishing
    from spectrail.workflows.live.signals import Signals

    with publishing(opened, Signals(opened, **choice), stop=stop, **server) as endpoint:
        complain(f"Publishing at {endpoint.url} with the certificate {endpoint.certificate}")
        yield


def _print_event(event: CardSummary | SetAsideFile | Waiting) -> None:
    from spectrail.workflows.live.following import SetAsideFile
    from spectrail.workflows.live.watching import Waiting

    if isinstance(event, Waiting):
        complain(f"Waiting: {event.message}")
    elif isinstance(event, SetAsideFile):
        complain(f"Set aside {event.file}: {event.reason}")
    elif not setting("json"):
        model, estimate = event.model, event.estimate
        cells = (
            shown(event.predicted_at),
            event.spectrum.id,
            f"{model.name}@{model.version} ({model.status})",
            f"{shown(estimate.value)} {estimate.unit_symbol}",
            " ".join([event.status, *event.flags]),
        )
        print(plain("  ".join(cells)), flush=True)


def _print_watched(result: Watched) -> None:
    statuses = ", ".join(f"{count:,} {status}" for status, count in sorted(result.statuses.items()))
    say(
        f"New files: {result.files:,}. Predictions: {statuses or 'none'}. "
        f"Set aside: {len(result.set_aside):,}.",
        *(f"Left undone: {why}" for why in result.waiting),
    )


def _all_done(result: Watched) -> bool:
    once = click.get_current_context().params["once"]
    return not (result.waiting or (once and result.set_aside))


@click.command()
@click.argument("directory", metavar="DIR", type=FILE)
@click.option(
    "--model", "models", multiple=True, required=True, metavar="MODEL[@VERSION]", help="Repeat it."
)
@click.option("--once", is_flag=True, help="Take the files that are there, and end.")
@click.option("--include", multiple=True, metavar="GLOB", help="Only such files, as in '*.spc'.")
@click.option(
    "--settle",
    type=float,
    default=2,
    show_default=True,
    metavar="SECONDS",
    help="How long a file must rest before it is read.",
)
@click.option("--file-time", is_flag=True, help="Give a scan with no time that of its file.")
@spectra_options
@label_options
@click.option("--opcua", is_flag=True, help="Publish this folder's results over OPC UA.")
@_server_options
@prints(_print_watched, passed=_all_done)
def watch(
    directory: Path, models: tuple[str, ...], opcua: bool, stale_after: float, **choice: Any
) -> Watched:
    """Predict each file that an instrument drops, once for each model, until Ctrl-C.

    Files are never moved or changed. Exits with 1 if something is left undone or, with --once,
    set aside.

    Example: spectrail watch /data/probe1 --model glucose --batch B07
    """
    from spectrail.workflows.live.folder import as_text
    from spectrail.workflows.live.watching import watched_folder

    opened, server = workspace(), {name: choice.pop(name) for name in _SERVER_SETTINGS}
    opened.progress = lambda task, done, total: None
    folder = as_text(watched_folder(opened, directory))
    if opcua and choice["once"]:
        raise InputError("With --once, the OPC UA server would end at once. Leave one of them out.")
    if not opcua:
        refuse_given("without --opcua. Add that, or leave it out.", *server, "stale_after")
    with _stopping() as stop, ExitStack() as stack:
        if opcua:
            followed = {"models": models, "stale_after": stale_after, "folder": folder}
            stack.enter_context(_publishing(opened, stop, server, **followed))
        if not choice["once"]:
            complain(f"Watching {folder}. Ctrl-C stops.")
        return opened.watch(directory, models, report=_print_event, stop=stop, **choice)


@click.command()
@click.option(
    "--model", "models", multiple=True, metavar="MODEL[@VERSION]", help="Else every model."
)
@click.option("--batch", help="Publish only this batch's results.")
@click.option("--instrument", help="Publish only this instrument's results.")
@_server_options
@common_options
def opcua(**choice: Any) -> None:
    """Publish each model's latest result over OPC UA, wherever it was predicted.

    Clients connect encrypted, with a user's password or with a token as the password.
    """
    server = {name: choice.pop(name) for name in _SERVER_SETTINGS}
    with _stopping() as stop, _publishing(workspace(), stop, server, **choice):
        while not stop.wait(1):
            pass


@click.command()
@click.argument("batch")
@click.option("--spectra", type=int, default=20, show_default=True, help="How many of the last.")
@as_of_option
@prints(lambda cards: print_cards(cards) if cards else say("Nothing has been predicted yet."))
def latest(batch: str, spectra: int) -> object:
    """Show every model's results on a batch's last spectra."""
    return workspace().latest(batch, spectra=spectra)


def _print_aside(files: list[SetAsideFile]) -> None:
    if not files:
        return say("No file is set aside.")
    rows = [(f"{file.folder}/{file.file}", file.time, file.reason) for file in files]
    return table(("file", "since", "reason"), rows)


@click.command("set-aside")
@click.option("--batch", help="Only this batch's files.")
@as_of_option
@prints(_print_aside)
def set_aside(batch: str | None) -> object:
    """List the watched files that could not be used, with the reasons."""
    return workspace().set_aside(batch=batch)


COMMANDS: tuple[click.Command, ...] = (watch, opcua, latest, set_aside)
