#!/usr/bin/env python3
"""Measures `sd-xtask gate` against `unzip -t`. Needs Linux.

gate.py BUNDLE.zip target/debug/sd-xtask
"""

import argparse
import subprocess
import time
from pathlib import Path

RUNS = 3


def measure(command: list[str | Path]) -> tuple[float, int]:
    """Returns the seconds and the peak heap in bytes. Mapped files are not heap."""
    start, peak = time.perf_counter(), 0
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            status = Path(f"/proc/{process.pid}/status").read_text().splitlines()
            sizes = [int(line.split()[1]) << 10 for line in status if line.startswith("RssAnon")]
            peak = max([peak, *sizes])
            time.sleep(0.01)
    # A bundle with findings, such as a local build above its floor, is read just as fully.
    if process.returncode not in (0, 1):
        raise SystemExit(f"{command[0]} exited with {process.returncode}")
    return time.perf_counter() - start, peak


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("zip", type=Path, help="a bundle")
    parser.add_argument("xtask", type=Path, help="the sd-xtask program")
    arguments = parser.parse_args()
    commands: dict[str, list[str | Path]] = {
        "unzip -t": ["unzip", "-tq", arguments.zip],
        "sd-xtask gate": [arguments.xtask.resolve(), "gate", arguments.zip],
    }
    for title, command in commands.items():
        seconds, peaks = zip(*(measure(command) for _ in range(RUNS)))
        print(f"{title:16}{min(seconds):6.1f} s (best of {RUNS}){max(peaks) / 1e6:6.0f} MB of heap")


if __name__ == "__main__":
    main()
