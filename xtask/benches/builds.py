#!/usr/bin/env python3
"""Measures `sd-xtask build-leg`. Needs ccache, and a machine that is doing nothing else.

builds.py warm target/debug/sd-xtask --source snapshot
builds.py shards target/debug/sd-xtask linux-x64-rocm --source snapshot --gfx gfx1100

Further arguments go to `build-leg`. Every build starts in an empty folder of its own.
"""

import argparse
import hashlib
import os
import re
import shutil
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

SHARDS = 8


@dataclass(frozen=True)
class Build:
    seconds: float
    cpu_seconds: float
    sha256: str | None


@dataclass(frozen=True)
class Bench:
    xtask: Path
    arguments: list[str]
    scratch: Path

    def build(self, name: str, *more: str | Path, keep_compiler_cache: bool = False) -> Build:
        """Downloads and unpacked sources are shared, so that the network is not measured."""
        folder, cache = self.scratch / name, self.scratch / "cache"
        if not keep_compiler_cache:
            shutil.rmtree(cache / "ccache", ignore_errors=True)
        places: list[str | Path] = ["--work-dir", folder, "--cache-dir", cache]
        command = [self.xtask, "build-leg", "--quiet", *self.arguments, *places, *more]
        start, cpu_start = time.perf_counter(), cpu_of_children()
        output = subprocess.check_output([*command, "--out", folder / "dist"], text=True)
        seconds, cpu = time.perf_counter() - start, cpu_of_children() - cpu_start
        assets = [path for path in folder.glob("dist/*") if path.suffix != ".json"]
        sha256 = hashlib.sha256(assets[0].read_bytes()).hexdigest() if assets else None
        hits = re.findall(r"\d+ of \d+ hits", output)
        times = f"{seconds:8.1f} s{cpu:8.1f} s of CPU"
        print(f"{name:10}{times}  {''.join(hits):18}{sha256 or ''}", flush=True)
        shutil.rmtree(folder)
        return Build(seconds, cpu, sha256)

    def fetch(self) -> None:
        """The smallest possible share brings the source and the tools."""
        self.build("fetching", "--shard", "256/256", "--objects", self.scratch / "unused")


def cpu_of_children() -> float:
    times = os.times()
    return times.children_user + times.children_system


def warm(bench: Bench) -> None:
    first = bench.build("cold")
    second = bench.build("cold-again")
    warmed = bench.build("warm", "--tag", "a-new-tag", keep_compiler_cache=True)
    print(f"warm: {warmed.seconds / min(first.seconds, second.seconds):.1%} of the faster cold one")
    print(f"in CPU time: {warmed.cpu_seconds / min(first.cpu_seconds, second.cpu_seconds):.1%}")
    print(f"the two cold zips are {'equal' if first.sha256 == second.sha256 else 'DIFFERENT'}")


def shards(bench: Bench) -> None:
    objects = bench.scratch / "objects"
    whole = bench.build("unsharded")
    slowest = 0.0
    for index in range(1, SHARDS + 1):
        # As with artifacts, a shard sees nothing of the others.
        own = bench.scratch / f"objects-{index}"
        shard = bench.build(f"shard-{index}", "--shard", f"{index}/{SHARDS}", "--objects", own)
        shutil.copytree(own, objects, dirs_exist_ok=True)
        slowest = max(slowest, shard.seconds)
    finish = bench.build("finish", "--objects", objects)
    print(f"slowest shard plus finish: {(slowest + finish.seconds) / whole.seconds:.1%}")
    print(f"the zips are {'equal' if whole.sha256 == finish.sha256 else 'DIFFERENT'}")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("benchmark", choices=["warm", "shards"])
    parser.add_argument("xtask", type=Path, help="the sd-xtask program")
    options, arguments = parser.parse_known_args()
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(options.xtask.resolve(), arguments, Path(scratch))
        bench.fetch()
        (warm if options.benchmark == "warm" else shards)(bench)


if __name__ == "__main__":
    main()
