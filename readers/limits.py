"""Limits on what one file may hold. Each is far above what a lab's export needs."""

from spectrail.errors import LimitError

MAX_FILE_BYTES = 1 << 30  # on disk, and again after decompression
MAX_CHANNELS = 1_000_000
MAX_ROWS = 1_000_000
MAX_VALUES = 125_000_000  # rows × channels: 1 GB as float64


def check_size(name: str, *, rows: int, channels: int) -> None:
    """Refuse a block of spectra past the limits. Call this before allocating it."""
    for count, limit, what in (
        (channels, MAX_CHANNELS, "channels"),
        (rows, MAX_ROWS, "rows"),
        (rows * channels, MAX_VALUES, "values"),
    ):
        if count > limit:
            raise LimitError(
                f"{name} holds {count:,} {what}; the limit is {limit:,}. "
                "Export it in smaller parts."
            )


def check_bytes(name: str, size: int) -> None:
    """Refuse a file, or what it unpacks to, past the limit."""
    if size > MAX_FILE_BYTES:
        raise LimitError(
            f"{name} is larger than the limit of {MAX_FILE_BYTES >> 20:,} MiB, which also holds "
            "after decompression. Export it in smaller parts."
        )
