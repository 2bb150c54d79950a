"""Time the JCAMP-DX and SPC decoders beside other Python readers, on the same bytes.

Run: python benchmarks/instrument_files.py [FOLDER_OF_INSTRUMENT_FILES]

Each ratio is the peer's time over ours: the best of several alternating runs. A peer counts only
where it returns the same sum of values.
"""

import contextlib
import io
import logging
import struct
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import jcamp
import numpy as np
import spc_io

from spectrail.errors import InputError
from spectrail.readers.instruments import read_instrument
from spectrail.readers.rows import ReadOptions

Reader = Callable[[bytes], list[np.ndarray]]
OPTIONS = ReadOptions()


def with_spectrail(data: bytes) -> list[np.ndarray]:
    return [row.values for row in read_instrument(data, "file", OPTIONS)[0]]


def with_jcamp(data: bytes) -> list[np.ndarray]:
    with contextlib.redirect_stdout(io.StringIO()):
        found = jcamp.read(io.BytesIO(data))
    return [block["y"] for block in found.get("children", [found])]


def with_spc_io(data: bytes) -> list[np.ndarray]:
    return [trace.yarray for trace in spc_io.SPC.from_bytes_io(io.BytesIO(data))]


def simulated_spc(count: int, points: int) -> bytes:
    header = struct.pack("<BBBbIddIBB", 4, 0x4B, 11, -128, points, 100, 3400, count, 13, 4)
    traces = np.random.default_rng(0).random((count, points), np.float32)
    return header.ljust(512, b"\0") + b"".join(
        struct.pack("<xbHff20x", -128, index, index, index + 1) + values.tobytes()
        for index, values in enumerate(traces)
    )


def cases(folder: Path) -> Iterator[tuple[str, bytes, Reader]]:
    for path in sorted(folder.glob("jcamp*/*")):
        yield path.name, path.read_bytes(), with_jcamp
    one = (folder / "jcamp/LABCALC.DX").read_bytes()
    link = b"##TITLE=all\n##DATA TYPE=LINK\n##BLOCKS=100\n"
    yield "LABCALC.DX linked 100 times", link + one * 100 + b"##END=\n", with_jcamp
    for path in sorted(folder.glob("*/*.[sS][pP][cC]")):
        yield path.name, path.read_bytes(), with_spc_io
    yield "simulated SPC, 2,000 x 3,000", simulated_spc(2000, 3000), with_spc_io


def best_times(readers: list[Reader], data: bytes) -> list[float]:
    best = [float("inf")] * len(readers)
    for _ in range(5 if len(data) > 1e6 else 40):
        for index, reader in enumerate(readers):
            start = time.perf_counter()
            reader(data)
            best[index] = min(best[index], time.perf_counter() - start)
    return best


def total(spectra: list[np.ndarray]) -> float:
    return sum(np.sum(values, dtype=float) for values in spectra)


def main(folder: Path) -> None:
    logging.disable()  # spc-io logs each odd date
    for name, data, peer in cases(folder):
        try:
            expected = total(with_spectrail(data))
        except InputError:
            continue
        try:
            agrees = np.isclose(total(peer(data)), expected)
        except Exception:
            agrees = False
        if agrees:
            ours, theirs = best_times([with_spectrail, peer], data)
            print(f"{name:40} {ours * 1e3:8.2f} ms {theirs * 1e3:8.2f} ms {theirs / ours:6.1f}x")
        else:
            print(f"{name:40} the peer fails or gives other values")


if __name__ == "__main__":
    main(Path(sys.argv[1] if sys.argv[1:] else "../shared/formats"))
