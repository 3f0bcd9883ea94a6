#!/usr/bin/env python3
"""Measures `sd-xtask pack` on a folder. Needs Linux or macOS.

pack.py FOLDER target/debug/sd-xtask               against zipfile plus SHA-256
pack.py FOLDER target/debug/sd-xtask --up-to-gb 15 time against input size
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

# A process of its own, so that it is measured exactly as `pack` is.
PYTHON_PACKER = """
import hashlib, pathlib, sys, zipfile
folder, out = map(pathlib.Path, sys.argv[1:])
with zipfile.ZipFile(out, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as archive:
    for path in sorted(folder.rglob("*")):
        if path.is_file():
            archive.write(path, path.relative_to(folder.parent))
digest = hashlib.sha256()
with out.open("rb") as file:
    while block := file.read(1 << 20):
        digest.update(block)
"""
HEADER = f"{'':22}{'wall s':>9}{'CPU s':>9}{'zip bytes':>15}{'peak MB':>9}"


@dataclass(frozen=True)
class Measurement:
    wall_seconds: float
    cpu_seconds: float
    zip_bytes: int
    peak_bytes: int

    def row(self, title: str) -> str:
        times = f"{self.wall_seconds:9.1f}{self.cpu_seconds:9.1f}"
        return f"{title:22}{times}{self.zip_bytes:15,}{self.peak_bytes / 1e6:9.0f}"


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path, help="what to pack")
    parser.add_argument("xtask", type=Path, help="the sd-xtask program")
    parser.add_argument("--up-to-gb", type=float, help="pack ever more copies, up to this size")
    arguments = parser.parse_args()
    folder, xtask = arguments.folder.resolve(), arguments.xtask.resolve()
    size = read_into_cache(folder)
    if size == 0:
        parser.error(f"{folder} holds no data")
    print(f"{size:,} bytes, {os.cpu_count()} cores\n{HEADER}")
    # Beside the folder, since hard links cannot leave its file system.
    with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
        if arguments.up_to_gb is None:
            compare(xtask, folder, Path(scratch))
        else:
            scale(xtask, folder, Path(scratch), size, arguments.up_to_gb * 1e9)


def compare(xtask: Path, folder: Path, scratch: Path) -> None:
    out = scratch / "python.zip"
    python = measure([sys.executable, "-c", PYTHON_PACKER, folder, out], out)
    print(python.row("zipfile + SHA-256"), flush=True)
    ours = measure_pack(xtask, folder, scratch)
    print(ours.row("sd-xtask pack"))
    print(
        f"{python.wall_seconds / ours.wall_seconds:.2f} times as fast, "
        f"{ours.cpu_seconds / python.cpu_seconds:.0%} of the CPU time, "
        f"{ours.zip_bytes / python.zip_bytes - 1:+.2%} in size"
    )


def scale(xtask: Path, folder: Path, scratch: Path, size: int, limit: float) -> None:
    """Doubles the number of copies. Linear time shows as a constant time per GB."""
    most = max(1, -int(-limit // size))
    counts = sorted({min(2**power, most) for power in range(most.bit_length() + 1)})
    copies = scratch / "copies"
    for made, count in zip([0, *counts], counts):
        for index in range(made, count):
            shutil.copytree(folder, copies / str(index), copy_function=link)
        ours, gigabytes = measure_pack(xtask, copies, scratch), count * size / 1e9
        rate = ours.wall_seconds / gigabytes
        print(f"{ours.row(f'{gigabytes:.1f} GB')}{rate:8.1f} s/GB", flush=True)


def link(source: str, destination: str) -> None:
    os.link(os.path.realpath(source), destination)


def measure_pack(xtask: Path, folder: Path, scratch: Path) -> Measurement:
    out = scratch / "pack.zip"
    return measure([xtask, "pack", "--quiet", folder, "--out", out], out)


def measure(command: list[str | Path], out: Path) -> Measurement:
    start = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
    wall_seconds = time.perf_counter() - start
    if process.returncode != 0:
        sys.exit(f"{command[0]} exited with {process.returncode}")
    zip_bytes = out.stat().st_size
    out.unlink()
    peak_bytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return Measurement(wall_seconds, usage.ru_utime + usage.ru_stime, zip_bytes, peak_bytes)


def read_into_cache(folder: Path) -> int:
    """Spares whichever packer goes first the cold disk. Returns the folder's size."""
    size = 0
    for path in filter(Path.is_file, folder.rglob("*")):
        with path.open("rb") as file:
            while block := file.read(1 << 20):
                size += len(block)
    return size


if __name__ == "__main__":
    main()
