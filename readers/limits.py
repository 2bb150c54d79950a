"""Limits on what one file may hold. Each is far above what a lab's export needs."""

from spectrail.errors import LimitError

MAX_FILE_BYTES = 1 << 30  # on disk, and again after decompression
MAX_CHANNELS = 1_000_000
MAX_ROWS = 1_000_000
MAX_LINES = 5_000_000  # a long table has a line for each point
MAX_CELLS = 50_000_000  # in a sheet, Parquet file or data frame
MAX_VALUES = 125_000_000  # rows × channels: 1 GB as float64


def check_size(name: str, *, rows: int, channels: int) -> None:
    """Refuse a block of spectra past the limits. Call this before allocating it."""
    check_count(name, channels, MAX_CHANNELS, "channels")
    check_count(name, rows, MAX_ROWS, "rows")
    check_count(name, rows * channels, MAX_VALUES, "values")


def check_count(name: str, count: int, limit: int, what: str) -> None:
    if count > limit:
        raise LimitError(
            f"{name} holds more {what} than the limit of {limit:,}. Export it in smaller parts."
        )


def check_bytes(name: str, size: int) -> None:
    """Refuse a file, or what it unpacks to, past the limit."""
    if size > MAX_FILE_BYTES:
        raise LimitError(
            f"{name} is larger than the limit of {MAX_FILE_BYTES >> 20:,} MiB, which also holds "
            "after decompression. Export it in smaller parts."
        )
