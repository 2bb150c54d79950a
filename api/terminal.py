"""Readable output. Users' text is printed as text, never as markup or control codes."""

import re
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime

MAX_TABLE_ROWS = 200

_CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")


def plain(text: str) -> str:
    return _CONTROL.sub(lambda match: repr(match[0])[1:-1], text)


def say(*lines: str) -> None:
    for line in lines:
        print(plain(line))


def complain(message: str) -> None:
    print(plain(message), file=sys.stderr)


def shown(value: object) -> str:
    """Return a value as a person wants to read it."""
    if value is None:
        return "-"
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        return f"{value:.4g}" if abs(value) < 1e4 else f"{value:.0f}"
    if isinstance(value, datetime):
        return value.isoformat(sep=" ", timespec="seconds")
    if isinstance(value, dict):
        return shown([f"{key}={shown(item)}" for key, item in value.items()])
    if isinstance(value, list | tuple):
        rest = f" … ({len(value)} in all)" if len(value) > 8 else ""
        return ", ".join(map(shown, value[:8])) + rest or "-"
    return str(value)


def table(headers: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print a table. With no headers, it is a list of names and values."""
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    rows = list(rows)
    style = box.SIMPLE_HEAD if headers else None
    grid = Table(box=style, show_header=bool(headers), show_edge=False, pad_edge=False)
    for number, header in enumerate(headers or ("", "")):
        numeric = headers and any(type(row[number]) in (int, float) for row in rows)
        grid.add_column(
            Text(plain(header)), justify="right" if numeric else "left", overflow="fold"
        )
    for row in rows[:MAX_TABLE_ROWS]:
        grid.add_row(*(Text(plain(shown(cell))) for cell in row))
    # A pipe has no width to fit.
    console = Console(width=None if sys.stdout.isatty() else 10_000, highlight=False)
    with console.capture() as captured:
        console.print(grid)
    print(re.sub(r" +$", "", captured.get(), flags=re.MULTILINE), end="")
    if len(rows) > MAX_TABLE_ROWS:
        say(f"… and {len(rows) - MAX_TABLE_ROWS:,} more rows; --json gives them all.")


def pairs(**values: object) -> None:
    table((), [(name.replace("_", " "), value) for name, value in values.items()])


@contextmanager
def progress_bars() -> Iterator[Callable[[str, int, int], None]]:
    """Yield a callback that draws on standard error, if a person is watching it."""
    if not sys.stderr.isatty():
        yield lambda task, done, total: None
        return
    from rich.console import Console
    from rich.progress import Progress, TaskID

    bars = Progress(console=Console(stderr=True), transient=True, redirect_stdout=False)
    tasks: dict[str, TaskID] = {}

    def update(task: str, done: int, total: int) -> None:
        if task not in tasks:
            bars.start()
            tasks[task] = bars.add_task(task)
        bars.update(tasks[task], completed=done, total=total)

    try:
        yield update
    finally:
        if tasks:
            bars.stop()
